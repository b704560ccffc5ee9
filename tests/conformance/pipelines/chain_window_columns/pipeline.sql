CREATE TEMPORARY VIEW events AS
SELECT * FROM STREAM read_files('${input}/events', format => 'json', schema => 'k STRING, ts TIMESTAMP')
  WATERMARK ts DELAY OF INTERVAL 10 MINUTES;

CREATE OR REFRESH STREAMING TABLE regrouped AS
SELECT w, count(*) AS keys FROM (
  SELECT window AS w, k, count(*) AS n FROM STREAM events GROUP BY window(ts, '5 minutes'), k)
GROUP BY w;

CREATE OR REFRESH STREAMING TABLE selected AS
SELECT w, count(*) AS n FROM (SELECT window(ts, '10 minutes', '5 minutes') AS w FROM STREAM events)
GROUP BY w;

CREATE OR REFRESH STREAMING TABLE timed AS
SELECT window, sum(n) AS n FROM (
  SELECT window_time(w) AS t, n FROM (
    SELECT window AS w, k, count(*) AS n FROM STREAM events GROUP BY window(ts, '5 minutes'), k))
GROUP BY window(t, '10 minutes');

CREATE OR REFRESH STREAMING TABLE visits AS
SELECT window, count(*) AS n FROM (
  SELECT session_window AS s, count(*) AS n FROM STREAM events GROUP BY session_window(ts, '5 minutes'), k)
GROUP BY window(s, '10 minutes');
