"""bench/pipelines/table_copy.sql on delta-rs. Arguments: the input file and the table's folder."""

import sys

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from stopwatch import stopwatch

with stopwatch():
    file = pq.ParquetFile(sys.argv[1])
    batches = pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())
    write_deltalake(sys.argv[2], batches)
