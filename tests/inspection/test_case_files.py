"""The case of one call makes that call, on the values that it had in the model."""

import pytest
import torch
from torch.nn import functional as F

from e2e import Tolerance, function_case
from e2e.inspection.worker.case_files import copy_for_case, spell, write_case
from e2e.isolation import loading
from e2e.reference import trace
from e2e.sketch.trials import case_info


@pytest.fixture
def written(cases, tmp_path):
    """Gives the case that is written for a call."""

    @function_case(lambda tu: (), tolerance=Tolerance(rtol=0.25, reason="r"), timeout_seconds=77)
    def Model():
        return torch.ones(1)

    def write(function, *args):
        spelled, tensors = spell(function, args, {}, ())
        file = write_case(tmp_path, 1, spelled, list(map(copy_for_case, tensors)), cases["Model"])
        return loading.find_case(case_info(file.stem, file, 60))

    return write


def result_of(case):
    (result,) = trace.record(case).calls[0].after.output.values()
    return result


def test_it_has_the_models_autocast_tolerance_and_time(written):
    with torch.autocast("cpu", torch.bfloat16):
        case = written(F.linear, torch.ones(1, 3), torch.full((1, 3), 2.0))
    assert (result_of(case).dtype, result_of(case).item()) == (torch.bfloat16, 6)
    assert (case.tolerance.rtol, case.timeout_seconds) == (0.25, 77)


def test_an_assignment_to_a_temporary_returns_it(written):
    case = written(torch.Tensor.__setitem__, torch.tensor([1.0, 2.0]), 0, 5)
    assert result_of(case).tolist() == [5, 2]


def test_a_call_may_take_no_tensor(written):
    assert result_of(written(torch.arange, 3)).tolist() == [0, 1, 2]
