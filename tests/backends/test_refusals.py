"""What a refusal says, on the real compilers."""

from pathlib import Path

import pytest
import torch

from e2e import function_case
from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.results.expectations import expects
from e2e.results.expectations_file import parse_expectations
from e2e.results.records import Outcome, Result, Stage
from e2e.results.update import updated

OLD = """\
format = 1

[[cause]]
outcome = "error"
stage = "compile"
signature = "failed to legalize operation 'torch.constant.int'"
cases = ["A"]
"""
SEEN = "failed to legalize operation 'torch.aten.view.dtype' (seen at an operand)"


def with_sign(a, b):
    return torch.copysign(a, b - 0.5)


@pytest.mark.parametrize("name", ["refbackend", "iree-llvm-cpu"])
def test_the_operator_and_the_users_line_are_named(name, run, capfd):
    @function_case(lambda tu: (tu.rand(3), tu.rand(3)))
    def Sign(a, b):
        return with_sign(a * 2, b) + 1

    result = run(choose_backends([name], Config())[0].load(), log=lambda: capfd.readouterr().err)
    assert result.signature == SEEN
    line = with_sign.__code__.co_firstlineno + 1
    assert f"test_refusals.py:{line}: return torch.copysign(a, b - 0.5)" in result.message
    assert "e2e/program" not in result.message


def test_a_tensor_constant_is_an_operand_too(run, capfd):
    @function_case(lambda tu: tu.rand(2, 2) > 0.5)
    def Masked(mask):
        return torch.tensor(True) & mask

    backend = choose_backends(["iree-llvm-cpu"], Config())[0].load()
    result = run(backend, log=lambda: capfd.readouterr().err)
    assert result.signature == SEEN.replace("view.dtype", "__and__.Tensor")


def refused(signature, stage=Stage.COMPILE):
    return Result("A", "b", Outcome.ERROR, stage, signature)


def test_an_old_signature_matches_only_what_it_stood_for():
    known = parse_expectations(OLD, Path()).of("A", {})
    assert expects(refused(SEEN), known)
    assert not expects(refused(SEEN, Stage.LOWER), known)
    assert not expects(refused("failed to legalize operation 'torch.aten.cummax'"), known)


def test_after_an_update_one_operator_cannot_turn_into_another():
    known = parse_expectations(updated(OLD, Path(), [refused(SEEN)], {}, True).text, Path())
    assert expects(refused(SEEN), known.of("A", {}))
    assert not expects(refused(SEEN.replace("view.dtype", "tril")), known.of("A", {}))
