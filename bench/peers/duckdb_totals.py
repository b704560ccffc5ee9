"""bench/pipelines/file_totals.sql on one thread of DuckDB. Arguments: the input and the output."""

import sys

import duckdb
from stopwatch import stopwatch

QUERY = """
    COPY (SELECT epoch(minute)::BIGINT AS minute, card, payments, cents
          FROM (SELECT date_trunc('minute', ts) AS minute, card, count(*) AS payments,
                       sum(cents)::BIGINT AS cents
                FROM read_json($input, format = 'newline_delimited',
                               columns = {card: 'VARCHAR', cents: 'BIGINT', ts: 'TIMESTAMP'})
                GROUP BY ALL))
    TO $output (FORMAT json)
"""

connection = duckdb.connect(config={"threads": 1})
with stopwatch():
    connection.execute(QUERY, {"input": sys.argv[1], "output": sys.argv[2]})
