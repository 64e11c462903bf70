import subprocess
import sys

import pytest
import torch
from torch import nn

import e2e
from e2e import Tolerance, annotate_args, function_case, register_test_case, training_case


def test_importing_the_package_and_its_commands_loads_no_torch():
    code = "import sys, e2e, e2e.cli, e2e.plugin.collection; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_public_name_resolves():
    assert all(getattr(e2e, name).__name__ == name for name in e2e.__all__)
    with pytest.raises(AttributeError, match="missing"):
        _ = e2e.missing


def test_params_make_one_case_each_and_reach_the_functions_that_name_them(cases, run):
    @function_case(
        lambda tu, size: tu.rand(size), params={"a": {"size": 2, "k": 3}, "b": {"size": 4, "k": 5}}
    )
    def Scale(x, k):
        assert (len(x), k) == (4, 5)
        return x * k

    assert list(cases) == ["Scale_a", "Scale_b"]
    assert run().outcome == "pass"


def test_a_duplicate_name_gives_both_places(cases):
    def Twice(module, tu): ...

    register_test_case(nn.ReLU)(Twice)
    with pytest.raises(ValueError, match=r"duplicate case name Twice, at .*:\d+ and .*:\d+"):
        register_test_case(nn.ReLU)(Twice)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tier": "nightly"}, "tier is one of smoke, default, full"),
        ({"teir": "full"}, "no option is called 'teir'"),
        ({"timeout_seconds": 0}, "must be a positive number"),
        ({"tags": "slow"}, "tags takes a list"),
        ({"tags": ["xfail"]}, "does not take 'xfail' for a plain tag"),
        ({"check": True}, "check takes a function"),
        ({"params": {"a": "size"}}, "params maps each name suffix"),
        ({"without": ["luck"]}, "no workaround is called 'luck'"),
        ({"tolerance": 1e-3}, "takes an e2e.Tolerance"),
        ({"params": {"a": {"unused": 1}}}, "no function of the case takes 'unused'"),
        ({"params": {"a/b": {}}}, "cannot name a case"),
    ],
)
def test_bad_options_are_refused_at_registration(cases, options, message):
    def Bad(module, tu): ...

    with pytest.raises((TypeError, ValueError), match=message):
        register_test_case(lambda: nn.ReLU(), **options)(Bad)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: register_test_case(nn.ReLU()), "must make a new module each time"),
        (lambda: function_case(), "at least one"),
        (lambda: training_case(nn.ReLU, loss=None, optimizer=print), "loss must be callable"),
        (lambda: training_case(nn.ReLU, loss=print, optimizer=print, schedule=0), "schedule must"),
        (lambda: annotate_args([([2], torch.float32, True)]), "for `self`, is None"),
        (lambda: Tolerance(rtol=0.1, reason=" "), "needs a reason"),
    ],
)
def test_misuse_of_a_form_says_what_it_takes(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_input_makers_keep_to_their_ranges():
    tu = e2e.TestUtils()
    floats, integers = tu.rand(500, low=-2, high=-1), tu.randint(500, high=3, dtype=torch.int8)
    assert floats.min() >= -2
    assert floats.max() <= -1
    assert (integers.dtype, set(integers.tolist())) == (torch.int8, {0, 1, 2})
    assert tu.nans(2, 3).isnan().all()
