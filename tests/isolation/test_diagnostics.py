import pytest

from e2e.isolation import diagnostics
from e2e.results import stored


@pytest.mark.parametrize(
    ("log", "signature"),
    [
        (
            """loc("/a/m.py":3:0): error: failed to legalize operation 'torch.aten.foo': %12""",
            "failed to legalize operation 'torch.aten.foo'",
        ),
        (
            "error: failed to legalize operation 'torch.operator' that was explicitly marked "
            """illegal: %2 = "torch.operator"(%0) <{name = "torch.aten.index_add"}>""",
            "failed to legalize operation 'torch.aten.index_add'",
        ),
        (
            "/tmp/e2e-x1/m.mlir:4:7: error: %arg3 at 0x7f12ab34cd00 is bad in forward_2",
            "%_ at 0x_ is bad in forward_N",
        ),
        ("", "RuntimeError: See diagnostics"),
    ],
)
def test_a_signature_holds_the_cause_and_nothing_of_the_machine(log, signature):
    assert diagnostics.of_exception(RuntimeError("See diagnostics"), log) == signature


def test_a_death_is_named_by_its_signal_and_assertion():
    log = "lib: /src/llvm/Casting.h:566: T cast(): Assertion `isa<To>(Val)' failed.\n"
    assert diagnostics.of_death(-6, log) == "SIGABRT: Assertion `isa<To>(Val)' failed."
    assert diagnostics.of_death(3, "") == "exit status 3"


def test_pytorchs_advice_is_no_part_of_a_signature():
    cause = "Could not guard on data-dependent expression u0 < 0 (unhinted: u0 < 0)."
    advised = f"{cause}  (Size-like symbols: none)"
    old, new = (diagnostics.of_exception(ValueError(text), "") for text in (advised, cause))
    assert old == new == stored.signature(f"{new} (Size-like symbols: none)")
