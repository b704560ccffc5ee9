-- docs/examples/spend_per_card.sql, on the harness's topics and from their start.
CREATE SINK totals USING kafka
  OPTIONS ('kafka.bootstrap.servers' = '${brokers}', topic = '${output}');

CREATE FLOW spend_per_card
  OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '${interval}')
AS UPDATE INTO totals
SELECT window.start AS minute, p.card, count(*) AS payments, sum(p.cents) AS cents
FROM (SELECT from_json(CAST(value AS STRING), 'card STRING, cents BIGINT, ts TIMESTAMP') AS p
      FROM STREAM read_kafka(bootstrapServers => '${brokers}', subscribe => '${input}',
                             startingOffsets => 'earliest'))
     WATERMARK p.ts AS ts DELAY OF INTERVAL 10 SECONDS
GROUP BY window(ts, '1 minute'), p.card;
