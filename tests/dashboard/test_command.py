import subprocess
import sys

import pytest

from e2e.cli import main
from e2e.dashboard.badges import AMBER, GREEN, RED
from e2e.results.file import write_run
from tests.dashboard.runs import badge, night, passes, write_history, wrong


@pytest.fixture
def history(tmp_path):
    return write_history(tmp_path / "history", night(1, [passes("A"), passes("A", "gpu")]))


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def dashboard(history, site):
    return main(["dashboard", str(history), "-o", str(site)])


def test_building_imports_no_torch(history, site):
    script = "import sys, e2e.cli; sys.exit(e2e.cli.main() or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "dashboard", history, "-o", site], check=True)
    assert (site / "index.html").is_file()


def test_each_backend_has_a_badge(history, site):
    for day, expected in [
        (2, ("cpu: 0/1 pass, 1 regressed", RED)),
        (3, ("cpu: 0/1 pass, 1 still regressed", AMBER)),
    ]:
        dashboard(write_history(history, night(day, [wrong("A"), passes("A", "gpu")])), site)
        assert badge(site / "badges/cpu.svg") == expected
        assert badge(site / "badges/gpu.svg") == ("gpu: 1/1 pass", GREEN)
    dashboard(write_history(history, night(4, [passes("A", "gpu")], complete=False)), site)
    assert badge(site / "badges/gpu.svg") == ("gpu: 1/1 pass, cut short", AMBER)


def test_the_name_of_a_backend_is_neither_a_path_nor_markup(tmp_path, site):
    dashboard(write_history(tmp_path / "odd", night(1, [passes("A", "../../<a>&")])), site)
    (path,) = tmp_path.rglob("*.svg")
    assert path.parent == site / "badges"
    assert badge(path)[0] == "../../<a>&: 1/1 pass"


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("empty.jsonl", lambda good: b""),
        ("binary.jsonl", lambda good: b"\xff\xfe\x00"),
        ("plain.jsonl.gz", lambda good: good),
        ("line.jsonl", lambda good: good.replace(b'"case"', b"case", 1)),
        ("outcome.jsonl", lambda good: good.replace(b'"pass"', b'"fine"', 1)),
        ("copy.jsonl", lambda good: good),
        ("part.jsonl", lambda good: good.replace(b'"shard": null', b'"shard": [1, 2]')),
    ],
)
def test_an_unusable_file_is_named_and_left_out(history, site, capsys, name, damage):
    (history / name).write_bytes(damage((history / "2025-01-01.jsonl").read_bytes()))
    assert dashboard(history, site) == 0
    printed = capsys.readouterr()
    assert printed.out.endswith(": 1 run\n")
    assert f"left out {history / name}" in printed.err
    page = (site / "index.html").read_text(encoding="utf-8")
    assert name in page
    assert str(history) not in page


def test_a_file_that_stops_in_mid_line_is_a_run_cut_short(history, site):
    path = history / "killed.jsonl"
    write_run(path, night(2, [passes("A"), passes("B")]))
    path.write_text(path.read_text().partition('"B"')[0])
    assert dashboard(history, site) == 0
    assert badge(site / "badges/cpu.svg")[0] == "cpu: 1/1 pass, cut short"


def test_a_newer_format_is_refused_by_name(history, site, capsys):
    (history / "future.jsonl").write_text('{"kind": "run", "format": 99}\n')
    assert dashboard(history, site) == 2
    assert "future.jsonl has format 99" in capsys.readouterr().err
    assert not site.exists()


def test_nothing_to_build_from_is_an_error(tmp_path, site, capsys):
    assert dashboard(tmp_path / "absent", site) == 2
    assert "absent: no such file or folder" in capsys.readouterr().err
    assert dashboard(tmp_path, site) == 2
    assert "no results files" in capsys.readouterr().err


def test_a_file_of_the_user_is_never_overwritten(history, site, capsys):
    site.mkdir()
    (site / "index.html").write_text("mine")
    assert dashboard(history, site) == 2
    assert "index.html was not written by `e2e dashboard`" in capsys.readouterr().err
    assert [path.read_text() for path in site.iterdir()] == ["mine"]


def test_a_rebuild_removes_its_own_stale_files_and_no_others(history, site):
    dashboard(history, site)
    (stale,) = site.glob("data/*.js")
    (site / "data/mine.js").write_text("mine")
    dashboard(write_history(history, night(2, [wrong("A")])), site)
    assert not stale.exists()
    assert (site / "data/mine.js").read_text() == "mine"
