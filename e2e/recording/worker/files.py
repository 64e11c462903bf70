"""What a backend adds to a folder that has the artifacts of a test."""

import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from e2e.backend.discovery import BackendRef
from e2e.backend.pipeline import Front, Pipeline, Runtime
from e2e.backend.recording import Bundler, Diagnosis, Recording
from e2e.files import replacing
from e2e.isolation.listing import CaseInfo
from e2e.recording.worker.recorder import Recorder
from e2e.recording.worker.test import Test, files_of
from e2e.results.records import COMPILING, Result, Stage

_IN_THE_FRONT = COMPILING - {Stage.COMPILE}


def commands(
    info: CaseInfo, ref: BackendRef, result: Result, folder: Path, suspects: Collection[str]
) -> list[list[str]]:
    """They start from the front's own IR if that may be at fault, or needs no other project."""
    backend = ref.load()
    if not isinstance(backend, Pipeline) or result.stage in _IN_THE_FRONT:
        artifacts = sorted(file.name for file in folder.iterdir())
        return list(getattr(backend, "commands", lambda *_: [])(artifacts, result.help))
    _, front = files_of(backend, Recorder(), folder, result.help)
    with tempfile.TemporaryDirectory() as scratch:
        test = Test(info, backend, result, Path(scratch))
        recording = test.recording(_start(result, folder, suspects))
    for name, ir in recording.modules.items():
        if not (folder / name).exists():
            with replacing(folder / name) as draft:
                draft.write_bytes(ir.content)
    parts: list[Front | Runtime] = [backend.front, backend.runtime]
    one_project = len({part.components[-1].project for part in parts}) == 1
    from_the_front = _is_suspect(backend.front, suspects) if suspects else one_project
    own = backend.runtime.replay(recording)
    return [*front * from_the_front, *own] if own else []


def diagnosis(
    info: CaseInfo, ref: BackendRef, result: Result, folder: Path, suspects: Collection[str]
) -> Diagnosis | None:
    """That of the first part that is suspected and decides; or else of one that does not."""
    if not isinstance(backend := ref.load(), Pipeline):
        return None
    front, runtime, recording = backend.front, backend.runtime, _start(result, folder, suspects)
    if result.stage not in _IN_THE_FRONT:
        with tempfile.TemporaryDirectory() as scratch:
            test = Test(info, backend, result, Path(scratch))
            recording = replace(test.recording(recording), known=test.known())
    found = front.diagnose(recording, runtime) if _is_suspect(front, suspects) else None
    if not (found and found.step) and recording.modules and _is_suspect(runtime, suspects):
        other = runtime.diagnose(recording)
        return other if other and (other.step or not found) else found
    return found


def script(ref: BackendRef, workarounds: Collection[str]) -> dict[str, str]:
    backend = ref.load()
    return dict(backend.script(workarounds)) if isinstance(backend, Pipeline) else {}


def device_command(ref: BackendRef) -> list[str]:
    return list(_bundler(ref).device_command)


def device(ref: BackendRef, printed: str) -> str:
    return _bundler(ref).device(printed)


def _bundler(ref: BackendRef) -> Bundler:
    backend = ref.load()
    bundler = backend.runtime.bundler() if isinstance(backend, Pipeline) else None
    assert bundler
    return bundler


def _start(result: Result, folder: Path, suspects: Collection[str]) -> Recording:
    stage = str(result.stage or "")
    return Recording(folder, outcome=str(result.outcome), stage=stage, suspects=suspects)


def _is_suspect(part: Front | Runtime, suspects: Collection[str]) -> bool:
    return any(component.name in suspects for component in part.components)
