-- Passes every record through unchanged, to the same partition.
CREATE SINK copies USING kafka
  OPTIONS ('kafka.bootstrap.servers' = '${brokers}', topic = '${output}',
           delivery = '${delivery}');

CREATE FLOW pass_through
  OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '${interval}')
AS INSERT INTO copies
SELECT * FROM STREAM read_kafka(bootstrapServers => '${brokers}', subscribe => '${input}',
                                startingOffsets => 'earliest');
