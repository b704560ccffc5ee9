"""Paths and queries with which files would be read twice, or the wrong ones."""

from support.delta import append as append_to_table
from support.files import SINK, append, ids, put

IDS = "format => 'json', schema => 'id INT'"


def copy_from(path, sink=SINK):
    return f"{sink} CREATE FLOW f AS INSERT INTO out SELECT * FROM STREAM read_files('{path}', {IDS})"


def test_a_delta_table_is_not_read_as_files(headrace):
    append_to_table(headrace.folder / "lake/t", {"id": [1]})
    for table in ["read_files('lake/t')", "parquet.`lake/t`", "read_files('lake')"]:
        stderr = headrace.run("sql", f"SELECT id FROM {table}", status=1).stderr
        assert "read_delta('lake/t')" in stderr
    for table in ["read_files('lake', pathGlobFilter => '*.parquet')", "parquet.`lake/t/*.parquet`"]:
        assert headrace.sql(f"SELECT id FROM {table}") == [{"id": 1}]
