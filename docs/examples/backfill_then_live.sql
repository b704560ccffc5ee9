-- Copies an archive of JSON files into a topic, a single time, and then follows live payments.
-- Payments that are made during the backfill wait in Kafka, and come after it.
-- Run it with: headrace run backfill_then_live.sql --conf brokers=localhost:9092 \
--   --conf archive=archive --conf payments=payments --conf ledger=ledger

SET kafka.bootstrap.servers = ${brokers};

CREATE SINK ledger USING kafka OPTIONS (topic = '${ledger}');

CREATE TEMPORARY VIEW payments COMMENT 'The live topic, parsed' AS
SELECT from_json(CAST(value AS STRING), 'account STRING, cents BIGINT') AS p
FROM STREAM read_kafka(subscribe => '${payments}');

CREATE FLOW history AS INSERT INTO ONCE ledger
SELECT account, cents
FROM read_files('${archive}', format => 'json', schema => 'account STRING, cents BIGINT');

CREATE FLOW live DEPENDS ON (history) OPTIONS ('pipelines.trigger' = 'RealTime')
AS INSERT INTO ledger
SELECT p.account, p.cents FROM STREAM payments;
