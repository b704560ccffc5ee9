SET kafka.bootstrap.servers = ${brokers};
SET pipelines.trigger = RealTime;
CREATE SINK screen USING console OPTIONS (format = 'json');
CREATE TEMPORARY VIEW events AS
SELECT string(key) AS k, int(string(value)) AS n, timestamp_seconds(int(string(value))) AS ts
FROM STREAM read_kafka(subscribe => '${topic}', startingOffsets => 'earliest');

-- These two take no checkpoint behind their repartition topics, so rows wait there.
CREATE FLOW frozen_partials OPTIONS ('pipelines.trigger.interval' = '10 minutes')
AS UPDATE INTO screen
SELECT 'partials' AS flow, k, sum(n) AS n
FROM STREAM events WATERMARK ts DELAY OF INTERVAL 1 MINUTE GROUP BY window(ts, '1 hour'), k;

CREATE FLOW frozen_rows OPTIONS ('pipelines.trigger.interval' = '10 minutes')
AS INSERT INTO screen
SELECT 'rows' AS flow, k, n FROM (SELECT DISTINCT k, n FROM STREAM events);

CREATE FLOW frozen_declared
  OPTIONS ('pipelines.trigger.interval' = '50 ms', 'headrace.partitionedBy' = 'k')
AS UPDATE INTO screen SELECT 'declared' AS flow, k, sum(n) AS n FROM STREAM events GROUP BY k;
