"""What the recorded cases can't show about casts: messages, long columns, and our differences."""

import pytest


@pytest.mark.parametrize(
    ("expression", "parts"),
    [
        ("int('1x')", ["CAST_INVALID_INPUT", "the string '1x' is not a valid int", "try_cast"]),
        ("tinyint(300)", ["CAST_OVERFLOW", "the int 300 does not fit in tinyint"]),
        (f"int('{'€' * 500}')", [f"'{'€' * 33}...' is not"]),
        ("date(1)", ["DATATYPE_MISMATCH", "can't cast int to date"]),
        ("timestamp(9223372036854775808.0)", ["CAST_OVERFLOW"]),
        ("CAST(map(double('NaN'), 1) AS MAP<DECIMAL, INT>)", ["NULL_MAP_KEY"]),
        ("try_cast(map(300, 1) AS MAP<TINYINT, INT>)", ["CAST_OVERFLOW"]),
        ("date('today')", ["UNSUPPORTED_FEATURE", "'today'"]),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_failure_says_why(headrace, expression, parts):
    stderr = headrace.run("sql", f"SELECT {expression}", status=1).stderr
    assert [part for part in parts if part not in stderr] == []


def test_rejected_rows_keep_their_places_across_batches(headrace):
    rows = headrace.sql("""
        SELECT id, try_cast(string(id % 200) AS TINYINT) AS small, boolean(id % 3) AS flag,
               try_cast(array(id % 200, NULL) AS ARRAY<TINYINT>)[0] AS item
        FROM range(3000)""")
    want = [
        {"id": n, "flag": n % 3 != 0}
        | ({"small": n % 200, "item": n % 200} if n % 200 < 128 else {})
        for n in range(3000)
    ]
    assert sorted(rows, key=lambda row: row["id"]) == want


def test_the_first_bad_row_is_reported(headrace):
    query = "SELECT tinyint(x) FROM VALUES ('1'), ('300'), ('x') AS t(x)"
    assert "'300'" in headrace.run("sql", query, status=1).stderr
