import itertools
from collections import Counter

import pytest
import torch

from e2e.authoring.workarounds import Workaround
from e2e.isolation.listing import GENERATED_PREFIXES
from e2e.reference.trace import record
from tests.as_user import shipped
from tests.in_process import catalogue

SHIPPED = [
    "refbackend",
    "refbackend-undecomposed",
    "iree-llvm-cpu",
    "iree-llvm-cpu-o3",
    "iree-vmvx",
    "iree-vulkan",
    "torch-export",
    "linalg-iree",
    "tosa-iree",
    "stablehlo-iree",
]


def default_tier():
    return [(case, info) for case, info in catalogue().values() if info.in_tier("default")]


def test_each_area_has_its_share():
    counts = Counter(info.area for _, info in default_tier())
    wanted = Counter(state=50, inplace=120, normalisation=50, training=40, optimiser=100)
    assert wanted - counts == Counter()


def test_the_matrix_of_writes_covers_every_pair_of_values():
    rows = [name.split("_")[1:] for name in catalogue() if name.startswith("Write_")]
    columns = list(zip(*rows, strict=True))
    assert [len(set(column)) for column in columns] == [12, 9, 4, 5]
    for left, right in itertools.combinations(columns, 2):
        assert set(zip(left, right, strict=True)) == set(itertools.product(left, right))


def test_each_workaround_has_a_case_that_goes_without():
    declined = {kind for case, _ in default_tier() if "twin" in case.tags for kind in case.without}
    assert declined == set(Workaround)


def test_each_case_says_what_could_go_wrong():
    assert [case.name for case, _ in catalogue().values() if not case.definition.__doc__] == []


def test_no_case_compares_only_zeros_or_only_what_went_in():
    def telling(call):
        after, given = call.after, {s.name: s.value for s in call.arguments.sources}
        written = [v for n, v in after.input.items() if n not in given or not v.equal(given[n])]
        written += [v for n, v in after.state.items() if str(v) != str(call.before.get(n))]
        results = [torch.as_tensor(v) for v in after.output.values() if v is not None]
        results = [each.dequantize() if each.is_quantized else each for each in results]
        return bool(written) or any(result.any() for result in results)

    blind = [case.name for case, _ in default_tier() if not any(map(telling, record(case).calls))]
    # The first must write nothing. The second has the zeros of a bug report, and a random relative.
    assert blind == ["AssignThroughEmptyMask_basic", "BatchNorm2dEval_basic"]


@pytest.mark.parametrize("backend", SHIPPED)
def test_shipped_expectations_name_real_cases_and_give_reasons(backend):
    causes = shipped(backend)
    named = {c for known in causes for c in known.cases if not c.startswith(GENERATED_PREFIXES)}
    assert named
    assert named - catalogue().keys() == set()
    assert [str(known) for known in causes if not (known.reason and known.cases)] == []
