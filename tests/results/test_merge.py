from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2e.cli import main
from e2e.results.file import read_run, write_run
from e2e.results.merge import merge
from e2e.results.records import HarnessFailure, Header, Outcome, Result, Run, Skip


def shard(index, total, cases=None, **header):
    cases = [f"Case{index}"] if cases is None else cases
    fields = {"toolchain": {"cc": "1"}, "shard": (index, total), "planned": len(cases), **header}
    results = [Result(case, "cpu", Outcome.PASS) for case in cases]
    started, finished = (f"2025-01-01T{hour}:{index:02}:00+00:00" for hour in ("02", "03"))
    return Run(Header(started, **fields), results, finished=finished)


@pytest.fixture
def merged(tmp_path):
    return tmp_path / "merged.jsonl.gz"


@pytest.fixture
def command(tmp_path, merged):
    def command(*runs, output=merged):
        paths = [tmp_path / f"{number}.jsonl" for number in range(1, len(runs) + 1)]
        for path, run in zip(paths, runs, strict=True):
            write_run(path, run)
        return main(["merge", *map(str, paths), "-o", str(output)])

    return command


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.dictionaries(st.text(max_size=3), st.integers(1, 4)), st.permutations([1, 2, 3, 4]))
def test_any_split_in_any_order_gives_the_whole_run(owners, order):
    parts = [shard(i, 4, [case for case in owners if owners[case] == i]) for i in order]
    run = merge([(Path(f"{number}"), part) for number, part in enumerate(parts)])
    assert [result.case for result in run.results] == sorted(owners)
    assert (run.header.shard, run.header.planned, run.complete) == (None, len(owners), True)
    assert (run.header.started, run.finished) == (shard(1, 4).header.started, shard(4, 4).finished)


def test_harness_errors_and_unknown_header_fields_are_kept(command, merged):
    fault = HarnessFailure("Broken", "cpu", "a bug of ours")
    second = replace(shard(2, 2, extra={"commit": "abc"}), harness_errors=[fault])
    assert command(shard(1, 2), second) == 0
    run = read_run(merged)
    assert (len(run.results), run.harness_errors) == (2, [fault])
    assert run.header.extra == {"commit": "abc"}


def test_a_shard_cut_short_cuts_the_run_short(command, merged, capsys):
    assert command(shard(1, 2), replace(shard(2, 2, planned=5), complete=False)) == 0
    assert "2.jsonl was cut short" in capsys.readouterr().err
    run = read_run(merged)
    assert (run.complete, len(run.results), run.header.planned) == (False, 2, 6)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([], "missing shard 2/2"),
        ([shard(2, 2), shard(2, 2)], "shard 2/2 is repeated"),
        ([shard(2, 3)], "2.jsonl is shard 2/3, but"),
        ([shard(3, 2)], "shard 3/2, which cannot exist"),
        ([shard(2, 2, shard=None)], "2.jsonl is not a shard"),
        ([shard(2, 2, toolchain={"cc": "2"})], "cc is 1 and 2"),
        ([shard(2, 2, tier="full")], "ran different tiers"),
        ([shard(2, 2, backends={"gpu": []})], "ran different backends"),
        ([shard(2, 2, options=["--static-shapes"])], "ran with different options"),
        ([shard(2, 2, selection="other")], "selected different tests"),
        ([shard(2, 2, ["Case1"])], "the shards overlap"),
        ([shard(2, 2, planned=3)], "holds 1 of its 3 results"),
        ([replace(shard(2, 2), finished="late")], "`finished` cannot be 'late'"),
    ],
)
def test_what_is_not_one_whole_run_is_refused(command, merged, capsys, others, message):
    merged.write_text("an earlier merge")
    assert command(shard(1, 2), *others) == 2
    assert message in capsys.readouterr().err
    assert merged.read_text() == "an earlier merge"


@pytest.mark.parametrize(("name", "message"), [("1.jsonl", "overwrite"), (".", "is a folder")])
def test_the_output_is_neither_a_shard_nor_a_folder(command, tmp_path, capsys, name, message):
    assert command(shard(1, 2), shard(2, 2), output=tmp_path / name) == 2
    assert message in capsys.readouterr().err
    assert read_run(tmp_path / "1.jsonl").header.shard == (1, 2)


def test_a_file_that_holds_no_results_is_not_overwritten(command, merged):
    merged.write_text("my notes")
    assert command(shard(1, 2), shard(2, 2)) == 2
    assert merged.read_text() == "my notes"


def test_skips_are_kept_and_a_skipped_file_is_named_once(command, merged):
    of_file, of_case = Skip("", "cpu", "no scipy", "mine.py"), Skip("A", "cpu", "no GPU")
    command(replace(shard(1, 2), skips=[of_file]), replace(shard(2, 2), skips=[of_file, of_case]))
    assert list(read_run(merged).skips) == [of_file, of_case]


def test_shards_may_differ_in_their_cpu_but_not_in_their_flags(command, merged, capsys):
    def on(index, flags, device):
        return shard(index, 2, setups={"cpu": {"flags": flags, "device": device}})

    assert command(on(1, "-O3", "Xeon"), on(2, "-O3", "EPYC")) == 0
    assert read_run(merged).header.setups == {"cpu": {"flags": "-O3", "device": "EPYC; Xeon"}}
    assert command(on(1, "-O3", "Xeon"), on(2, "-O2", "Xeon")) == 2
    assert "set up cpu differently: flags is -O3 and -O2" in capsys.readouterr().err
