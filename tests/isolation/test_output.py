import contextlib
import os
import subprocess
import sys

import psutil
import pytest

from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.isolation.output import limit_output, read_output
from e2e.isolation.supervisor import Supervisor
from tests.as_user import write

# A hole in a file reads as zeros, and takes neither time to write nor room on the disk.
LOUD = """
    import os, time, torch
    from e2e import function_case

    @function_case(lambda tu: tu.rand(2))
    def Loud(x):
        if torch.compiler.is_exporting():
            for line in (b"\\nerror: no room\\n", b"\\nerror: a consequence\\n"):
                os.ftruncate(2, os.fstat(2).st_size + 2**29)
                os.write(2, line)
                while os.fstat(2).st_size > 2**24:  # Until the supervisor has cut it down.
                    time.sleep(0.01)
            raise RuntimeError("See diagnostics")
        return x + 1
"""


@pytest.mark.parametrize("before", [0, 199_990, 199_997, 399_998, 700_000, 999_999])
def test_a_long_log_keeps_its_ends_and_its_first_diagnostic(tmp_path, before):
    noise = "." * 1_000_000
    text = f"start\n{noise[:before]}\nx.mlir:1: error: the cause\n{noise[before:]}\nend"
    read = read_output(write(tmp_path / "log", text))
    assert len(read) < 700_000
    assert (read[:6], read.count("error: the cause\n"), read[-4:]) == ("start\n", 1, "\nend")


def test_a_refusal_after_a_gigabyte_of_output_is_a_refusal(tmp_path):
    backends = choose_backends(["torch-export"], Config())
    with contextlib.closing(Supervisor(backends, memory_limit_gb=1.5)) as supervisor:
        (info,) = supervisor.list_cases([write(tmp_path / "loud.py", LOUD)])
        assert supervisor.run(info, "torch-export").cause == ("error", "export", "no room")


FLOOD = """
import os
for number in range(40):
    os.write(1, b"error: the cause\\n" if number == 15 else b"." * 2**20 + b"\\n")
    os.write(2, b".")
    input()
os.write(1, b"the end")
"""


def test_a_flood_of_output_takes_little_room_and_keeps_its_diagnostic(tmp_path):
    log, pipes = tmp_path / "log", {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with log.open("ab") as stream:
        command = [sys.executable, "-c", FLOOD]
        process = subprocess.Popen(command, stdout=stream, start_new_session=True, **pipes)
    with process:
        while process.stderr.read(1):
            limit_output(log, psutil.Process(process.pid))
            assert log.stat().st_size < 9 * 2**20
            os.write(process.stdin.fileno(), b"\n")
    read = read_output(log)
    assert (read.count("error: the cause\n"), read[-7:]) == (1, "the end")
