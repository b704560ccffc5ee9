-- Loads CSV files into one table, and spreads it to a view for each region and to an alert topic.
-- Run it with: headrace run regional_views.sql --conf brokers=localhost:9092 \
--   --conf input=orders --conf alerts=large_orders

CREATE OR REFRESH STREAMING TABLE orders AS
SELECT * FROM STREAM read_files('${input}', format => 'csv', header => true,
                                schema => 'id BIGINT, region STRING, customer STRING, cents BIGINT');

CREATE OR REFRESH MATERIALIZED VIEW eu_customers AS
SELECT customer, count(*) AS orders, sum(cents) AS cents FROM orders WHERE region = 'EU' GROUP BY ALL;

CREATE OR REFRESH MATERIALIZED VIEW us_customers AS
SELECT customer, count(*) AS orders, sum(cents) AS cents FROM orders WHERE region = 'US' GROUP BY ALL;

CREATE SINK alerts USING kafka OPTIONS ('kafka.bootstrap.servers' = '${brokers}', topic = '${alerts}');

CREATE FLOW large_orders AS INSERT INTO alerts
SELECT id, region, cents FROM STREAM orders WHERE cents >= 100000;
