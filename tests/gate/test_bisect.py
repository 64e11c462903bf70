import itertools
import re
from pathlib import Path

import pytest

from e2e.cli import main
from e2e.errors import UserError
from e2e.gate.search import narrow
from e2e.results.records import Mismatch, Skip
from e2e.toolchains import pip
from e2e.toolchains.releases import Version, releases_between
from tests.gate import toys
from tests.gate.toys import ending


@pytest.fixture
def bisect(site, tmp_path, capsys):
    def run(good, bad):
        ends = ["--good", good, "--bad", bad]
        status = main(["bisect", "toycc", *ends, "--wheels", str(tmp_path), "--backend", "toy"])
        return status, *capsys.readouterr()

    return run


def test_releases_that_do_not_install_or_import_are_stepped_over(bisect, toy_runs, tmp_path):
    for version in ("2", "3", "10", "11"):
        toys.wheel(tmp_path, version)
    toys.wheel(tmp_path, "4", back="import absent_library")
    toys.wheel(tmp_path, "5", tag="cp27-cp27m-win32")
    toy_runs(lambda version: [ending("mismatch" if int(version) >= 10 else "pass")])
    status, out, _ = bisect("2", "11")
    assert status == 0
    assert out.startswith("First bad release that runs: toycc 10\n")
    assert "Last good release\n  toycc 3\n" in out
    assert "may be the first bad one\n  toycc 4\n  toycc 5\n" in out
    assert "4: stepped over: backend toy is not installed: No module named 'absent_library'" in out
    assert "5: stepped over: no wheel of toycc suits this Python" in out


def test_a_wrong_answer_that_gets_worse_is_bisected_past_a_skip(bisect, toy_runs, tmp_path):
    def off_by(error):
        return ending("mismatch", error=error, mismatches=[Mismatch(1, "output", "result")])

    records = {"2": off_by(0.002), "3": Skip("A", "toy", "too old"), "4": off_by(0.5)}
    for version in records:
        toys.wheel(tmp_path, version)
    toy_runs(lambda version: [records[version]])
    status, out, _ = bisect("2", "4")
    assert (status, out.splitlines()[0]) == (0, "First bad release that runs: toycc 4")
    assert "A: the wrong answer has an error of 0.5, up from 0.002" in out
    assert "3: stepped over: A[toy] was skipped" in out


@pytest.mark.parametrize(
    ("endings", "cause"),
    [
        (["pass", "pass"], "no selected case is worse on toycc 3 than on toycc 2"),
        (["pass", "crash", "pass", "pass"], "the case is flaky"),
    ],
)
def test_no_release_is_blamed_without_cause(bisect, toy_runs, tmp_path, endings, cause):
    for version in "23":
        toys.wheel(tmp_path, version)
    script = itertools.chain(endings, itertools.repeat("pass"))
    toy_runs(lambda _: [ending(next(script))])
    status, out, error = bisect("2", "3")
    assert (status, out) == (2, "")
    assert cause in error


@pytest.mark.parametrize("length", range(2, 9))
def test_the_search_gets_as_close_as_the_testable_releases_allow(length):
    for first_bad, mask in itertools.product(range(1, length), range(2 ** (length - 2))):
        testable = [0, *(i + 1 for i in range(length - 2) if mask >> i & 1), length - 1]
        answers = {i: i >= first_bad if i in testable else None for i in range(1, length - 1)}
        assert narrow(length, answers.pop) == (  # `pop` raises if one is asked about twice.
            max(index for index in testable if index < first_bad),
            min(index for index in testable if index >= first_bad),
        )


def test_iree_is_the_compiler_with_its_runtime(monkeypatch):
    offered = {"iree-base-compiler": "3.7.0 3.7.1 3.10.0", "iree-base-runtime": "3.7.0 3.10.0"}
    monkeypatch.setattr(pip, "releases", lambda name, _: set(map(Version, offered[name].split())))
    first, lone, last = releases_between("iree", "3.7", "3.10.0", None)
    assert first.spec == "iree-base-compiler==3.7.0 iree-base-runtime==3.7.0"
    assert lone.problem == "there is no iree-base-runtime 3.7.1"
    assert (str(last.version), last.problem) == ("3.10.0", "")


def test_pip_lists_the_releases(tmp_path, monkeypatch):
    for version in ("1.9", "1.10", "2.0rc1"):
        toys.wheel(tmp_path, version)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    found = releases_between("toycc", "1.9", "2.0rc1", None)
    assert [str(release.version) for release in found] == ["1.9", "1.10", "2.0rc1"]


@pytest.mark.parametrize(
    ("options", "first_bad"),
    [(["--pre", "--find-links", "../dailies"], "20261020.dev9"), ([], "20261101")],
)
def test_dailies_are_tried_or_named(
    site, toy_runs, tmp_path, monkeypatch, capsys, options, first_bad
):
    index = tmp_path / "index/toycc"
    monthly = [toys.wheel(index, version).name for version in ("20261001", "20261101")]
    (index / "index.html").write_text("".join(f'<a href="{n}">{n}</a>' for n in monthly))
    for version in ("20261010.dev8", "20261020.dev9"):
        toys.wheel(tmp_path / "dailies", version)
    monkeypatch.delenv("PIP_NO_INDEX")
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.setenv(name, index.parent.as_uri())
    if not options:
        monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "dailies"))
    toy_runs(lambda version: [ending("mismatch" if version > "20261015" else "pass")])
    ends = ["--good", "20261001", "--bad", "20261101"]
    assert main(["bisect", "toycc", *ends, *options, "--backend", "toy"]) == 0
    out = capsys.readouterr().out
    assert out.startswith(f"First bad release: toycc {first_bad}\n")
    hint = "2 pre-releases between these two; give --good 20261001 --bad 20261101 --pre"
    assert (hint in out) == (not options)


def test_a_mistyped_folder_of_links_is_named():
    with pytest.raises(UserError, match="there is no dialies"):
        releases_between("toycc", "1", "2", None, ["dialies"])


def test_the_nightly_takes_the_newest_daily_builds(tmp_path):
    offered = {
        "torch_mlir": ["20991001", "20991002.dev7"],
        **{f"iree_{n}": ["99.0", "99.1rc20991002"] for n in ("base_compiler", "base_runtime")},
    }
    for name, versions in offered.items():
        for version in versions:
            toys.wheel(tmp_path / "page", version, name=name)
    text = (Path(__file__).parents[2] / "dailies.txt").read_text()
    Path("dailies.txt").write_text(re.sub(r"https://\S+", str(tmp_path / "page"), text))
    chosen = pip.resolve(["--upgrade", "--no-deps", "-r", "dailies.txt"])
    assert {Path(each.argument).name.removesuffix("-py3-none-any.whl") for each in chosen} == {
        f"{name}-{versions[-1]}" for name, versions in offered.items()
    }


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("3", "2", "--good 3 must be older than --bad 2"),
        ("2", "latest", "Invalid version: 'latest'"),
        ("2", "7", "has no toycc 7; its latest: 2, 3"),
    ],
)
def test_bad_ends_are_named(tmp_path, good, bad, cause):
    for version in "23":
        toys.wheel(tmp_path, version)
    with pytest.raises(UserError, match=cause):
        releases_between("toycc", good, bad, tmp_path)
