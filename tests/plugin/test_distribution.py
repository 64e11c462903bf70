"""A run split across machines ends as it does on one. Each machine here is a folder of its own."""

import contextlib
import os
import re
import subprocess
import sys

import pytest

from e2e.cli import main
from e2e.results.file import read_run
from e2e.results.records import Outcome

CASES = """
from e2e import function_case

@function_case(lambda tu: tu.rand(3), params={f"n{n}": {"n": n} for n in range(4)})
def Add(x, n):
    return x + n

@function_case(lambda tu: tu.rand(3))
def Branch(x):
    return x + 1 if x.sum() > 0 else x

@function_case(lambda tu: tu.rand(3))
def Raises(x):
    return x.view(2)

@function_case(lambda tu: tu.rand(3))
def Differs(x):
    import torch
    return x + int(torch.compiler.is_exporting())
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    def machine():
        folder = tmp_path_factory.mktemp("machine")
        (folder / "cases.py").write_text(CASES)
        return folder

    return machine


def run_on(folder, *options, hash_seed=0):
    command = ["run", "cases.py", "--backend", "torch-export", "--results", "run.jsonl", *options]
    done = subprocess.run(
        [sys.executable, "-m", "e2e", *command],
        cwd=folder,
        env={**os.environ, "PYTHONHASHSEED": str(hash_seed)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return folder / "run.jsonl"


def essence(path):
    run = read_run(path)
    header = run.header
    results = {r.key: (r.cause, r.verdict, r.mismatches, r.error, r.path) for r in run.results}
    return results, run.complete, header.toolchain, header.planned, header.selection, header.partial


@contextlib.contextmanager
def socket_worker(folder):
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"'127.0.0.1', (\d+)", server.stdout.readline())[1]
            yield f"socket=127.0.0.1:{port}//chdir=."
        finally:
            server.kill()


@pytest.fixture(scope="module")
def whole(machine):
    path = run_on(machine())
    outcomes = {result.outcome for result in read_run(path).results}
    assert outcomes == {Outcome.PASS, Outcome.ERROR, Outcome.INVALID, Outcome.MISMATCH}
    return essence(path)


def test_three_merged_shards_equal_one_run(machine, whole, tmp_path):
    shards = [run_on(machine(), "--shard", f"{i}/3", hash_seed=i) for i in (1, 2, 3)]
    assert sorted(len(read_run(shard).results) for shard in shards) == [2, 2, 3]
    assert main(["merge", *map(str, shards), "-o", str(tmp_path / "merged.jsonl")]) == 0
    assert essence(tmp_path / "merged.jsonl") == whole


def test_the_gates_shard_keeps_its_cases_when_one_side_has_another(machine):
    folders = machine(), machine()
    (folders[1] / "cases.py").write_text(CASES.replace("range(4)", "range(-1, 4)"))
    shards = [run_on(folder, "--shard=1/2", "--shard-by-name") for folder in folders]
    base, candidate = ({result.case for result in read_run(shard).results} for shard in shards)
    assert 0 < len(base) < 7
    assert {case for case in candidate if "-1" not in case} == base


def test_a_run_through_a_socket_worker_equals_one_run(machine, whole):
    here, there = machine(), machine()
    # Only the worker's copy can give the results.
    (here / "cases.py").write_text("raise SystemExit('the controller ran the cases')")
    with socket_worker(there) as spec:
        path = run_on(here, "-d", "--tx", spec)
    assert essence(path) == whole
    assert not (there / "run.jsonl").exists()
