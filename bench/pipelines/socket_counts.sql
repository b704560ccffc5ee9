-- A count for each distinct line, from one socket to another.
CREATE SINK counts USING socket OPTIONS (host = '127.0.0.1', port = '${output_port}');

CREATE FLOW count_per_card OPTIONS ('pipelines.trigger' = 'RealTime')
AS UPDATE INTO counts
SELECT value AS card, count(*) AS n
FROM STREAM read_socket(host => '127.0.0.1', port => '${input_port}')
GROUP BY value;
