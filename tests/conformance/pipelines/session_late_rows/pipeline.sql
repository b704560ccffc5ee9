CREATE TEMPORARY VIEW events AS
SELECT * FROM STREAM read_files('${input}/events', format => 'json', schema => 'k STRING, ts TIMESTAMP')
  WATERMARK ts DELAY OF INTERVAL 10 MINUTES;

CREATE OR REFRESH STREAMING TABLE visits AS
SELECT k, session_window, count(*) AS n FROM STREAM events GROUP BY k, session_window(ts, '5 minutes');
