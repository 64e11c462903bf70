"""Does the diagnosis name the right step, of recorded faults and of planted ones?

    python -m benchmarks.steps [torch-mlir] [iree] [planted]

The programs are not reduced first, and all of a backend's components but PyTorch's are suspects.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.recorded import own_causes, tests_of
from benchmarks.steps import labels, planted
from benchmarks.steps.labels import Label
from e2e import Diagnosis
from e2e.reduce.files import TestFiles

RECORDED = {
    "torch-mlir": (labels.TORCH_MLIR, ["refbackend", "refbackend-undecomposed"]),
    "iree": (labels.IREE, ["iree-llvm-cpu", "iree-llvm-cpu-o3"]),
}
GROUPS, LEAST_RIGHT = [*RECORDED, "planted"], 10


def diagnosis_of(test: TestFiles) -> Diagnosis:
    components = test.trials.described[test.backend.name].components
    suspects = [each.name for each in components if each.project != "PyTorch"]
    return test.ask("diagnosis", suspects) or Diagnosis("", "")


def verdict(found: Diagnosis, label: Label) -> str:
    if label.step and not found.step:
        return "undecided"
    alone = found.test or "the pass" not in found.step or label.step != labels.PASS
    right = re.fullmatch(label.step, found.step) and re.search(label.ir, found.ir) and alone
    return "right" if right else "WRONG"


def faults_of(group: str, folder: Path) -> planted.Planted:
    if group == "planted":
        for plant in (planted.in_torch_mlir, planted.in_what_llvm_is_given, planted.in_iree):
            yield from plant(folder)
        return
    own, backends = RECORDED[group]
    left = dict(own)
    for backend in backends:
        causes = {
            name: known
            for name, known in own_causes(backend).items()
            if name in left and any(each.names(each.fault.case) for each in known)
        }
        for name, test in tests_of(backend, causes, folder):
            yield name, test, left.pop(name)
    assert not left, f"no backend has the smallest case of {', '.join(left)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    groups, good = parser.parse_args().groups or GROUPS, True
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}")
    for group in groups:
        counts = {"tuned": Counter[str](), "held out": Counter[str]()}
        with tempfile.TemporaryDirectory() as scratch:
            for name, test, label in faults_of(group, Path(scratch)):
                said = verdict(found := diagnosis_of(test), label)
                counts["tuned" if label.tuned or group == "planted" else "held out"][said] += 1
                print(f"{name} | {said} | {found.step} | {found.evidence}", flush=True)
        for kind, own in filter(lambda item: item[1], counts.items()):
            print(f"{group}, {kind}: {', '.join(f'{n} {said}' for said, n in own.most_common())}")
        every = sum(counts.values(), Counter())
        good &= every["right"] >= (every.total() if group == "planted" else LEAST_RIGHT)
    return int(not good)


if __name__ == "__main__":
    raise SystemExit(main())
