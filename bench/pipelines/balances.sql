-- A count and a sum for each card, which never expire, so the state grows with the cards.
CREATE SINK balances USING kafka
  OPTIONS ('kafka.bootstrap.servers' = '${brokers}', topic = '${output}');

CREATE FLOW balance_per_card
  OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '${interval}')
AS UPDATE INTO balances
SELECT p.card, count(*) AS payments, sum(p.cents) AS cents
FROM (SELECT from_json(CAST(value AS STRING), 'card STRING, cents BIGINT') AS p
      FROM STREAM read_kafka(bootstrapServers => '${brokers}', subscribe => '${input}',
                             startingOffsets => 'earliest'))
GROUP BY p.card;
