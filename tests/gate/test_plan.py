import pytest

from e2e.errors import UserError
from e2e.gate.plan import make_plan
from e2e.toolchains.environment import Environment
from e2e.toolchains.inventory import Inventory, Loaded
from e2e.toolchains.origins import Package
from e2e.toolchains.spec import Spec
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
    assert [change.name for change in plan.changes] == changed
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
