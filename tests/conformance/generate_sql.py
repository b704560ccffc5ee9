"""Random queries: typed expressions over a small table of awkward values, in several shapes."""

import random
import re

VALUES = {
    "int": ["0", "1", "-1", "2", "3", "7", "-12", "100", "5Y", "300S", "40000L", "2147483647"],
    "small": ["0", "1", "2", "3", "-1", "-2", "5"],
    "double": ["0D", "-0D", "1.5D", "-2.5D", "0.1D", "1e10", "1e-5", "double('NaN')", "0.25F"],
    "decimal": ["0.0", "1.25", "-7.5", "0.005", "99999.99", "12345678901234567890.123456", "2BD"],
    "string": ["''", "'a'", "'Ab c'", "' 12 '", "'a,b,,c'", "'héllo😀'", "'-3.5'", "'2024-02-29'"],
    "boolean": ["true", "false"],
    "date": ["DATE'2024-02-29'", "DATE'1969-12-31'", "DATE'2023-01-31'", "DATE'2021-01-03'"],
    "time": [
        "TIMESTAMP'2024-02-29 23:59:59.999999'",
        "TIMESTAMP'1969-12-31 12:30:00.5'",
        "TIMESTAMP'2023-03-26 01:30:00'",
        "TIMESTAMP_NTZ'2020-12-31 00:00:00'",
    ],
    "ints": ["array(1, 2, 3)", "array(3, NULL, 3, -1)", "array(0)", "slice(array(1), 1, 0)"],
    "strings": ["array('b', 'a')", "array('', NULL, 'é')", "array('a')"],
    "map": ["map('a', 1, 'b', 2)", "map('', 0, 'a', NULL)"],
}
COLUMN_TYPES = {
    "int": "INT",
    "small": "INT",
    "double": "DOUBLE",
    "decimal": "DECIMAL(28, 6)",
    "string": "STRING",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIMESTAMP",
    "ints": "ARRAY<INT>",
    "strings": "ARRAY<STRING>",
    "map": "MAP<STRING, INT>",
}
GROUPS = {
    "number": ["int", "int", "double", "decimal"],
    "exact": ["int", "decimal"],
    "moment": ["date", "time"],
    "list": ["ints", "strings"],
    "plain": ["int", "double", "decimal", "string", "boolean", "date", "time"],
}

# In a form, {kind} is an expression of that kind; {T} is of the result's kind, and each {U} of one
# other kind; and [a|b] is one of the choices.
ANY_KIND = """
coalesce({T}, {T})
if({boolean}, {T}, {T})
CASE WHEN {boolean} THEN {T} WHEN {boolean} THEN {T} END
CASE {U} WHEN {U} THEN {T} ELSE {T} END
nvl2({plain}, {T}, {T})
named_struct('f', {T}, 'g', {plain}).f
try_element_at(array({T}, {T}), [1|-1|3])
"""
FORMS = {
    "int": """
({int} [+|-|*|%|div|&|^] {int})
[try_add|try_subtract|try_multiply|try_mod|pmod|greatest|least|nullif]({int}, {int})
[abs|negative|bit_count]({int})
[shiftleft|shiftright|shiftrightunsigned|round|bround]({int}, [-1|0|2|33])
[CAST|TRY_CAST]([{number}|{string}|{boolean}] AS [TINYINT|SMALLINT|INT|BIGINT])
[floor|ceil]({double})
[length|octet_length|ascii|crc32]({string})
[instr|locate|levenshtein|find_in_set]({string}, {string})
regexp_count({string}, ['a'|'.'|'b*'])
[year|month|day|dayofweek|dayofyear|weekofyear|quarter|weekday|hour|minute|second]({moment})
datediff({moment}, {moment})
timestampdiff([SECOND|HOUR|DAY|MONTH|YEAR], {time}, {time})
unix_timestamp({moment})
[hash|xxhash64]({plain}, {list})
[size|array_size]({list})
[array_max|array_min]({ints})
[array_position|get|element_at]({ints}, {small})
try_element_at({map}, {string})
aggregate({ints}, 0L, (a, v) -> a + coalesce(v, {small}))
""",
    "small": "CAST(sign({int}) AS INT)\nlength(left({string}, 4))",
    "double": """
({double} [+|-|*|/|%] {number})
({int} / {int})
try_divide({double}, {number})
[sqrt|cbrt|ln|log10|log2|atan|signum|rint|degrees]({number})
[round|bround]({double}, [-1|0|1|3])
[greatest|least|nanvl|hypot]({double}, {number})
[CAST|TRY_CAST]([{number}|{string}] AS DOUBLE)
months_between({moment}, {moment})
""",
    "decimal": """
({decimal} [+|-|*|/|%] {exact})
[try_add|try_multiply|try_divide|pmod|greatest|coalesce]({exact}, {decimal})
[round|bround|floor|ceil]({decimal}, [-2|0|1|4])
[abs|floor|ceil|negative]({decimal})
[CAST|TRY_CAST]([{number}|{string}] AS DECIMAL([5, 2|10, 0|20, 10|38, 18]))
""",
    "string": """
CAST([{plain}|{list}|{map}] AS STRING)
[upper|lower|initcap|trim|ltrim|rtrim|reverse|md5|hex|soundex|url_encode|typeof]({string})
typeof({number} [+|*|/] {number})
concat({string}, {plain})
concat_ws({string}, {string}, {strings})
substring({string}, {small}, {small})
[left|right|repeat|substr]({string}, {small})
[lpad|rpad]({string}, {small}, {string})
[replace|translate]({string}, {string}, {string})
[substring_index|split_part]({string}, [','|' '|''], {small})
overlay({string}, {string}, {small})
regexp_replace({string}, ['a*'|'(.)$'|'[^a]'], ['-'|'$0$0'])
regexp_extract({string}, '(\\\\w)(\\\\w*)', [0|1|2])
format_number({number}, [0|2])
date_format({moment}, ['yyyy-MM-dd'|'d MMM yy, EEE'|'hh:mm:ss.SSS a'|'D QQ'])
array_join({strings}, {string})
to_json(named_struct('a', {plain}, 'b', {list}))
get_json_object(to_json(named_struct('a', {plain})), '$.a')
""",
    "boolean": """
({U} [=|<>|<|>=|<=>] {U})
({number} [=|<|>=] {number})
({moment} [=|<] {moment})
({U} [IN|NOT IN] ({U}, {U}))
({U} BETWEEN {U} AND {U})
({boolean} [AND|OR] {boolean})
(NOT {boolean})
({plain} IS [NULL|NOT NULL])
({string} [LIKE|ILIKE] ['a%'|'%b_c'|'_'|'%2%'])
[startswith|endswith|contains]({string}, {string})
array_contains({ints}, {int})
arrays_overlap({ints}, {ints})
({ints} [=|<] {ints})
[exists|forall]({ints}, v -> v > {int})
map_contains_key({map}, {string})
TRY_CAST([{string}|{number}] AS BOOLEAN)
""",
    "date": """
[date_add|date_sub|add_months]({moment}, {small})
[last_day|to_date]({moment})
trunc({moment}, ['year'|'mm'|'week'|'quarter'])
next_day({date}, ['Mon'|'SU'])
[CAST|TRY_CAST]({string} AS DATE)
({date} + INTERVAL [1|-13] MONTHS)
make_date(2024, {small}, {small})
""",
    "time": """
date_trunc(['hour'|'day'|'week'|'month'|'millisecond'], {moment})
({time} [+|-] INTERVAL [1 MONTH|36 HOURS|'1 02:03:04.5' DAY TO SECOND])
({time} + ({time} - {time}))
timestampadd([MINUTE|DAY|QUARTER], {small}, {time})
[from_utc_timestamp|to_utc_timestamp]({time}, ['Europe/London'|'Asia/Kolkata'])
timestamp_seconds({int})
[CAST|TRY_CAST]([{string}|{moment}] AS [TIMESTAMP|TIMESTAMP_NTZ])
""",
    "ints": """
array({int}, {int})
[array_distinct|sort_array|array_sort|array_compact|reverse]({ints})
[array_union|array_intersect|array_except|concat]({ints}, {ints})
[array_append|array_prepend|array_remove]({ints}, {small})
slice({ints}, {small}, {small})
array_insert({ints}, {small}, {small})
sequence({small}, {small})
transform({ints}, (v, i) -> v * i + {small})
filter({ints}, v -> v <> {int})
zip_with({ints}, {ints}, (v, w) -> v - w)
flatten(array({ints}, {ints}))
map_values({map})
""",
    "strings": """
split({string}, [','|''|' +'], {small})
array_repeat({string}, {small})
[array_distinct|sort_array]({strings})
transform({ints}, v -> concat(v, {string}))
map_keys({map})
""",
    "map": """
map({string}, {small})
map_filter({map}, (key, v) -> v > {small})
transform_values({map}, (key, v) -> length(key) + v)
""",
    "total": """
[sum|avg|min|max|try_sum|median]({exact})
[count|min|max|approx_count_distinct]({plain})
[count|sum](DISTINCT {int})
round([stddev|var_pop|avg|sum]({small}), 6)
[count_if|bool_or|bool_and]({boolean})
[bit_or|bit_xor]({int})
[max_by|min_by]({plain}, id)
sort_array([collect_list|collect_set]([{string}|{int}|{date}]))
sum({exact}) FILTER (WHERE {boolean})
""",
    "ranked": """
[rank|dense_rank|percent_rank|cume_dist]() OVER (PARTITION BY {boolean} ORDER BY {plain} [ASC|DESC])
[lag|lead]({plain}, [1|2]) OVER (PARTITION BY {small} ORDER BY id)
[first|last]({plain}) [IGNORE NULLS|] OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)
[sum|max|count|avg]({exact}) OVER (ORDER BY {small} RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)
ntile(3) OVER (ORDER BY {plain} NULLS LAST, id)
""",
}
SHAPES = """
SELECT {plain} AS a, {list} AS b FROM t
SELECT {plain} AS a FROM t
SELECT {number} AS a, {string} AS b FROM t
SELECT id, {map} AS a FROM t WHERE {boolean}
SELECT {plain} AS a, {total} AS b FROM t GROUP BY 1
SELECT {total} AS a, {total} AS b FROM t WHERE {boolean}
SELECT id, {ranked} AS a FROM t
SELECT id, explode_outer({list}) AS a FROM t
SELECT id FROM t ORDER BY {plain} [ASC|DESC], id LIMIT 3
SELECT {U} AS a FROM t [UNION|INTERSECT|EXCEPT] SELECT {U} FROM t
SELECT id FROM t WHERE {U} [IN|NOT IN] (SELECT {U} FROM t WHERE {boolean})
SELECT id, j FROM t [|LEFT|RIGHT|FULL] JOIN (SELECT id j, {U} v FROM t) ON {U} = v AND {boolean}
"""
ROWS = 6
# A choice has a bar; other brackets belong to regular expressions.
CHOICE = re.compile(r"\[((?:[^\[\]]|\[[^\[\]|]*\])*\|(?:[^\[\]]|\[[^\[\]|]*\])*)\]")


def fill(rng: random.Random, forms: str, own_kind: str, depth: int) -> str:
    form = rng.choice(forms.strip().splitlines())
    form = CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), form)
    kinds = {"T": own_kind, "U": rng.choice(GROUPS["plain"])}
    return re.sub(
        r"{(\w+)}", lambda hole: expression(rng, kinds.get(hole[1], hole[1]), depth), form
    )


def expression(rng: random.Random, kind: str, depth: int) -> str:
    kind = rng.choice(GROUPS.get(kind, [kind]))
    if kind not in VALUES:
        return fill(rng, FORMS[kind], kind, min(depth, 1))
    if depth > 0 and rng.random() < 0.75:
        return fill(rng, ANY_KIND if rng.random() < 0.12 else FORMS[kind], kind, depth - 1)
    return f"c_{kind}" if rng.random() < 0.7 else rng.choice(VALUES[kind])


def query(rng: random.Random) -> str:
    body = fill(rng, SHAPES, "", rng.choice([1, 2, 2, 3]))
    kinds = [kind for kind in VALUES if re.search(rf"\bc_{kind}\b", body)]

    def row(number: int) -> str:
        cells = [f"CAST({rng.choice([*VALUES[k], 'NULL'])} AS {COLUMN_TYPES[k]})" for k in kinds]
        return f"({', '.join([str(number), *cells])})"

    names = ", ".join(["id", *(f"c_{kind}" for kind in kinds)])
    return f"WITH t({names}) AS (VALUES {', '.join(map(row, range(ROWS)))}) {body}"
