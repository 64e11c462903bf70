"""Faults that are planted in a known step."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.recorded import built_in, run
from benchmarks.steps.labels import Label
from e2e.backend.discovery import BackendRef
from e2e.config import Config
from e2e.reduce.files import TestFiles
from e2e.reduce.report_trials import ReportTrials

CASES = Path(__file__).with_name("cases.py")
Planted = Iterator[tuple[str, TestFiles, Label]]


def in_torch_mlir(folder: Path) -> Planted:
    labels = {
        "Through_log": Label("the importer, at `aten.log2`"),
        "Through_exp": Label("the pass `torch-reduce-op-variants`, on `aten.exp`"),
        "Through_cos": Label("a fold of `aten.cos`"),
        "Through_elu": Label("the decomposition of `aten.elu`"),
        "Through_erf": Label("the lowering of `aten.erf`"),
    }
    yield from _each("benchmarks.steps.planted_torch_mlir:backend", labels, folder)


def in_what_llvm_is_given(folder: Path) -> Planted:
    labels = {
        "Overflow": Label("LLVM's pass `(inst|early-cse).*_dispatch_0_.*", "nsw"),
        "Gather": Label("the dispatch .*_dispatch_0_.*", "tensor.extract"),
    }
    yield from _each("benchmarks.steps.planted_iree:backend", labels, folder)


def in_iree(folder: Path) -> Planted:
    """IREE takes a dispatch from a file in place of its own, and a limit makes one pass refuse."""
    tools = built_in("iree-tools")
    with contextlib.closing(ReportTrials(tools, [], Config())) as trials:
        info = next(i for i in trials.supervisor.list_cases([CASES]) if i.name == "ThreeProducts")

        def with_flag(flag: str, name: str) -> TestFiles:
            trials.backend = replace(tools, flags=(flag,))
            return run(trials, info, folder / name)

        with_flag(f"--iree-hal-dump-executable-sources-to={folder / 'sources'}", "right")
        for number, source in enumerate(sorted(folder.glob("sources/*_dispatch_?.mlir"))):
            (wrong := folder / f"wrong-{number}").mkdir()
            name = source.name.removeprefix("module_")
            (wrong / name).write_text(source.read_text().replace("arith.addf", "arith.subf"))
            flag = f"--iree-hal-substitute-executable-sources-from={wrong}"
            label = Label(f"the dispatch .*_dispatch_{number}_.*", f"{number + 1}.0+e")
            yield f"dispatch {number}", with_flag(flag, f"dispatch-{number}"), label
        test = with_flag("--iree-llvmcpu-max-allowed-number-of-native-vectors=0", "limit")
        yield "a limit", test, Label("the pass `iree-llvmcpu-verify-vector-size-legality`")


def _each(backend: str, labels: Mapping[str, Label], folder: Path) -> Planted:
    ref = BackendRef(backend, backend, backend)
    with contextlib.closing(ReportTrials(ref, [], Config())) as trials:
        cases = {info.name: info for info in trials.supervisor.list_cases([CASES])}
        for name, label in labels.items():
            yield name, run(trials, cases[name], folder / name), label
