"""docs/examples/route_payments.c, as the build left it."""

import json
import subprocess

from support import delta
from support.paths import BUILD

PAYMENTS = [
    {"id": 1, "method": "card", "amount": 20},
    {"id": 2, "method": "wire", "amount": 5000},
    {"id": 3, "method": "card", "amount": 1000},
    {"id": 4, "method": "cash", "amount": 3},
]


def test_each_payment_reaches_the_table_and_the_files_once(tmp_path):
    def run():
        command = [BUILD / "tests" / "route_payments", "in", "review"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        return sorted(done.stdout.splitlines())

    def put(name, rows):
        (tmp_path / "in" / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    (tmp_path / "in").mkdir()
    put("1.json", PAYMENTS[:3])
    assert run() == [
        "batch 0 has 3 rows",
        '{"method":"card","total":1020}',
        '{"method":"wire","total":5000}',
    ]
    assert run() == []
    put("2.json", PAYMENTS[3:])
    assert run() == ["batch 1 has 1 rows", '{"method":"cash","total":3}']

    history = delta.read(tmp_path / ".headrace/tables/shop/sales/history")
    assert history.sort_by("id").to_pylist() == PAYMENTS
    files = (tmp_path / "review").iterdir()
    reviewed = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert sorted(reviewed, key=lambda row: row["id"]) == PAYMENTS[1:3]
