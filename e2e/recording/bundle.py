"""A bundle: tests that are compiled here, with a `run.sh` that makes their calls elsewhere."""

import contextlib
import functools
import secrets
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from e2e.backend.discovery import BackendRef
from e2e.errors import HarnessError, UserError
from e2e.files import digest_of, write_text
from e2e.isolation.listing import CaseInfo, Way
from e2e.isolation.pool import Pool
from e2e.isolation.skipping import Skipped
from e2e.isolation.supervisor import Supervisor
from e2e.progress import step
from e2e.recording.jobs import INDEX, LAYERS, TIMED_OUT, Job
from e2e.recording.shell import NAME, write_script
from e2e.rendering import render
from e2e.results.lines import to_line
from e2e.results.records import HarnessFailure, Outcome, Record, Result, Skip

FORMAT, PROBE = 1, "0"
_MANIFEST = "bundle.json"
_PROBE = CaseInfo("BundleProbe", Path(__file__).parent / "worker/_probe.py", 1, "", (), 60, "")
_WORKER = "e2e.recording.worker"


class Bundled(msgspec.Struct):
    record: str
    """How it ended here, as a line of a results file."""
    jobs: dict[str, str]
    """The digest of each one's index, by the name of its folder."""


class Manifest(msgspec.Struct):
    format: int
    name: str
    """Of the folder that has the jobs. No other bundle has the same."""
    backend: str
    arguments: list[str]
    """With which `e2e run` chooses the tests."""
    toolchain: dict[str, str]
    setup: dict[str, str]
    tests: dict[str, Bundled]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            found = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=cls)
        except OSError as error:
            cause = f"cannot read its {_MANIFEST}: {error.strerror}"
            raise UserError(f"{folder} is no finished bundle: {cause}") from None
        except msgspec.MsgspecError as error:
            raise UserError(f"{folder / _MANIFEST} is damaged: {error}") from None
        if found.format != FORMAT:
            raise UserError(f"{folder} was written by another release; judge it with that one")
        return found


def write_bundle(
    folder: Path,
    cases: Sequence[CaseInfo],
    backend: BackendRef,
    arguments: Sequence[str],
    start: Callable[[], Supervisor],
    workers: int,
) -> list[Record]:
    """How each test ended here. One that passes has only been compiled."""
    home, infos = folder.resolve() / secrets.token_hex(6), [_PROBE, *cases]

    def write(number: int, supervisor: Supervisor) -> Record:
        info, way = infos[number], Way(f"{_WORKER}.bundling:Writing", home / str(number))
        try:
            return supervisor.run(info, backend, way=way)
        except Skipped as skipped:
            return Skip(info.name, backend.name, skipped.reason)
        except HarnessError as error:
            return HarnessFailure(info.name, backend.name, str(error))

    with contextlib.closing(Pool(start, workers)) as pool, step("Compiling") as advance:
        described = pool.submit(lambda each: each.describe(backend)).result()
        device = pool.submit(lambda each: each.call(f"{_WORKER}.files:device_command", backend))
        futures = [pool.submit(functools.partial(write, n)) for n in range(len(infos))]
        if not is_compiled(probe := futures[0].result()):
            cause = probe.reason if isinstance(probe, Skip) else probe.message
            raise UserError(f"{backend.name} cannot compile even `x + x`: {cause}")
        records = []
        for future in futures[1:]:
            records.append(future.result())
            advance(len(records), len(cases))
    tests, lines = {}, []
    for number, (info, record) in enumerate(zip(infos, [probe, *records], strict=True)):
        jobs = (Job(home / f"{number}{suffix}") for suffix in ("", LAYERS))
        made = [job for job in jobs if job.exists() and is_compiled(record)]
        digests = {job.folder.name: digest_of(job.folder / INDEX) for job in made}
        tests[info.name] = Bundled(to_line(record), digests)
        seconds = max(round(info.timeout_seconds), 1)
        lines += [f"{job.folder.name} {job.index().steps} {seconds} {info.name}" for job in made]
    del tests[_PROBE.name]
    program, *words = device.result()
    values = {"name": home.name, "program": shlex.quote(program), "device": shlex.join(words)}
    text = render("e2e.recording", "bundle.sh.jinja", jobs=lines, late=TIMED_OUT, **values)
    write_script(folder / NAME, text)
    about = backend.name, list(arguments), described.toolchain, described.setup
    manifest = msgspec.json.encode(Manifest(FORMAT, home.name, *about, tests))
    write_text(folder / _MANIFEST, manifest.decode())
    return records


def is_compiled(record: Record) -> bool:
    return isinstance(record, Result) and record.outcome is Outcome.PASS
