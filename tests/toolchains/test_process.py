import os
import signal
import time

import psutil

from e2e.exits import guarded
from e2e.toolchains.environment import Environment
from e2e.toolchains.spec import Spec
from tests.gate import toys

# As the fork server does, the grandchild leaves the process group.
SLEEPER = """
import subprocess
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
print(child.pid, flush=True)
child.wait()
"""


def test_a_cancelled_gate_leaves_no_process_behind(tmp_path):
    environment = Environment(Spec(""), toys.write(tmp_path / "code", {"sleeper.py": SLEEPER}))
    log = tmp_path / "log"
    family = []

    def gate():
        with environment.started("sleeper", [], log, log) as process:
            while not log.read_text().endswith("\n"):
                time.sleep(0.02)
            family.extend([process, psutil.Process(int(log.read_text()))])
            os.kill(os.getpid(), signal.SIGTERM)
            process.wait()

    assert guarded("gate", gate) == 130
    process, grandchild = family
    assert process.returncode is not None
    psutil.wait_procs([grandchild], timeout=1)
    assert not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE
