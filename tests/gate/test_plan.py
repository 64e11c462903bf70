import contextlib
from dataclasses import replace

import pytest

from e2e.errors import UserError
from e2e.gate.plan import make_plan, verify
from e2e.toolchains.environment import Environment
from e2e.toolchains.inventory import Inventory, Loaded
from e2e.toolchains.origins import Package
from e2e.toolchains.spec import Spec, parse_spec
from tests.gate import toys

LOADS = {"ref": ["torch", "mlir"], "iree": ["torch", "iree"], "both": ["torch", "mlir", "iree"]}


@pytest.fixture
def side(tmp_path):
    def make(name, *, changed=(), broken=()):
        def package(key):
            toys.write(tmp_path / name, {f"{key}.py": f"changed = {key in changed}"})
            return Package("1.0", [str(tmp_path / name / f"{key}.py")])

        backends = {
            backend: Loaded(error="no library")
            if backend in broken
            else Loaded({}, {key: package(key) for key in keys})
            for backend, keys in LOADS.items()
        }
        return Inventory(Environment(Spec(name)), backends, list(LOADS), ["ref", "iree"])

    return make


@pytest.mark.parametrize(
    ("changed", "backends"),
    [
        ([], ["ref", "iree"]),
        (["mlir"], ["ref", "both"]),
        (["iree"], ["iree", "both"]),
        (["torch"], ["ref", "iree", "both"]),
    ],
)
def test_the_backends_are_those_that_load_a_changed_package(side, changed, backends):
    plan = make_plan(side("old"), side("new", changed=changed), [])
    assert plan.backends == backends
    assert list(plan.changes) == changed
    assert plan.left_out.keys() == LOADS.keys() - set(backends)


def test_an_optional_backend_may_be_absent_from_both_sides(side):
    plan = make_plan(side("old", broken=["both"]), side("new", broken=["both"]), [])
    assert plan.left_out == {"both": "that import on neither side"}


@pytest.mark.parametrize(
    ("old", "new", "asked", "cause"),
    [
        ([], ["both"], [], "candidate: both does not import: no library"),
        (["ref"], ["ref"], [], "base: ref does not import"),
        (["both"], ["both"], ["both"], "base: both does not import"),
    ],
)
def test_any_other_backend_must_import(side, old, new, asked, cause):
    with pytest.raises(UserError, match=cause):
        make_plan(side("old", broken=old), side("new", broken=new), asked)


def test_an_extra_that_one_side_lacks_leaves_its_backend_out(side):
    old, new = side("old"), side("new", changed=["mlir"])
    new.backends["both"] = Loaded(error="it is not installed", extra="torch-e2e[onnx]")
    plan = make_plan(old, new, [])
    assert plan.backends == ["ref"]
    assert plan.left_out["both"] == "that need torch-e2e[onnx] installed"


def test_a_backend_whose_pipeline_alone_has_changed_is_run(side):
    old, new = side("old"), side("new")
    new.backends["both"] = replace(new.backends["both"], setup={"pipeline": "another"})
    assert make_plan(old, new, []).backends == ["both"]


@pytest.mark.parametrize(("pin", "fits"), [("1.0+cpu", True), ("1.0", True), ("1.0+gpu", False)])
def test_a_pin_may_have_a_local_version(pin, fits):
    loaded = Loaded({"torch": "1.0"}, {"torch": Package("1.0+cpu", [])})
    side = Inventory(Environment(parse_spec(f"torch=={pin}")), {"ref": loaded})
    with (
        contextlib.nullcontext() if fits else pytest.raises(UserError, match=r"loaded .* 1.0\+cpu")
    ):
        verify(side, ["ref"])
