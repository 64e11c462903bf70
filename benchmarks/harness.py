"""Our harness against torch-mlir's, on the cases of a checkout that both pass (docs/speed.md)."""

import argparse
import contextlib
import importlib.util
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from e2e.results.file import read_run
from e2e.results.records import Outcome, Result

E2E = [sys.executable, "-m", "e2e"]
SMALL_SECONDS = 0.5
BASELINE = [sys.executable, str(Path(__file__).with_name("upstream_harness.py"))]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    """Resident, of the largest worker."""
    workers: int
    """Goes up when a worker is replaced, which would hide its growth."""


@dataclass(frozen=True)
class Bench:
    checkout: Path
    workers: int
    folder: Path

    def timed(self, *command: object, first_on_path: Path | None = None) -> Cost:
        paths = os.pathsep.join(map(str, filter(None, [first_on_path, os.getenv("PYTHONPATH")])))
        variables = {"OMP_NUM_THREADS": "1", "PYTHONPATH": paths, "TMPDIR": str(self.folder)}
        log, peak, start = self.folder / "log.txt", 0, time.perf_counter()
        with log.open("w") as stream:
            process = psutil.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=os.environ | variables,
                stdout=stream,
                stderr=subprocess.STDOUT,
            )
        pids: set[int] = set()
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                status = process.wait(0.5)
                break
            with contextlib.suppress(psutil.Error):
                for worker in filter(_is_forked, process.children(recursive=True)):
                    pids.add(worker.pid)
                    peak = max(peak, worker.memory_info().rss)
        if status > (command[: len(E2E)] == tuple(E2E)) or status < 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
        return Cost(time.perf_counter() - start, peak / 2**20, len(pids))

    def theirs(self, names: Sequence[str] = ()) -> tuple[Cost, set[str]]:
        passed = self.folder / "passed.txt"
        chosen = [self._listed(names)] if names else []
        cost = self.timed(*BASELINE, self.checkout, self.workers, passed, *chosen)
        return cost, set(passed.read_text().split())

    def ours(
        self, cache: str, names: Sequence[str] = (), overlay: Path | None = None
    ) -> tuple[Cost, Sequence[Result]]:
        options = ["--backend=refbackend", "--static-shapes", f"--upstream={self.checkout}", "-q"]
        options += [f"--cache-dir={cache}", "--results=results.jsonl", f"-n{self.workers}"]
        if names:
            options.append(f"--only={self._listed([f'{name}[refbackend]' for name in names])}")
        cost = self.timed(*E2E, "run", *options, first_on_path=overlay)
        return cost, read_run(self.folder / "results.jsonl").results

    def changed_torch_mlir(self) -> Path:
        """A copy with another importer and another native library, so that no artifact holds."""
        spec = importlib.util.find_spec("torch_mlir")
        assert spec and spec.submodule_search_locations
        copy = self.folder / "changed/torch_mlir"
        shutil.copytree(next(iter(spec.submodule_search_locations)), copy)
        for file in [copy / "extras/fx_importer.py", *copy.glob("_mlir_libs/libTorchMLIR*")]:
            with file.open("ab") as stream:
                stream.write(b"\n")
        return copy.parent

    def _listed(self, names: Sequence[str]) -> Path:
        path = self.folder / "names.txt"
        path.write_text("\n".join(names))
        return path


def _is_forked(process: psutil.Process) -> bool:
    """In both harnesses, those are the processes that run cases."""
    parent = process.parent()
    return parent is not None and parent.cmdline() == process.cmdline()


def survey(bench: Bench) -> list[str]:
    """The cases that both pass."""
    _, theirs = bench.theirs()
    _, results = bench.ours("survey")
    ours = {result.case for result in results if result.outcome is Outcome.PASS}
    print(f"of {len(results)} cases, theirs passes {len(theirs)} and ours {len(ours)}")
    for result in results:
        if result.case in theirs - ours:
            print(f"  only theirs passes {result.case}: {result.cause}")
    return sorted(theirs & ours)


def compare(bench: Bench, names: Sequence[str]) -> Sequence[Result]:
    """Returns our results with an empty cache."""
    baseline, passed = bench.theirs(names)
    print(f"{len(names)} cases, {bench.workers} workers")
    print(f"baseline: {baseline.seconds:.1f} s, {baseline.peak_mb:.0f} MB, {len(passed)} pass")
    empty = bench.ours("cache", names)
    changed = bench.ours("cache", names, bench.changed_torch_mlir())
    for label, (cost, results) in [("empty cache", empty), ("torch-mlir changed", changed)]:
        passes = sum(result.outcome is Outcome.PASS for result in results)
        ratio = f"{baseline.seconds / cost.seconds:.2f} times as fast"
        print(f"{label}: {cost.seconds:.1f} s, {cost.peak_mb:.0f} MB, {passes} pass, {ratio}")
        stages: dict[str, float] = {}
        for stage, seconds in (item for result in results for item in result.seconds.items()):
            stages[stage] = stages.get(stage, 0) + 1000 * seconds / len(results)
        print("  ms a case:", ", ".join(f"{stage} {ms:.1f}" for stage, ms in stages.items()))
        print("  from the cache:", dict(Counter(s for result in results for s in result.cached)))
    return empty[1]


def growth(bench: Bench, results: Sequence[Result]) -> None:
    """On small cases, since a few with huge arguments would decide both time and memory."""
    small = sorted(r.case for r in results if sum(r.seconds.values()) < SMALL_SECONDS)
    small = small[len(small) % 10 :]
    if not small:
        return
    for names in (small[:1], small[::10], small):
        cost, _ = bench.ours(f"growth-{len(names)}", names)
        figures = f"{cost.seconds:.1f} s, {cost.peak_mb:.0f} MB, {cost.workers} workers"
        print(f"small cases, empty cache, {len(names)}: {figures}")


def start_up(bench: Bench) -> None:
    print(f"e2e --help: {bench.timed(*E2E, '--help').seconds:.2f} s")
    options = ["-k", "AssignRows_basic", "--backend=refbackend", "--cache-dir=single"]
    print(f"one small case, empty cache: {bench.timed(*E2E, 'run', *options).seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of llvm/torch-mlir")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--sample", type=int, metavar="N", help="time only N of the cases")
    parser.add_argument(
        "--cases", type=Path, metavar="FILE", help="keeps the names that both pass, for next time"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.checkout.resolve(), args.workers, Path(folder))
        known = args.cases and args.cases.exists()
        names = args.cases.read_text().split() if known else survey(bench)
        if args.cases and not known:
            args.cases.write_text("\n".join(names))
        if args.sample:
            names = sorted(random.Random(0).sample(names, min(args.sample, len(names))))
        growth(bench, compare(bench, names))
        start_up(bench)


if __name__ == "__main__":
    main()
