"""No command replaces or removes a file that it did not write."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from e2e import ownership
from e2e.cli import COMMANDS
from e2e.results.file import RESULTS, read_run
from tests.as_user import write

TOY = "{home}/cases.py --backend=toy"
RUN = f"run {TOY} --no-cache -pno:cacheprovider"
INSPECT = f"inspect Wrong {TOY} -n1"
GATE = f"gate --base=current --candidate=current {TOY} --no-cache"
LINES = [
    f"{RUN} --results=runs/run.jsonl",
    f"{RUN} --results=shard.jsonl.gz --shard=1/1 --artifacts=.",
    "merge shard.jsonl.gz -o merged.jsonl",
    "diff runs/run.jsonl merged.jsonl",
    "operators merged.jsonl",
    "list {home}/cases.py",
    "dashboard runs -o site",
    "update merged.jsonl --expectations=known",
    f"{GATE} --report=gate.md --artifacts=.",
    f"{GATE} --results=new.jsonl",
    f"bisect toycc --good=2 --bad=3 --wheels={{home}}/wheels {TOY} --no-cache",
    INSPECT,
    f"{INSPECT} -o inspected",
    f"reduce Wrong {TOY} -o reduced",
    "fuzz --backend=toy --programs=1 --minutes=1e-9 -o fuzzed",
]

# These need a real compiler.
ON_IREE = [
    "script Wrong {home}/cases.py --backend=iree-llvm-cpu -o mine",
    "bundle {home}/cases.py --backend=iree-llvm-cpu -o mine",
    "judge bundled --results=mine/run.sh",
]


def test_the_properties_cover_every_command():
    assert {line.split()[0] for line in (*LINES, *ON_IREE)} == set(COMMANDS)


def test_scripts_and_bundles_replace_no_file(toy, capsys):
    assert toy(ON_IREE[1].replace("mine", "bundled")) == 0
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "bundled/run.sh"], env={"PATH": path}, check=True)
    mine = write(Path("mine/run.sh"), "mine\n")
    for line in ON_IREE:
        capsys.readouterr()
        assert toy(line) in (2, 4)
        assert "mine" in capsys.readouterr().err
        assert (list(mine.parent.iterdir()), mine.read_text()) == ([mine], "mine\n")


def scatter(draw, written, share):
    """Puts a file in every folder, and takes over a `share` of the names that commands use."""
    mine = {}
    for path in written:
        if not path.exists():
            continue
        if draw.random() < (share / 4 if path.is_dir() else share):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            if draw.random() < 0.3:
                path.symlink_to(write(Path(f"linked/{len(mine)}"), "").resolve())
        elif path.is_dir():
            path = path / draw.choice(["notes.md", "lock", "mine.py", "e2e-2", "old/report.md"])
        else:
            continue
        mine[path] = f"mine {draw.random()}\n"
        write(path, mine[path])
    return mine


def test_files_scattered_wherever_commands_write_stay_unchanged(toy, monkeypatch, capsys):
    statuses = [toy(line) for line in LINES]
    written = sorted(Path().rglob("*"))
    for path in (
        "Wrong/toy/passes/1.ir",
        "gate/base/Wrong/toy/toy.ir",
        "artifacts/bisect/3/pytest.log",
        "artifacts/inspect/Wrong/toy/cases/Exp_1.pt",
        "known/toy.toml",
        "site/index.html",
        "reduced/case.py",
        "fuzzed/summary.txt",
    ):
        assert Path(path) in written, capsys.readouterr()
    first = Path.cwd()
    for seed, share in enumerate([0, 0.2, 0.5]):
        monkeypatch.chdir(shutil.copytree(first, first.with_name(f"seed-{seed}")))
        mine = scatter(random.Random(seed), written, share)
        for line, status in zip(LINES, statuses, strict=True):
            ended = toy(line)
            assert {path: path.read_text() for path in mine} == mine, (seed, line)
            # A file that is in nobody's way stops only a command that wants an empty folder.
            assert share or ended == (2 if line.endswith("ed") else status), line
        printed = "".join(capsys.readouterr())
        assert "Traceback" not in printed
        assert "harness error" not in printed


def test_ir_that_was_edited_stays_and_the_new_ir_goes_beside_it(toy, capsys):
    toy(RUN)
    edited = write(Path("artifacts/Wrong/toy/toy.ir"), "module { edited }")
    for _ in range(2):
        toy(RUN)
        assert "IR:     artifacts/Wrong/toy/e2e-2/" in capsys.readouterr().out
    assert edited.read_text() == "module { edited }"
    assert sorted(path.name for path in edited.parent.iterdir()) == ["e2e-2", "toy.ir"]


def test_a_wrong_answer_is_shown_though_its_ir_cannot_be_kept(toy, capsys):
    write(Path("artifacts"), "a file")
    assert toy(f"{RUN} --results=run.jsonl") == 1
    printed = capsys.readouterr().out
    assert "Wrong[toy]: wrong output" in printed
    assert "IR:     not kept: cannot write artifacts/Wrong/toy: Not a directory" in printed
    assert [result.outcome for result in read_run(Path("run.jsonl")).results] == ["mismatch"]


@pytest.mark.parametrize("line", [f"{RUN} --results=run.jsonl", f"{GATE} --results=run.jsonl"])
def test_a_results_file_has_one_writer(toy, capsys, line):
    text = '{"kind": "run", "format": 1}\n'
    with RESULTS.claimed(path := write(Path("run.jsonl"), text)):
        assert toy(line) in (2, 4)
    assert "another command is writing run.jsonl" in "".join(capsys.readouterr())
    assert path.read_text() == text


def test_a_run_holds_its_results_file_until_it_ends(toy, monkeypatch):
    second = []
    monkeypatch.setattr(
        "e2e.plugin.items.clear", lambda *_, **__: second.append(toy(f"{RUN} --results=run.jsonl"))
    )
    assert (toy(f"{RUN} --results=run.jsonl"), second) == (1, [4])
    assert read_run(Path("run.jsonl")).complete


def test_a_forgotten_value_of_report_costs_no_case_file(toy, capsys):
    write(Path("mine.py"), "import torch\n")
    assert toy(f"{GATE} --report mine.py") == 2
    assert "mine.py is not a report of the gate" in capsys.readouterr().err
    assert Path("mine.py").read_text() == "import torch\n"


def test_an_inspection_replaces_one_that_left_no_list(toy):
    toy(INSPECT)
    for each in list(Path().rglob(ownership.LIST)):
        each.unlink()
    assert toy(INSPECT) == 1
    (finding,) = json.loads(Path("artifacts/inspect/Wrong/toy/report.json").read_text())["findings"]
    assert finding["case_file"] == "artifacts/inspect/Wrong/toy/cases/e2e-2/Exp_1.py"


def test_a_copy_of_our_folder_is_the_users(tmp_path):
    file = write(tmp_path / "source/deep/a.ir", "module {}")
    ours = ownership.keep([file], tmp_path / "source", tmp_path / "Case/toy")
    copy = shutil.copytree(ours, tmp_path / "Case/saved")
    for folder in (ours, copy):
        ownership.clear(folder)
    assert (ours.exists(), (copy / "deep/a.ir").exists()) == (False, True)
