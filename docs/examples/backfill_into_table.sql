-- Loads two years of archives into a table, side by side, and then follows live payments.
-- The daily totals span the switch, and no archived row is late, whichever year ends first.
-- Run it with: headrace run backfill_into_table.sql --conf brokers=localhost:9092 \
--   --conf archive=archive --conf payments=payments --conf "every=5 seconds"

SET kafka.bootstrap.servers = ${brokers};
SET pipelines.trigger.interval = ${every};
SET payment = account STRING, cents BIGINT, ts TIMESTAMP;

CREATE OR REFRESH STREAMING TABLE ledger;

CREATE FLOW year_2023 AS INSERT INTO ONCE ledger BY NAME
SELECT * FROM read_files('${archive}/2023', format => 'json', schema => '${payment}');

CREATE FLOW year_2024 AS INSERT INTO ONCE ledger BY NAME
SELECT * FROM read_files('${archive}/2024', format => 'json', schema => '${payment}');

CREATE FLOW live DEPENDS ON (year_2023, year_2024) OPTIONS ('pipelines.trigger' = 'RealTime')
AS INSERT INTO ledger BY NAME
SELECT p.* FROM (SELECT from_json(CAST(value AS STRING), '${payment}') AS p
                 FROM STREAM read_kafka(subscribe => '${payments}'));

CREATE OR REFRESH STREAMING TABLE daily_totals AS
SELECT CAST(window.start AS DATE) AS day, account, sum(cents) AS cents
FROM STREAM ledger WATERMARK ts DELAY OF INTERVAL 1 HOUR
GROUP BY window(ts, '1 day'), account;
