"""Paths and queries with which files would be read twice, or the wrong ones."""

from support.delta import append as append_to_table
from support.delta import into_delta
from support.files import SINK, append, ids, put

IDS = "format => 'json', schema => 'id INT'"


def copy_from(path, sink=SINK):
    return (
        f"{sink} CREATE FLOW f AS INSERT INTO out SELECT * FROM STREAM read_files('{path}', {IDS})"
    )


def test_a_delta_table_is_not_read_as_files(headrace):
    append_to_table(headrace.folder / "lake/t", {"id": [1]})
    for table in ["read_files('lake/t')", "parquet.`lake/t`", "read_files('lake')"]:
        stderr = headrace.run("sql", f"SELECT id FROM {table}", status=1).stderr
        assert "read_delta('lake/t')" in stderr
    for table in [
        "read_files('lake', pathGlobFilter => '*.parquet')",
        "parquet.`lake/t/*.parquet`",
    ]:
        assert headrace.sql(f"SELECT id FROM {table}") == [{"id": 1}]


def test_another_spelling_of_the_path_reads_nothing_twice(headrace):
    here = headrace.folder.resolve()
    file = put(headrace, "in/deep/a.json", "")
    paths = ["in", f"{here}/in", f"../{here.name}/in/*", "in/deep", f"{here}/in/deep/a.json", "i?"]
    for number, path in enumerate(paths):
        append(file, f'{{"id": {number}}}\n')
        assert "another path" not in headrace.run_pipeline(copy_from(path)).stderr
        assert ids(headrace) == list(range(number + 1)), path


def test_a_flow_does_not_read_its_own_output(headrace):
    put(headrace, "in/a.json", '{"id": 1}\n')
    for folder in ["in", f"{headrace.folder.resolve()}/in/clean"]:
        sql = copy_from("in", SINK.replace("'out'", f"'{folder}'"))
        assert "its own rows" in headrace.run_pipeline(sql, status=1).stderr
    headrace.run_pipeline(copy_from("in", SINK.replace("'out'", "'in/_clean'")))

    append_to_table(headrace.folder / "t", {"id": [1]})
    sql = into_delta("t", "SELECT * FROM STREAM read_delta('./t/')")
    assert "its own rows" in headrace.run_pipeline(sql, status=1).stderr


def test_cloud_files_streams_without_the_keyword(headrace):
    put(headrace, "in/1.json", '{"id": 1}\n')
    sql = "CREATE OR REFRESH STREAMING LIVE TABLE t AS SELECT * FROM cloud_files('in', 'json')"
    headrace.run_pipeline(sql)
    put(headrace, "in/2.json", '{"id": 2}\n')
    headrace.run_pipeline(sql)
    assert sorted(row["id"] for row in headrace.sql("SELECT id FROM t")) == ["1", "2"]


def test_a_tilde_makes_no_folder(headrace):
    sql = copy_from("in", SINK.replace("'out'", "'~/out'"))
    assert "Write the home folder out" in headrace.run_pipeline(sql, status=1).stderr
    assert not (headrace.folder / "~").exists()
