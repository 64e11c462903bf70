"""A process that outlives a command, to end its children and remove its temporary folder.

No handler runs on SIGKILL, but the command's end of a pipe closes however it goes. This file is
run as a script, with the folder as its argument, and reads a line for each child from that pipe.
"""

import contextlib
import os
import shutil
import signal
import sys

import psutil

_DYING_SECONDS = 2


def family_of(process: psutil.Process) -> list[psutil.Process]:
    """It and its descendants."""
    with contextlib.suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return [process]


def kill(processes: list[psutil.Process]) -> None:
    """With the process groups that any of them leads."""
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            process.kill()
            os.killpg(process.pid, signal.SIGKILL)


def main(folder: str) -> None:
    children: list[psutil.Process] = []
    for line in sys.stdin:
        children = [child for child in children if child.is_running()]
        with contextlib.suppress(psutil.Error):
            child = psutil.Process(int(line.split()[0]))
            if child.create_time() - psutil.boot_time() < float(line.split()[1]) + 1:
                children.append(child)  # Else its number has gone to a later process.
    kill(killed := [each for child in children if child.is_running() for each in family_of(child)])
    shutil.rmtree(folder, ignore_errors=True)
    if killed:  # They may have written more as they went.
        psutil.wait_procs(killed, timeout=_DYING_SECONDS)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
