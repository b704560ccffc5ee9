-- totals.sql, from a file of JSON lines to a folder of them.
CREATE SINK totals USING json OPTIONS (path = '${output}');

CREATE FLOW spend_per_card AS UPDATE INTO totals
SELECT unix_seconds(window.start) AS minute, card, count(*) AS payments, sum(cents) AS cents
FROM STREAM read_files('${input}', format => 'json',
                       schema => 'card STRING, cents BIGINT, ts TIMESTAMP')
     WATERMARK ts DELAY OF INTERVAL 10 SECONDS
GROUP BY window(ts, '1 minute'), card;
