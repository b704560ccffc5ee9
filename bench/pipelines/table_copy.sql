-- Parquet files into a Delta table.
CREATE STREAMING TABLE payments AS
SELECT id, merchant, card, country, cents, channel, ts
FROM STREAM read_files('${input}', format => 'parquet');
