-- Keeps a running count and sum of each card's payments, by the minute, from Kafka to Kafka.
-- Run it with: headrace run spend_per_card.sql --conf brokers=localhost:9092

CREATE SINK totals USING kafka
  OPTIONS ('kafka.bootstrap.servers' = '${brokers}', topic = 'totals');

CREATE FLOW spend_per_card
  OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '5 minutes')
AS UPDATE INTO totals
SELECT window.start AS minute, p.card, count(*) AS payments, sum(p.cents) AS cents
FROM (SELECT from_json(CAST(value AS STRING), 'card STRING, cents BIGINT, ts TIMESTAMP') AS p
      FROM STREAM read_kafka(bootstrapServers => '${brokers}', subscribe => 'payments'))
     WATERMARK p.ts AS ts DELAY OF INTERVAL 10 SECONDS
GROUP BY window(ts, '1 minute'), p.card;
