"""The table and the queries. Each is Spark's SQL, with DuckDB's beside it where that differs."""

Sql = str | tuple[str, str]

SCATTERED = "id * 2654435761 % 4294967296"
MICROS = f"1700000000000000 + ({SCATTERED}) * 10007"
COLUMNS: dict[str, Sql] = {
    "id": "id",
    "k": "id * 7919 % 10000",
    "n": "CAST(CASE WHEN id % 10 <> 0 THEN id * 31 % 100000 END AS INT)",
    "big": SCATTERED,
    "x": f"CAST({SCATTERED} AS DOUBLE) / 4096",
    "price": f"CAST(({SCATTERED}) % 1000000 * 0.01 AS DECIMAL(12, 2))",
    "card": "'card-' || CAST(id * 7919 % 10000 AS STRING)",
    "mail": "' Ana.Lima' || CAST(id * 31 % 100000 AS STRING) || '@Example.com '",
    "digits": f"CAST({SCATTERED} AS STRING)",
    "ts": (f"timestamp_micros({MICROS})", f"make_timestamp({MICROS})"),
    "stamp": (
        f"CAST(timestamp_micros({MICROS}) AS STRING)",
        f"CAST(make_timestamp({MICROS}) AS STRING)",
    ),
    "plain": (
        f"date_format(timestamp_micros({MICROS}), 'dd/MM/yyyy HH:mm')",
        f"strftime(make_timestamp({MICROS}), '%d/%m/%Y %H:%M')",
    ),
    "doc": """'{"id":' || CAST(id AS STRING) || ',"user":{"name":"u","n":2},"tags":["a","b"]}'""",
    "xs": ("array(id % 7, id % 5, id % 3, 9)", "[id % 7, id % 5, id % 3, 9]"),
    "m": ("map('a', id, 'b', id % 3)", "map(['a', 'b'], [id, id % 3])"),
}

# Each is run as SELECT count(expression).
EXPRESSIONS: dict[str, list[Sql]] = {
    "arithmetic": ["n", "big + n", "big * 3 - id", "x / 3", "big % 1000", "big & 255"],
    "conditional": [
        "n > 500 AND big < 1000000000",
        "card = 'card-77'",
        "n IN (1, 20, 300, 4000)",
        "coalesce(n, 0)",
        "CASE WHEN n < 1000 THEN 'low' WHEN n < 50000 THEN 'middle' ELSE 'high' END",
        "greatest(n, k)",
    ],
    "cast": [
        "CAST(big AS STRING)",
        "CAST(x AS STRING)",
        "CAST(digits AS BIGINT)",
        "CAST(digits AS DOUBLE)",
        "CAST(stamp AS TIMESTAMP)",
        "CAST(ts AS STRING)",
        "CAST(ts AS DATE)",
        "CAST(x AS DECIMAL(14, 2))",
    ],
    "decimal": ["price + price", "price * 1.19", "round(price, 1)", "CAST(price AS DOUBLE)"],
    "maths": ["abs(x)", "round(x, 2)", "floor(x)", "sqrt(x)", "ln(x + 1)", "pow(x, 1.5)"],
    "string": [
        "length(mail)",
        "upper(mail)",
        "trim(mail)",
        "substring(mail, 3, 8)",
        "concat(card, '/', mail)",
        "replace(mail, '.', '_')",
        "mail LIKE '%77@%'",
        "instr(mail, '@')",
        "split_part(mail, '@', 2)",
        "lpad(digits, 12, '0')",
        ("split(mail, '@')", "string_split(mail, '@')"),
    ],
    "regexp": [
        ("mail RLIKE '[0-9]{5}@'", "regexp_matches(mail, '[0-9]{5}@')"),
        "regexp_extract(mail, '([0-9]+)@', 1)",
        ("regexp_replace(mail, '[0-9]+', '#')", "regexp_replace(mail, '[0-9]+', '#', 'g')"),
    ],
    "hash": [("xxhash64(mail)", "hash(mail)"), "md5(mail)", ("sha2(mail, 256)", "sha256(mail)")],
    "time": [
        "year(ts)",
        "hour(ts)",
        "date_trunc('hour', ts)",
        "date_trunc('month', ts)",
        "ts + INTERVAL 1 MONTH",
        ("datediff(ts, DATE '2020-01-01')", "CAST(ts AS DATE) - DATE '2020-01-01'"),
        ("unix_timestamp(ts)", "epoch(ts)"),
        ("date_format(ts, 'yyyy-MM-dd HH:mm')", "strftime(ts, '%Y-%m-%d %H:%M')"),
        ("to_timestamp(plain, 'dd/MM/yyyy HH:mm')", "strptime(plain, '%d/%m/%Y %H:%M')"),
    ],
    "json": [
        ("get_json_object(doc, '$.user.name')", "json_extract_string(doc, '$.user.name')"),
        (
            "from_json(doc, 'id BIGINT, tags ARRAY<STRING>').tags",
            """from_json(doc, '{"id": "BIGINT", "tags": ["VARCHAR"]}').tags""",
        ),
        ("to_json(struct(id, card, x))", "to_json(struct_pack(id, card, x))"),
    ],
    "collection": [
        ("size(xs)", "len(xs)"),
        ("element_at(xs, 2)", "xs[2]"),
        "array_contains(xs, 2)",
        ("sort_array(xs)", "list_sort(xs)"),
        "array_distinct(xs)",
        ("transform(xs, v -> v + k)", "list_transform(xs, lambda v: v + k)"),
        ("filter(xs, v -> v > 2)", "list_filter(xs, lambda v: v > 2)"),
        "m['b']",
    ],
}

# Each is run for the 10,000 values of k.
AGGREGATES: list[Sql] = [
    "sum(n)",
    "sum(price)",
    "avg(x)",
    "max(mail)",
    "stddev(x)",
    "max_by(big, id)",
    "count(DISTINCT n)",
    "approx_count_distinct(big)",
    ("collect_list(big)", "list(big)"),
    "median(x)",
]

CARDS = "(SELECT range AS j, range % 7 AS tier FROM range(10000) r(range))"
OVER = "SELECT count(*) FROM (SELECT %s AS r FROM t) WHERE r > 3"
# Each gives one number.
OPERATORS: dict[str, Sql] = {
    "filter": "SELECT count(mail) FROM t WHERE big % 4 = 0",
    "group by a string": "SELECT sum(c) FROM (SELECT card, count(*) c FROM t GROUP BY card)",
    "group by unique keys": "SELECT sum(c) FROM (SELECT big, count(*) c FROM t GROUP BY big)",
    "distinct": "SELECT count(*) FROM (SELECT DISTINCT n, k FROM t)",
    "join to a small table": f"SELECT sum(tier) FROM t JOIN {CARDS} ON k = j",
    "join to a large table": "SELECT sum(b.k) FROM t a JOIN t b ON a.big = b.big",
    "full join": "SELECT sum(b.k) FROM t a FULL JOIN t b ON a.big = b.big",
    "IN subquery": f"SELECT count(*) FROM t WHERE k IN (SELECT j FROM {CARDS} WHERE tier = 1)",
    "union": "SELECT sum(k) FROM (SELECT k FROM t UNION ALL SELECT n FROM t)",
    "explode": (
        "SELECT sum(v + k) FROM (SELECT k, explode(xs) AS v FROM t)",
        "SELECT sum(v + k) FROM (SELECT k, unnest(xs) AS v FROM t)",
    ),
    "sort": "SELECT sum(k) FROM (SELECT k FROM t ORDER BY card, big OFFSET 100)",
    "top 100": "SELECT sum(k) FROM (SELECT k FROM t ORDER BY big DESC LIMIT 100)",
    "row_number": OVER % "row_number() OVER (PARTITION BY k ORDER BY big)",
    "moving sum": OVER % "sum(n) OVER (PARTITION BY k ORDER BY id ROWS 10 PRECEDING)",
}
