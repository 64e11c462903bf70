"""The interpreter and import path that a SPEC stands for."""

import contextlib
import importlib.metadata
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from e2e.errors import UserError
from e2e.locks import locked
from e2e.scratch import child
from e2e.toolchains import overlay, pip
from e2e.toolchains.spec import Spec

HARNESS_PACKAGES = ("e2e", "e2e_backends")
_CHECKOUT = "TORCH_E2E_CHECKOUT"
_GRACE_SECONDS = 10
# The dependencies that are under test. Another interpreter is never lent these.
_TOOLCHAIN = ("torch", "iree", "numpy", "ml_dtypes", "ml-dtypes")


@dataclass(frozen=True)
class Environment:
    spec: Spec
    overlay: Path | None = None
    """The directory whose packages were asked for."""
    lent: tuple[Path, ...] = ()
    """Directories that give another interpreter this harness and what it needs."""

    @contextlib.contextmanager
    def started(
        self, module: str, arguments: Sequence[str], log: Path, errors: Path
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Run `python -m MODULE`, with its two output streams going to files."""
        # The current directory would come before the overlay; only a checkout needs it.
        options = [] if _location("e2e").parent == Path.cwd() else ["-P"]
        command = [str(self.spec.python or sys.executable), *options, "-m", module, *arguments]
        with (
            log.open("ab") as out,
            errors.open("ab") as err,
            child(command, self.variables(), _GRACE_SECONDS, stdout=out, stderr=err) as process,
        ):
            yield process

    def variables(self) -> dict[str, str]:
        path = self._import_path()
        checkout = {_CHECKOUT: str(self.spec.checkout)} if self.spec.checkout else {}
        variables = {**os.environ, **({"PYTHONPATH": path} if path else {}), **checkout}
        if self.spec.directory:
            variables["PATH"] = os.pathsep.join([str(self.spec.directory), *os.get_exec_path()])
        return variables

    def shell(self, command: str) -> str:
        """An `e2e` command line, changed to run in this environment."""
        if self.spec.python:
            command = f"{shlex.quote(str(self.spec.python))} -m {command}"
        if self.overlay or self.lent:
            command = f"PYTHONPATH={shlex.quote(self._import_path())} {command}"
        if self.spec.directory and shutil.which("iree-compile", path=self.spec.directory):
            command = f'PATH={shlex.quote(str(self.spec.directory))}:"$PATH" {command}'
        if self.spec.checkout:
            command = f"{_CHECKOUT}={shlex.quote(str(self.spec.checkout))} {command}"
        return command

    def _import_path(self) -> str:
        parts = [self.overlay, *self.lent, os.environ.get("PYTHONPATH")]
        return os.pathsep.join(str(part) for part in parts if part)


def prepare(spec: Spec) -> Environment:
    if spec.python:
        return Environment(spec, lent=_lend_harness(spec.python))
    return Environment(spec, spec.directory or overlay.overlay_for(spec))


def _lend_harness(python: Path) -> tuple[Path, ...]:
    """Both sides must run this harness and these cases, whatever the other interpreter has."""
    _check_interpreter(python)
    ours = importlib.metadata.distribution("torch-e2e")
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {ours.name}\nVersion: {ours.version}\n",
        "entry_points.txt": ours.read_text("entry_points.txt") or "",
    }
    links = {name: str(_location(name)) for name in HARNESS_PACKAGES}
    harness = overlay.place_for("harness", files, links)
    metadata = harness / f"torch_e2e-{ours.version}.dist-info"
    with locked(harness.with_suffix(".lock"), wait=True):
        metadata.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            if not (metadata / name).exists():
                (metadata / name).write_text(text)
        for name, target in links.items():
            if not (harness / name).is_symlink():
                (harness / name).symlink_to(target, target_is_directory=True)

    needs = [
        str(need)
        for need in map(Requirement, ours.requires or ())
        if not need.marker and not need.name.startswith(_TOOLCHAIN)
    ]
    try:
        lacking = overlay.build(pip.resolve(needs, python), python=python)
    except UserError as error:
        raise UserError(f"cannot add what the harness needs ({' '.join(needs)}): {error}") from None
    return (harness, lacking) if lacking else (harness,)


def _check_interpreter(python: Path) -> None:
    try:
        answer = subprocess.run(
            [python, "-c", "import sys; print(sys.version_info >= (3, 11))"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        ).stdout.split()[-1:]
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"{python} does not run: {error}") from None
    if answer != [b"True"]:
        raise UserError(f"{python} is not Python 3.11 or later")


def _location(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise UserError(f"{package} is not installed: install torch-e2e with pip")
    return Path(spec.origin).parent
