"""However a case ends its process, it ends nothing else."""

import contextlib
import functools
import re
import signal
import time

import psutil
import pytest

from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.errors import HarnessError
from e2e.isolation import process
from e2e.isolation.stage_file import Growth
from e2e.isolation.supervisor import Supervisor
from e2e.results.records import Stage
from tests.as_user import e2e, start, write

CASES = """
    import ctypes, os, pathlib, subprocess, sys
    import torch
    from e2e import function_case

    libc = ctypes.PyDLL(None)  # It keeps the interpreter's lock, as a compiler would.
    HERE = pathlib.Path(__file__).parent

    def case(action, **options):
        def function(x):
            action()
            return x + 1
        function.__name__ = action.__name__
        function_case(lambda tu: tu.rand(2), **options)(function)

    def Fine(): pass
    def Segfault():
        os.write(2, b"last words")
        ctypes.string_at(0)
    def AbortInExport():
        if torch.compiler.is_exporting():
            os.abort()
    def Exit(): os._exit(0)
    def Hang():
        child = subprocess.Popen(["sleep", "1000"])
        (HERE / "pids.draft").write_text(f"{os.getpid()} {child.pid}")
        (HERE / "pids.draft").rename(HERE / "pids")
        libc.sleep(1000)
    def HangLong(): Hang()
    def Hog():
        kept = []
        while True:
            kept.append(b"x" * 2**25)
    def HogInExport():
        if torch.compiler.is_exporting():
            Hog()
    def SlowThenHang():
        libc.sleep(1000 if torch.compiler.is_exporting() else 3)
    def Meddle():
        torch.set_default_dtype(torch.float16)
        torch.set_grad_enabled(False)
    def Unmeddled():
        assert torch.ones(1).dtype is torch.float32 and torch.is_grad_enabled()

    for action in (Fine, Segfault, AbortInExport, Exit, HangLong, Hog, HogInExport, Meddle):
        case(action)
    case(Hang, timeout_seconds=3)
    case(SlowThenHang, timeout_seconds=5)

    @function_case(lambda tu: tu.rand(4, 4).half())
    def AbortInLayers(x):
        import traceback
        files = [pathlib.Path(frame.filename).name for frame in traceback.extract_stack()]
        if type(x) is not torch.Tensor and "taps.py" in files:
            os.abort()
        return (x @ x).exp()

    @function_case(lambda tu: Unmeddled() or tu.rand(2))
    def AfterMeddling(x):
        return x
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("isolation") / "hostile.py", CASES)


@pytest.fixture(scope="module")
def isolated(file):
    backends = choose_backends(["torch-export"], Config())
    with contextlib.closing(Supervisor(backends, memory_limit_gb=1.5)) as supervisor:
        infos = {info.name: info for info in supervisor.list_cases([file])}
        yield lambda name: supervisor.run(infos[name], "torch-export")


def survivors(pids):
    def alive(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while any(map(alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(alive, pids))


@pytest.mark.parametrize(
    ("name", "outcome", "stage", "signature"),
    [
        ("Segfault", "crash", "eager", "SIGSEGV"),
        ("AbortInExport", "crash", "export", "SIGABRT"),
        ("Exit", "crash", "eager", "exit status 0"),
        ("HogInExport", "crash", "export", "out of memory"),
        ("SlowThenHang", "timeout", "eager", "no result in time"),
        ("Hang", "timeout", "eager", "no result in time"),
    ],
)
def test_the_case_ends_alone_with_its_stage(isolated, name, outcome, stage, signature):
    assert isolated(name).cause == (outcome, stage, signature)
    assert isolated("Fine").outcome == "pass"


def test_a_crash_with_the_layers_returned_leaves_the_verdict_on_the_program(isolated):
    result = isolated("AbortInLayers")
    assert (result.outcome, result.backend) == ("pass", "torch-export"), result.message
    assert "layers were not judged" in result.message and "SIGABRT" in result.message


def test_the_memory_of_the_eager_run_is_no_crash_of_a_compiler(isolated):
    with pytest.raises(HarnessError, match=r"out of memory at eager.*memory-limit-gb"):
        isolated("Hog")
    assert isolated("Fine").outcome == "pass"


def test_memory_is_blamed_on_whoever_took_most_of_it():
    def growth(*ends):
        return functools.reduce(lambda so_far, end: so_far.after(*end), ends, Growth(100))

    prepared = (Stage.EAGER, 400), (Stage.EXPORT, 700), (Stage.COMPILE, 700)
    assert growth(*prepared, (Stage.EXPORT, 800)) == Growth(800, 600, 100, True)
    assert growth(*prepared, (Stage.RUN, 2000), (Stage.COMPARE, 2001)).backend == 1300


@pytest.mark.parametrize("workers", [0, 1])
def test_a_long_case_shows_its_stage_and_its_retry(tmp_path, workers):
    write(tmp_path / "hostile.py", CASES)
    sooner = "from e2e.plugin import items; items._FIRST_NOTICE_SECONDS = 1"
    write(tmp_path / "site/sooner.py", sooner)
    options = ["--backend=torch-export", "--no-cache", "-psooner", f"-n{workers}"]
    _, printed = e2e(tmp_path, "run", "hostile.py", "--case", "Hang", *options)
    assert re.search(r"^Hang\[torch-export\]: at eager, \d s of 3 s$", printed, re.MULTILINE)
    assert "Hang[torch-export]: timeout at eager; trying again in a fresh process\n" in printed
    assert "no result after 3 s, of which 3 s in eager" in printed


def test_a_crash_keeps_what_was_printed(isolated):
    assert "last words" in isolated("Segfault").message


def test_a_timeout_leaves_no_process(isolated, file):
    isolated("Hang")
    assert survivors([int(pid) for pid in file.with_name("pids").read_text().split()]) == []


def test_global_settings_do_not_reach_the_next_case(isolated):
    isolated("Meddle")
    assert isolated("AfterMeddling").outcome == "pass"


@pytest.mark.parametrize(
    ("sent", "workers"), [(signal.SIGINT, 0), (signal.SIGINT, 1), (signal.SIGKILL, 0)]
)
def test_an_interrupted_run_leaves_no_process(tmp_path, sent, workers):
    write(tmp_path / "hostile.py", CASES)
    options = ["--backend=torch-export", "--no-cache", "--results=cut.jsonl", f"-n{workers}"]
    process = start(tmp_path, "run", "hostile.py", "-k", "HangLong", *options)
    while not (tmp_path / "pids").exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.1)
    family = [each.pid for each in psutil.Process(process.pid).children(recursive=True)]
    process.send_signal(sent)
    process.communicate(timeout=120)
    assert len(family) >= 3
    assert survivors(family) == []
    assert '"kind": "end"' not in (tmp_path / "cut.jsonl").read_text()


def test_a_second_interrupt_leaves_no_worker_behind(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    worker = process.WorkerProcess([], 2)
    child = psutil.Process(worker.ask("call", "os:getpid", (), timeout=60))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(process, "family_of", interrupt)
        worker.ask("call", "time:sleep", (600,), timeout=60, waiting=interrupt)
    worker.close()
    psutil.wait_procs([child], timeout=10)
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
