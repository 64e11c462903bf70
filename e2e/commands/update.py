"""`e2e update`: rewrite expectations from a run."""

import argparse
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from e2e.backend.discovery import BackendRef, available_backends
from e2e.backend.locations import expectations_file, source_file
from e2e.config import load_config, read_text
from e2e.errors import UserError
from e2e.files import replacing
from e2e.results.file import read_run
from e2e.results.records import Result, Run
from e2e.results.update import Update, updated


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS")
    parser.add_argument(
        "--expectations", type=Path, metavar="DIR", help="default: the folder that the run read"
    )


def run(args: argparse.Namespace) -> int:
    results = read_run(args.results)
    if not results.results:
        raise UserError(f"{args.results} holds no results")
    recorded = results.header.expectations
    chosen = args.expectations or (Path(recorded) if recorded else None)
    groups: dict[tuple[str, bool], list[Result]] = {}
    for result in results.results:
        groups.setdefault((result.backend, not result.path), []).append(result)

    # Nothing is written until every file is known to be sound.
    texts: dict[Path, str] = {}
    reports = []
    for (backend, catalogue), group in groups.items():
        path, text = _locate(backend, chosen, catalogue)
        update = _update(texts.get(path, text), path, results, group)
        texts[path] = update.text
        reports.append(_report(path, update))
    for path, text in texts.items():
        _write(path, text)
    print("\n".join(reports))
    if not results.complete:
        print("The run was cut short; cases that it did not reach are left as they were.")
    for fault in results.faults:
        print(f"{fault.case}[{fault.backend}] had a harness error, which cannot be expected.")
    return 0


def _locate(name: str, chosen: Path | None, catalogue: bool) -> tuple[Path, str]:
    """The file to write, and the text to start from."""
    if Path(name).name != name:
        raise UserError(f"{name!r} is no backend's name")
    config = load_config(Path.cwd())
    backend = available_backends(config).get(name, BackendRef(name, "", name))
    path = expectations_file(backend, chosen, config, catalogue)
    if path.resolve().is_relative_to(Path(sysconfig.get_path("purelib")).resolve()):
        raise UserError(
            f"{path} belongs to an installed package: "
            "copy its folder, and name the copy with --expectations DIR"
        )
    source = source_file(backend, chosen, config, catalogue)
    return path, read_text(source) if source.exists() else ""


def _update(text: str, path: Path, run: Run, results: Sequence[Result]) -> Update:
    header = run.header
    loaded = header.backends.get(results[0].backend, header.toolchain)
    toolchain = {name: version for name, version in header.toolchain.items() if name in loaded}
    whole = run.complete and not (header.partial or header.shard or header.tier == "smoke")
    return updated(text, path, results, toolchain, whole)


def _report(path: Path, update: Update) -> str:
    lines = [f"{path}: {len(update.recorded)} recorded, {len(update.fixed)} now passing"]
    lines += [f"  + {result.case}: {result.cause}" for result in update.recorded]
    lines += [f"  - {result.case}" for result in update.fixed]
    lines += [f"  ? {result.case} was flaky, and is left as it was" for result in update.flaky]
    return "\n".join(lines)


def _write(path: Path, text: str) -> None:
    if path.exists() and read_text(path) == text:
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(text.encode())
