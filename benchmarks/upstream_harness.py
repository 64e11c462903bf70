"""The baseline of `harness.py`: torch-mlir's own `compile_and_run_test`, in a process pool.

Usage: upstream_harness.py CHECKOUT WORKERS PASSED [NAMES]. It writes the cases that pass to PASSED.
Without NAMES it runs all but those that its own runner skips as crashing.
"""

import multiprocessing
import runpy
import sys
import types
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

PACKAGE = "torch_mlir_e2e_test"
TESTS: dict[str, Any] = {}


def load(checkout: Path) -> None:
    home = checkout / "projects/pt1/python"
    sys.path.append(str(home))
    # The index of this package imports every configuration, and the others need a build.
    configs = sys.modules[f"{PACKAGE}.configs"] = types.ModuleType(f"{PACKAGE}.configs")
    configs.__path__ = [str(home / PACKAGE / "configs")]
    sys.modules.setdefault("multiprocess", multiprocessing)  # Only its own runner uses this.
    from torch_mlir_e2e_test.configs import fx_importer_backend  # noqa: F401
    from torch_mlir_e2e_test.registry import GLOBAL_TEST_REGISTRY
    from torch_mlir_e2e_test.test_suite import register_all_tests

    register_all_tests()
    TESTS.update({test.unique_name: test for test in GLOBAL_TEST_REGISTRY})


def passes(name: str) -> bool:
    from torch_mlir_e2e_test.configs.fx_importer_backend import FxImporterTestConfig
    from torch_mlir_e2e_test.framework import compile_and_run_test
    from torch_mlir_e2e_test.linalg_on_tensors_backends import refbackend
    from torch_mlir_e2e_test.reporting import ErrorContext, SingleTestReport

    config = FxImporterTestConfig(refbackend.RefBackendLinalgOnTensorsBackend())
    result = compile_and_run_test(TESTS[name], config)
    return not SingleTestReport(result, ErrorContext.empty()).failed


def main(checkout: str, workers: str, passed: str, chosen: str = "") -> None:
    load(Path(checkout))
    if chosen:
        names = Path(chosen).read_text().split()
    else:
        sets = runpy.run_path(f"{checkout}/projects/pt1/e2e_testing/xfail_sets.py")
        names = sorted(TESTS.keys() - sets["FX_IMPORTER_CRASHING_SET"])
    with (
        ProcessPoolExecutor(int(workers), multiprocessing.get_context("fork")) as pool,
        Path(passed).open("w", buffering=1) as stream,
    ):
        for name, good in zip(names, pool.map(passes, names), strict=True):
            stream.write(f"{name}\n" * good)
    print(f"{len(TESTS)} cases, {len(names)} run")


if __name__ == "__main__":
    main(*sys.argv[1:])
