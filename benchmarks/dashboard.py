"""Builds the dashboard from generated histories, and opens it in Chromium.

    python benchmarks/dashboard.py [--runs N --results N] [--history DIR]

Without options there are two histories: a year of small nights, and as many nights of the full tier
as the nightly run keeps on its site. Exits 1 if a build or a first page misses its budget.
"""

import argparse
import gzip
import math
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import psutil
from playwright.sync_api import Page, sync_playwright

from e2e.dashboard.payload import DTYPES
from e2e.dashboard.recent import MAX_RESULTS
from e2e.results.lines import to_json
from e2e.results.operators import DIRECTIONS
from e2e.results.records import FORMAT, Outcome, Result

BACKENDS = ("refbackend", "iree-llvm-cpu", "iree-llvm-cpu-o3")
FULL_TIER = 86_712  # With the checkpoints, on those three.
SIZES = ((365, 10_000), (math.ceil(MAX_RESULTS / FULL_TIER), FULL_TIER))
CASES_PER_OPERATOR = 30
AREAS = ("conv", "elementwise", "indexing", "linalg", "mutation", "norm", "reduction", "training")
STAGES = ("eager", "export", "import", "lower", "compile", "run", "compare")
BUDGETS = {
    "build, wall (s)": 120,
    "build, memory (MB)": 2000,
    "first page (MB)": 2,
    "usable (s)": 2,
}
SOURCE = '''@register_test_case(module_factory=lambda: Operator{0}())
def {1}(module, tu):
    """The result must not depend on the layout of the argument."""
    module.forward(tu.rand(3, 4, 5), tu.randint(3, 4, high=10))
'''
TEMPLATE = to_json(Result("", "", Outcome.PASS))


def failure(test: int, night: int, rng: random.Random) -> dict[str, Any]:
    """A quarter of the tests fail; each draws its fate again every 200 nights; 0.5% are flaky."""
    fate = hash((test, (night + test * 7) // 200)) % 1000
    if test % 200 == 0 and rng.random() < 0.3:
        crash = {"outcome": "crash", "stage": "run", "signature": "SIGSEGV"}
        attempts = [crash, {"outcome": "pass", "stage": None, "signature": ""}]
        return {**crash, "message": "killed by SIGSEGV", "verdict": "flaky", "attempts": attempts}
    if fate < 30:
        detail = f"f32[3,4]: {rng.randrange(1, 12)} of 12 values differ, first at [0,2]"
        return {
            "outcome": "mismatch",
            "stage": "compare",
            "signature": "output result",
            "error": rng.uniform(0.1, 0.2),
            "message": f"wrong output after call 1 of 1\n  result {detail}",
            "mismatches": [{"call": 1, "what": "output", "name": "result", "detail": detail}],
        }
    if fate < 250:
        signature = f"failed to legalize operation 'torch.aten.op{fate**2 % 211}'"
        note = f"note: see current operation: %{rng.randrange(999)} = !torch.vtensor<[3,4],f32>\n"
        message = f"error: {signature}\n{note * 12}"
        return {"outcome": "error", "stage": "lower", "signature": signature, "message": message}
    return {"error": 1e-7 * rng.random()}


def write_night(folder: Path, results: int, night: int) -> None:
    rng = random.Random(night)
    started = datetime(2025, 1, 1, 2, tzinfo=UTC) + timedelta(days=night)
    toolchain = {"torch": f"2.{night // 90}.0", "iree-base-compiler": f"3.{night // 30}.0"}
    header = {"format": FORMAT, "started": started.isoformat(), "toolchain": toolchain}
    records = [{"kind": "run", **header, "tier": "full", "planned": results}]
    for test in range(results):
        number, backend = divmod(test, len(BACKENDS))
        area = AREAS[number % len(AREAS)]
        operator, dtype = number // CASES_PER_OPERATOR, DTYPES[number % 5]
        # As long as the names of the sweep, and as unlike each other.
        case = f"Sweep.operator{operator}.default.{dtype}.view.{number * 7919 % 10**6:06}.plain"
        record = {
            **TEMPLATE,
            "tier": "full",
            "case": case,
            "backend": BACKENDS[backend],
            "area": area,
        }
        record |= {"operator": f"aten.op{operator}", "direction": DIRECTIONS[number % 7 == 0]}
        record |= {"source": SOURCE.format(number, case), **failure(test, night, rng)}
        reached = STAGES[: STAGES.index(record["stage"] or "compare") + 1]
        record["seconds"] = {stage: round(rng.uniform(0.02, 0.5), 4) for stage in reached}
        records.append(record)
    records.append({"kind": "end"})
    lines = msgspec.json.Encoder().encode_lines(records)
    (folder / f"{started:%Y-%m-%d}.jsonl.gz").write_bytes(gzip.compress(lines, 1))


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_build(history: Path, site: Path) -> dict[str, float]:
    """Memory is the peak of the resident sizes of all the build's processes, added up."""
    start, cpu, peak = time.perf_counter(), cpu_of_children(), 0
    build = psutil.Popen([sys.executable, "-m", "e2e", "dashboard", history, "-o", site])
    while build.poll() is None:
        try:
            family = [build, *build.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if build.returncode:
        raise subprocess.CalledProcessError(build.returncode, build.args)
    return {
        "build, wall (s)": time.perf_counter() - start,
        "build, CPU (s)": cpu_of_children() - cpu,
        "build, memory (MB)": peak / 1e6,
        "site (MB)": sum(file.stat().st_size for file in site.rglob("*") if file.is_file()) / 1e6,
    }


def seconds_to_show(page: Page, url: str, selector: str) -> float:
    """From a blank tab until `selector` is visible."""
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(url)
    page.locator(selector).first.wait_for()
    return time.perf_counter() - start


def measure_page(site: Path) -> dict[str, float]:
    index = (site / "index.html").resolve().as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        sizes: list[int] = []
        page.on("requestfinished", lambda request: sizes.append(len(request.response().body())))
        figures = {"usable (s)": seconds_to_show(page, index, "#trend svg")}
        figures["first page (MB)"] = sum(sizes) / 1e6
        figures["matrix (s)"] = seconds_to_show(page, f"{index}#view=cases", "#matrix tbody a")
        start = time.perf_counter()
        page.fill("#search", "operator7 f16")
        page.locator("#count a").wait_for()
        figures["a search (s)"] = time.perf_counter() - start
        link = page.locator("#matrix tbody a").first.get_attribute("href")
        figures["a case's page (s)"] = seconds_to_show(page, f"{index}{link}", "main svg")
        figures["comparison (s)"] = seconds_to_show(page, f"{index}#view=compare", "#changes")
        for name, columns in (("operators (s)", ""), ("by dtype (s)", "&columns=dtypes")):
            figures[name] = seconds_to_show(page, f"{index}#view=operators{columns}", "#operators")
    return figures


def measure(runs: int, results: int, kept: Path | None) -> bool:
    """Prints the figures, and says whether they are within their budgets."""
    with tempfile.TemporaryDirectory() as scratch:
        history, site = (kept or Path(scratch)) / f"{runs}x{results}", Path(scratch, "site")
        if not history.exists():
            history.mkdir(parents=True)
            with ProcessPoolExecutor() as pool:
                list(pool.map(partial(write_night, history, results), range(runs)))
        figures = measure_build(history, site) | measure_page(site)
    print(f"{runs} runs of {results:,} results; {os.cpu_count()} cores")
    for name, value in figures.items():
        print(f"{name:20}{value:10.2f}" + (f"   budget {BUDGETS[name]}" if name in BUDGETS else ""))
    return all(figures[name] <= budget for name, budget in BUDGETS.items())


def main() -> int:
    parser = argparse.ArgumentParser(description="Time the dashboard on generated histories.")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--results", type=int, help="in each run")
    parser.add_argument("--history", type=Path, help="keep the runs here, and use them again")
    args = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("chromium is not on PATH")
    sizes = dict.fromkeys((args.runs or runs, args.results or results) for runs, results in SIZES)
    met = [measure(runs, results, args.history) for runs, results in sizes]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
