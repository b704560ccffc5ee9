-- The checkpoints beside this file were written after the files in old/ were read. Change neither.
SET columns = flag BOOLEAN, tiny TINYINT, small SMALLINT, n INT, big BIGINT, single FLOAT, real DOUBLE, money DECIMAL(20, 2), day DATE, ts TIMESTAMP, wall TIMESTAMP_NTZ, span INTERVAL DAY TO SECOND, months INTERVAL YEAR TO MONTH, text STRING, bytes BINARY, list ARRAY<INT>, pair STRUCT<a: INT, b: STRING>, body STRING;

CREATE SINK target USING json OPTIONS (path = '/out');

CREATE FLOW finished AS INSERT INTO ONCE target SELECT 'finished' AS flow;

CREATE FLOW every_key DEPENDS ON (finished) AS UPDATE INTO target
SELECT 'every_key' AS flow, *, count(*) AS c
FROM STREAM read_files('/in', format => 'json', schema => '${columns}', maxFilesPerTrigger => 1)
GROUP BY ALL;

CREATE FLOW every_accumulator AS UPDATE INTO target
SELECT 'every_accumulator' AS flow, count(*) AS c, count(n) FILTER (WHERE flag) AS flagged,
       sum(n), sum(real), sum(money), sum(span), sum(months),
       avg(n), avg(money), avg(span), avg(months),
       min(flag), min(tiny), min(small), min(n), min(big), min(single), min(real), min(money),
       min(text), min(list), max(flag), max(day), max(ts), max(bytes), max(pair)
FROM STREAM read_files('/in', format => 'json', schema => '${columns}', maxFilesPerTrigger => 1);

CREATE FLOW sliding AS INSERT INTO target
SELECT 'sliding' AS flow, window.start, from_json(body, 'k STRING').k AS k, sum(n * 2 + 1) AS total
FROM STREAM read_files('/in', format => 'json', schema => '${columns}', maxFilesPerTrigger => 1)
     WATERMARK ts DELAY OF INTERVAL 5 SECONDS
GROUP BY window(ts, '20 seconds', '10 seconds', '2 seconds'), 3;

CREATE FLOW instants AS INSERT INTO target
SELECT 'instants' AS flow, ts, count(*) AS c
FROM STREAM read_files('/in', format => 'json', schema => '${columns}', maxFilesPerTrigger => 1)
     WATERMARK ts DELAY OF INTERVAL 5 SECONDS
GROUP BY ts;
