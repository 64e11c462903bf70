import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from e2e.cli import main
from e2e.gate.render import as_markdown, as_text
from e2e.gate.report import make_report
from e2e.results.diff import diff_runs
from e2e.results.file import write_run
from e2e.results.records import Header, Mismatch, Outcome, Result, Run, Stage, Unjudged


def run(results, version="1", options=()):
    return Run(Header("2026-01-01T00:00:00+00:00", {"cc": version}, options=options), results)


def passes(*cases):
    return [Result(case, "cpu", Outcome.PASS) for case in cases]


def refused(case, signature):
    return Result(case, "cpu", Outcome.ERROR, Stage.LOWER, signature)


@pytest.fixture
def files(tmp_path):
    def write(base, candidate):
        paths = [tmp_path / "base.jsonl", tmp_path / "candidate.jsonl"]
        write_run(paths[0], base)
        write_run(paths[1], candidate)
        return [str(path) for path in paths]

    return write


def test_the_report_goes_from_the_verdict_to_what_was_not_tested(files, capsys):
    place = Mismatch(2, "state", "mean", "mean 3 of 4 values differ")
    wrong = Result("Z", "cpu", Outcome.MISMATCH, Stage.COMPARE, "state mean", mismatches=[place])
    base = run([*passes("A", "B", "Z"), refused("F", "no pad")])
    results = [refused("A", "no conv"), refused("B", "no conv"), wrong, *passes("F")]
    assert main(["diff", *files(base, run(results, "2", ["--static-shapes"]))]) == 1
    out = capsys.readouterr().out
    in_order = [
        "BLOCKED: 3 regressions; 4 tests compared",
        "cc: 1 -> 2",
        "run options: none -> --static-shapes",
        "Blocking: new wrong answer (1)",
        "state after call 2: mean 3 of 4 values differ",
        "e2e run --case Z --backend cpu --static-shapes",
        "Blocking: passed, now fails (2)",
        "error at lower: no conv",
        "e2e run --case A --backend cpu",
        "e2e run --case B --backend cpu",
        "Not blocking: fixed (1)",
        "ONNX importer",
    ]
    positions = [out.index(text) for text in in_order]
    assert positions == sorted(positions)
    assert positions[0] == 0
    assert out.count("no conv") == 1


def test_a_file_cut_in_mid_line_gives_no_verdict(files, capsys, tmp_path):
    paths = files(run(passes("A", "B")), run(passes("A", "B")))
    candidate = tmp_path / "candidate.jsonl"
    candidate.write_text(candidate.read_text()[:-100])
    assert main(["diff", *paths]) == 2
    assert "the candidate run was cut short" in capsys.readouterr().out


def test_a_missing_file_is_named(capsys):
    assert main(["diff", "absent.jsonl", "absent.jsonl"]) == 2
    assert "cannot read absent.jsonl" in capsys.readouterr().err


def test_a_safe_diff_imports_neither_torch_nor_pytest(files):
    command = [sys.executable, "-X", "importtime", "-m", "e2e", "diff"]
    paths = files(run(passes("A")), run(passes("A")))
    done = subprocess.run([*command, *paths], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "e2e.results.diff" in imported
    assert not imported & {"torch", "numpy", "pytest"}
    assert done.stdout.startswith("SAFE")


def report(base, candidate):
    diff = diff_runs(run(base), run(candidate))
    return make_report(diff, toolchain=[], rerun=lambda result, _: result.rerun())


def test_a_compilers_words_stay_text():
    words = "`` <img src=x> [a](b) *c* @team \x1b[2J\n## SAFE `"
    found = report(passes(words), [refused(words, words)])
    html = MarkdownIt().render(as_markdown(found))
    assert not any(tag in html for tag in ("<img", "<a ", "<em>"))
    assert html.count("<h2>") == 1
    assert html.count("&lt;img src=x&gt; [a](b) *c*") == 3
    assert "\x1b" not in as_text(found)
    assert "\n## SAFE" not in as_text(found)


def test_the_password_of_an_index_is_not_printed():
    found = report(passes("A"), [refused("A", "https://user:secret@index.example/simple")])
    for text in (as_text(found), as_markdown(found)):
        assert "https://****@index.example/simple" in text
        assert "secret" not in text


def test_compiles_from_the_cache_are_named_as_not_timed(files, capsys):
    cached = Result("A", "cpu", Outcome.PASS, cached=["compile"])
    assert main(["diff", *files(run([cached, *passes("B")]), run(passes("A", "B")))]) == 0
    assert "compile time in 1 test that the cache served" in capsys.readouterr().out


def test_what_a_safe_verdict_does_not_cover_is_named(files, capsys):
    unjudged = Result("A", "cpu", Outcome.PASS, unjudged=[Unjudged(1, "output", "result")])
    both = run([unjudged, Result("A", "gpu", Outcome.ERROR, Stage.LOWER, "no driver")])
    assert main(["diff", *files(both, both)]) == 0
    out = capsys.readouterr().out
    assert "whether gpu works at all: no test passes on either side" in out
    assert "values that eager could not judge, in 1 test" in out


def test_markdown_fits_a_job_summary_however_much_broke():
    cases = [f"Case{number}" for number in range(3000)]
    found = report(passes(*cases), [refused(case, case * 100) for case in cases])
    assert len(as_markdown(found).encode()) < 2**20
    assert "and more" in as_markdown(found)
    assert as_text(found).count("rerun:") == len(cases)


def test_a_change_of_flags_or_device_is_shown(files, capsys):
    def on(**setup):
        header = Header("2026-01-01T00:00:00+00:00", {}, setups={"cpu": setup} if setup else {})
        return Run(header, passes("A"))

    main(["diff", *files(on(flags="", device="EPYC"), on(flags="-O3", device="Xeon"))])
    out = capsys.readouterr().out
    assert "flags of cpu: none -> -O3" in out
    assert "device of cpu: EPYC -> Xeon" in out
    main(["diff", *files(on(), on(flags="-O3"))])
    assert "flags of" not in capsys.readouterr().out  # An older file does not say.
