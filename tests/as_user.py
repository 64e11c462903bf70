"""Running the `e2e` command in a folder, as a user does."""

import os
import subprocess
import sys
import textwrap

from e2e.backend.discovery import available_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.config import Config
from e2e.results.file import read_run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def start(folder, *arguments, **variables):
    """Packages in `folder/site` are importable."""
    paths = [str(folder / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **variables}
    return subprocess.Popen(
        [sys.executable, "-m", "e2e", *map(str, arguments)],
        cwd=folder,
        env={k: v for k, v in environment.items() if not k.startswith("PYTEST_")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def e2e(folder, *arguments, **variables):
    """The exit status, and all that was printed."""
    process = start(folder, *arguments, **variables)
    printed, _ = process.communicate(timeout=900)
    return process.returncode, printed


def results_in(path):
    return {result.key: result for result in read_run(path).results}


def shipped(backend):
    """The causes that a run of the catalogue goes by."""
    ref = available_backends(Config())[backend]
    return read_expectations(ref, None, Config(), catalogue=True).causes


def install_backends(folder, source, **entry_points):
    """Lay out a third party's package, `theirs`, as pip would."""
    write(folder / "site/theirs/__init__.py", source)
    info = folder / "site/theirs-1.0.dist-info"
    write(info / "METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in entry_points.items()]
    write(info / "entry_points.txt", "\n".join(["[e2e.backends]", *lines]))
