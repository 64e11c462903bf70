"""`e2e update`: rewrite expectations from a run."""

import argparse
import contextlib
import gc
from collections.abc import Iterator, Sequence
from pathlib import Path

from e2e.backend.discovery import as_in_results
from e2e.backend.expectation_paths import expectations_file, read_expectations, stored_text
from e2e.config import load_config
from e2e.errors import UserError
from e2e.files import write_text
from e2e.libraries import is_installed
from e2e.locks import locked
from e2e.results.file import read_run
from e2e.results.records import Result, Run
from e2e.results.update import Update, updated
from e2e.text import count, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS")
    parser.add_argument(
        "--expectations", type=Path, metavar="DIR", help="default: the folder that the run read"
    )


def run(args: argparse.Namespace) -> int:
    gc.disable()  # Nearly all that is made here stays in use, so collections only cost time.
    try:
        return _run(args)
    finally:
        gc.enable()


def _run(args: argparse.Namespace) -> int:
    results = read_run(args.results)
    if not results.results:
        raise UserError(f"{args.results} holds no results")
    recorded = results.header.expectations
    chosen = args.expectations or (Path(recorded) if recorded else None)
    groups: dict[tuple[str, bool], list[Result]] = {}
    for result in results.results:
        groups.setdefault((result.backend, not result.path), []).append(result)

    while True:
        # Nothing is written until every file is known to be sound. A variant builds on its base.
        drafts = _Drafts(results, chosen)
        order = sorted(
            groups, key=lambda group: len(as_in_results(group[0], drafts.config).ancestors)
        )
        lines = [line for group in order for line in drafts.update(*group, groups[group])]
        if drafts.write():
            break
    if not results.complete:
        lines.append("The run was cut short; cases that it did not reach are left as they were.")
    for failure in results.harness_errors:
        test = f"{failure.case}[{failure.backend}]"
        lines.append(f"{test} had a harness error, which cannot be expected.")
    print("\n".join(map(printable, lines)))
    return 0


class _Drafts:
    """The new texts of the files that a run speaks of."""

    def __init__(self, run: Run, chosen: Path | None) -> None:
        self.config = load_config(Path.cwd())
        self._run = run
        self._chosen = chosen
        self._read: dict[Path, str | None] = {}
        self._texts: dict[Path, str] = {}

    def update(self, name: str, catalogue: bool, results: Sequence[Result]) -> Iterator[str]:
        """Returns the report."""
        backend = as_in_results(name, self.config)
        path = expectations_file(backend, self._chosen, self.config, catalogue)
        if is_installed(path.resolve()):
            raise UserError(
                f"{path} belongs to an installed package: "
                "copy its folder, and name the copy with --expectations DIR"
            )
        base, where = backend.parent, (self._chosen, self.config, catalogue)
        inherited = read_expectations(base, *where, self._text) if base else None
        header = self._run.header
        loaded = header.backends.get(name, header.toolchain)
        toolchain = {tool: version for tool, version in header.toolchain.items() if tool in loaded}
        whole = self._run.complete and not (
            header.partial or header.shard or header.options or header.tier == "smoke"
        )
        text = self._text(path) or ""
        update = updated(text, path, results, toolchain, whole, inherited, header.options)
        if update.text != text:
            self._texts[path] = update.text
        return _report(path, update)

    def write(self) -> bool:
        """False, with nothing written, if someone has changed a file since it was read."""
        with contextlib.ExitStack() as locks:
            for folder in sorted({path.resolve().parent for path in self._texts}):
                locks.enter_context(locked(folder, folder=True, wait=True))
            if any(stored_text(path) != text for path, text in self._read.items()):
                return False
            for path, text in self._texts.items():
                write_text(path, text)
        return True

    def _text(self, path: Path) -> str | None:
        if path not in self._read:
            self._read[path] = stored_text(path)
        return self._texts.get(path) or self._read[path]


def _report(path: Path, update: Update) -> Iterator[str]:
    recorded = len(update.recorded) + len(update.worse)
    yield f"{path}: {recorded} recorded, {len(update.fixed)} now passing"
    yield from (f"  + {result.case}: {result.cause}" for result in update.recorded)
    yield from (f"  ! {result.case}: {how}" for result, how in update.worse)
    yield from (f"  - {result.case}" for result in update.fixed)
    yield from (f"  ? {result.case} was flaky, and is left as it was" for result in update.flaky)
    if update.measured:
        yield f"  added the severity of {count(len(update.measured), 'known wrong answer')}"
    for case, comments in update.comments.items():
        yield f"  removed with {case}: {' '.join(comments)}"
    for known in update.emptied:
        yield f"  no case is left, but the cause is kept for its reason or comments: {known}"
