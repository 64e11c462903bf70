"""A wrong result as a test of IREE's `check` dialect, in the form of its own regression tests."""

import re
import textwrap
from dataclasses import replace
from typing import Any

import numpy as np

from e2e import IR, Diagnosis, Recording

from ..arrays import to_array
from ..replay.iree_calls import type_of
from .iree_trials import Trials

_TEST, _FUNCTION = "check_test.mlir", "regression"
_MOST_ELEMENTS = 20_000
_TENSOR = r"tensor<[^<>]*>"
_REMARK = (
    "It compiles. `iree-check-module` was not run, but with a `return` in place of its check it "
    "gives the wrong value."
)


def with_check_test(trials: Trials, found: Diagnosis) -> Diagnosis:
    """There is none unless the fault shows in a result, of a function that keeps no state."""
    recording, call = trials.recording, trials.recording.calls[-1]
    ((position, check),) = call.expected.items()
    ir, wanted = recording.modules[call.file], to_array(check.value)
    values = [*call.arguments, wanted]
    if any(isinstance(each, tuple) or each.dtype.kind == "c" for each in values):
        return found
    if position >= ir.functions[call.function] or sum(v.size for v in values) > _MOST_ELEMENTS:
        return found
    module = (trials.compiled(call.file, "--compile-to=input")[0] or b"").decode()
    kind, body = f"tensor<{type_of(wanted)}>", _on_constants(module, call, position, wanted)
    if re.search(r"\bhal\.|util\.global|util\.call", body) or not body:
        return found
    aliases = "".join(re.findall(r"(?m)^#map\d* = .*\n", module))
    resources = "".join(module.partition("{-#")[1:])

    def written(results: str, *last: str) -> str:
        lines = textwrap.indent("\n".join([body, *last]), "  ")
        return f"{aliases}func.func @{_FUNCTION}(){results} {{\n{lines}\n}}\n{resources}"

    expectation = f"eq_const(%actual, {_dense(wanted)} : {kind})"
    if wanted.dtype.kind not in "biu":
        expectation = f"almost_{expectation[:-1]}, atol {check.atol:e}, rtol {check.rtol:e})"
    test = written("", f"check.expect_{expectation} : {kind}", "return")
    twin = written(f" -> {kind}", f"return %actual : {kind}")

    def of(source: str) -> Trials:
        modules = {_TEST: IR(source.encode(), {_FUNCTION: 1}, ir.keep_f64)}
        calls = [Recording.Call(_TEST, _FUNCTION, [], {0: check})]
        return replace(trials, recording=replace(recording, modules=modules, calls=calls))

    none = "--iree-input-type=none"
    if of(test).compiled(_TEST, none)[0] is None or of(twin).run(none).ending != "wrong":
        return found
    (recording.folder / _TEST).write_text(test, "utf-8")
    return replace(found, test=_TEST, test_remark=_REMARK)


def _on_constants(module: str, call: Recording.Call, position: int, wanted: Any) -> str:
    """The lines of the function without its interface, which leave that result as `%actual`."""
    name = rf"{re.escape(call.function)}(?:\$async)?"
    function = (
        rf"(?ms)^  util\.func public @{name}\((.*?)\{{\n(.*?)^    util\.return (.*?) : (.*?)\n"
    )
    if not (found := re.search(function, module)):
        return ""
    body, returned = textwrap.dedent(found[2]), found[3].split(", ")[position]
    for number, array in enumerate(call.arguments):
        if plain := re.search(rf"%arg{number}: ({_TENSOR})", found[1]):
            body = f"%arg{number} = {_constant(array, plain[1])}\n{body}"
        for dim, size in enumerate(array.shape):
            asked = rf"hal\.buffer_view\.dim<%arg{number} : \S+\[{dim}\]"
            body = re.sub(asked, f"util.unfoldable_constant {size}", body)
        imported = rf"hal\.tensor\.import .*%arg{number} : \S+ -> ({_TENSOR}).*"
        body = re.sub(imported, lambda line, own=array: _constant(own, line[1]), body)  # type: ignore[misc]
    body = re.sub(r"hal\.tensor\.barrier join\((.+)\) => .*", r"util.optimization_barrier \1", body)
    exported = rf"(?m)^(%\w+) = hal\.tensor\.export (\S+) : ({_TENSOR}).*\n"
    results = {view: rest for view, *rest in re.findall(exported, body)}
    value, kind = results.get(returned) or (returned, found[4].split(", ")[position])
    cast = f"%actual = tensor.cast {value} : {kind} to tensor<{type_of(wanted)}>"
    return re.sub(exported, "", body) + cast


def _constant(array: Any, kind: str) -> str:
    value = f"{_dense(array)} : tensor<{type_of(array)}>"
    if "?" in kind:
        return f"flow.tensor.dynamic_constant {value} -> {kind}"
    return f"util.unfoldable_constant {value}"


def _dense(array: Any) -> str:
    if array.dtype.kind == "b":
        return f"dense<{str(array.tolist()).lower()}>"
    if array.dtype.kind in "iu":
        return f"dense<{array.view(f'i{array.itemsize}').tolist()}>"
    values = array.astype(np.float64 if array.itemsize == 8 else np.float32)
    if not np.isfinite(values).all():
        return f'dense<"0x{array.tobytes().hex().upper()}">'
    text = np.array2string(values, 10**9, separator=", ", floatmode="unique", threshold=10**9)
    return f"dense<{' '.join(text.split())}>"
