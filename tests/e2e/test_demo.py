"""The demo runs the documented example, checks its totals and ends by itself."""

import subprocess

from support import BUILD, ROOT

EXAMPLE = ROOT / "docs/examples/spend_per_card.sql"


def demo(sql_file, storage):
    command = [BUILD / "bench/headrace-demo", BUILD / "headrace", sql_file, storage, "1"]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_demo_counts_every_payment(tmp_path):
    done = demo(EXAMPLE, tmp_path)

    assert done.returncode == 0, done.stderr
    assert "10,000 payments counted" in done.stdout
    assert "totals are right" in done.stdout
    assert "not representative" in done.stdout


def test_the_demo_fails_on_wrong_totals(tmp_path):
    wrong = tmp_path / "wrong.sql"
    wrong.write_text(EXAMPLE.read_text().replace("sum(p.cents)", "sum(p.cents + 1)"))
    done = demo(wrong, tmp_path)

    assert done.returncode == 1
    assert "the sum is not right" in done.stderr
