-- Merges two topics, whose records differ, into one table. Columns are matched by name, and each
-- flow has its own checkpoint, so a third topic can be added later without disturbing these.
-- Run it with: headrace run topics_into_one_table.sql --conf brokers=localhost:9092 \
--   --conf web=web_orders --conf shops=shop_orders

SET kafka.bootstrap.servers = ${brokers};

CREATE OR REFRESH STREAMING TABLE sales.orders (
  CONSTRAINT has_id EXPECT (id IS NOT NULL) ON VIOLATION DROP ROW
) PARTITIONED BY (channel);

CREATE FLOW from_web AS INSERT INTO sales.orders BY NAME
SELECT 'web' AS channel, o.*
FROM (SELECT from_json(CAST(value AS STRING), 'id BIGINT, cents BIGINT, coupon STRING') AS o
      FROM STREAM read_kafka(subscribe => '${web}', startingOffsets => 'earliest'));

CREATE FLOW from_shops AS INSERT INTO sales.orders BY NAME
SELECT 'shop' AS channel, o.receipt AS id, CAST(o.total * 100 AS BIGINT) AS cents, o.shop
FROM (SELECT from_json(CAST(value AS STRING), 'receipt BIGINT, total DECIMAL(12, 2), shop STRING') AS o
      FROM STREAM read_kafka(subscribe => '${shops}', startingOffsets => 'earliest'));
