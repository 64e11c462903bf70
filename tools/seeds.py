"""Writes e2e/operators/seeds.txt from the installed PyTorch and torch-mlir (docs/sweep.md)."""

import contextlib
import functools
import itertools
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch_mlir.dialects import torch as dialect

from e2e.operators import seeds
from e2e.operators.calls import LABELS, Call, Operand, mapped
from e2e.operators.options import has_window
from e2e.operators.programs import is_in_place, is_pointwise
from e2e.operators.validity import results_of
from e2e.reference.factory import seed
from e2e.torch_internals import databases, schemas, trees
from e2e.torch_internals.operators import OperatorMode

HEADER = """\
# Written by tools/seeds.py, from the calls that PyTorch {}'s op_db makes and from schemas.
# A call that starts with `?` is of an operator that torch-mlir's dialect lacks.
"""
MOST_SEEDS, MOST_ELEMENTS, MOST_GIVEN = 4, 1200, 48
LEFT_OUT = re.compile(
    r"empty|resize|^aten\.(set_|_foreach|detach_|lift_fresh|_assert|sym_|is_|_fused|mkldnn|_test)"
    r"|sparse|nested|_linalg_check|_has_|_efficientzero|_slow_|thnn|_nnpack|pin_memory|_dim"
    r"|_unsafe_masked|_neg_view|_conj\b|\.(\w+_)?out$|to\.(prim_D|d)evice|^prims|_reshape_alias"
    r"|\.(t|transpose|(un)?squeeze|as_strided)_\."
)
"""Uninitialised results, bookkeeping, and the kernels that stand behind public operators."""
SORTED = frozenset({"sorted_sequence", "boundaries", "bins"})
DEFAULTS = frozenset({"layout", "device", "pin_memory", "non_blocking", "generator"})
MASK = (1, 0, 0, 1, 1, 0, 1)
USUAL = {"eps": 1e-5, "momentum": 0.1}
"""In place of a sample's own, which may be negative."""
BOXES = "given=(0, 0, 4, 4, 1, 1, 5, 5, 6, 6, 9, 9, 0, 1, 4, 5, 5, 6, 9, 9, 2, 7, 3, 8)"
REGIONS = "f32[2,5](given=(0, 1, 1, 4.5, 5, 1, 0.5, 2, 6, 4))"
POOLED = f"input=f32[2,4,6,7], rois={REGIONS}, spatial_scale=1.0, pooled_height=2, pooled_width=2"
QUANTISED = "scale=0.25, zero_point=1, quant_min=-8, quant_max=7"
CHANNELS = "scale=f32[3](within=(0.1, 1)), zero_point=i32[3](given=(0, 1, 2)), axis=1"
WRITTEN = f"""
torchvision.nms.default(dets=f32[6,4]({BOXES}), scores=f32[6], iou_threshold=0.3)
torchvision.roi_align.default({POOLED}, sampling_ratio=2, aligned=False)
torchvision.roi_pool.default({POOLED})
torchvision.ps_roi_align.default({POOLED}, sampling_ratio=2)
torchvision.ps_roi_pool.default({POOLED})
torchvision.deform_conv2d.default(input=f32[1,2,5,6], weight=f32[3,2,2,2], offset=f32[1,8,4,5], \
mask=f32[1,4,4,5], bias=f32[3], stride_h=1, stride_w=1, pad_h=0, pad_w=0, dilation_h=1, \
dilation_w=1, groups=1, offset_groups=1, use_mask=True)
aten.fake_quantize_per_tensor_affine.default(self=f32[2,3,4], {QUANTISED})
aten.fake_quantize_per_tensor_affine_cachemask.default(self=f32[2,3,4], {QUANTISED})
aten.fake_quantize_per_channel_affine.default(self=f32[2,3,4], {CHANNELS}, \
quant_min=-8, quant_max=7)
aten._int_mm.default(self=i8[3,8], mat2=i8[8,5])
aten.conv_tbc.default(self=f32[5,2,3], weight=f32[2,3,4], bias=f32[4], pad=1)
aten.col2im.default(self=f32[1,8,12], output_size=[4, 5], kernel_size=[2, 2], dilation=[1, 1], \
padding=[0, 0], stride=[1, 1])
aten._weight_norm_interface.default(v=f32[3,4], g=f32[3,1], dim=0)
aten.fill.Tensor(self=f32[2,3], value=f32)
aten.one_hot.default(self=i64[2,3](within=(0, 4)), num_classes=6)
"""
"""Those whose arguments no sample and no schema gives."""


class Harvest:
    def __init__(self) -> None:
        self.calls: dict[str, dict[str, Call]] = defaultdict(dict)
        self._ranges: dict[tuple[str, str], list[tuple[float, float, int]]] = defaultdict(list)
        self._dtype = torch.float32

    def entry(self, entry: Any) -> None:
        supported = entry.supported_dtypes("cpu")
        dtypes = [d for d in (torch.float32, torch.int64, torch.complex64) if d in supported]
        if not dtypes:
            return
        self._dtype = dtypes[0]
        seed()
        samples = entry.sample_inputs_func(entry, "cpu", dtypes[0], False)
        for sample, function in itertools.product(list(samples), (entry.op, entry.inplace_variant)):
            leaves, structure = trees.flatten(((sample.input, *sample.args), sample.kwargs))
            leaves = [leaf.clone() if isinstance(leaf, Tensor) else leaf for leaf in leaves]
            args, kwargs = trees.unflatten(leaves, structure)
            watching = OperatorMode(self._see)
            with contextlib.suppress(Exception), schemas.seeing_composites(), watching:
                function(*args, **kwargs)

    def seeds_of(self, function: str, count: int) -> list[Call]:
        calls = [self._with_domains(call) for call in self.calls[function].values()]
        return list(map(roomy, chosen(calls, count)))

    def _see(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = str(function)
        if name.startswith("aten.") and not LEFT_OUT.search(name):
            with contextlib.suppress(KeyError, RuntimeError):
                call = self._described(name, args, kwargs)
                self.calls[name][str(call)] = call
        if schemas.is_composite(function):
            with OperatorMode(self._see):
                return schemas.run_as_composed(function, args, kwargs)
        return function(*args, **kwargs)

    def _described(self, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        parameters = schemas.parameters(function)
        bound = dict(zip((each.name for each in parameters), args, strict=False)) | dict(kwargs)
        arguments = {}
        for each in parameters:
            if each.name in bound and not (each.name in DEFAULTS and each.has_default):
                value = bound[each.name]
                value = list(value) if isinstance(value, tuple) else value
                if type(value) is float and math.isfinite(value):
                    value = USUAL.get(each.name) or (
                        round(value, 2) if abs(value) > 0.01 else value
                    )
                operand = functools.partial(self._operand, function, each.name)
                arguments |= mapped({each.name: value}, Tensor, operand)
        return Call(function, arguments)

    def _operand(self, function: str, name: str, tensor: Tensor) -> Operand:
        operand = Operand(LABELS[tensor.dtype], tuple(tensor.shape))
        whole = not (tensor.is_floating_point() or tensor.is_complex())
        indexes = whole and (tensor.dtype is not self._dtype or re.match("ind(ex|ices)", name))
        if indexes or name in SORTED:
            flat = tensor.flatten().tolist()
            # A mask may be repeated, but indices could then collide.
            if len(flat) > MOST_GIVEN and tensor.dtype is not torch.bool:
                raise KeyError(name)
            short = [round(v, 2) if isinstance(v, float) else int(v) for v in flat[:MOST_GIVEN]]
            return operand(given=MASK if tensor.dtype is torch.bool else tuple(short))
        if not tensor.is_complex() and (finite := tensor[tensor.isfinite()]).numel():
            self._ranges[function, name].append((finite.min(), finite.max(), finite.numel()))
        return operand

    def _with_domains(self, call: Call) -> Call:
        arguments = {}
        for name, value in call.arguments.items():
            within = self._domain(call.function, name)
            arguments |= mapped(
                {name: value}, Operand, lambda o, w=within: o if o.given else o(within=w)
            )
        return replace(call, arguments=arguments)

    @functools.cache  # noqa: B019
    def _domain(self, function: str, name: str) -> tuple[float, float] | None:
        """The range that all samples keep to, if there are enough to tell."""
        seen = self._ranges[function, name]
        if name.endswith("var"):
            return 0.1, 4
        if sum(count for *_, count in seen) < 20:
            return None
        low, high = min(each[0] for each in seen), max(each[1] for each in seen)
        if low >= 0:
            return (0.05, 0.95) if high <= 1 else (1, 4) if low >= 1 else (0.1, 4)
        return (-0.9, 0.9) if low >= -1 and high <= 1 else None


def chosen(calls: Sequence[Call], count: int) -> list[Call]:
    """The most telling one, and then those that add most ranks and options."""

    def dullness(call: Call) -> tuple[Any, ...]:
        first = (call.data or call.operands or [Operand("f32", (2, 3))])[0]
        sizes = [size for size in first.shape if size > 1]
        single = sum(operand.size < 2 for operand in call.operands)
        absent = sum(value is None for value in call.arguments.values())
        total = sum(operand.size for operand in call.operands)
        flat = sum(1 in operand.shape[1:] for operand in call.operands)
        shape = -min(len(sizes), 2), single, absent, flat, total > 400, -min(len(set(sizes)), 3)
        unusual = has_window(call) and (
            len(first.shape) != 4,
            call.arguments.get("transposed", False),
        )
        return not call.data, first.dtype != "f32", unusual, *shape, abs(total - 100), str(call)

    fitting = [c for c in calls if all(0 < each.size <= MOST_ELEMENTS for each in c.operands)]
    left = sorted(fitting, key=dullness)
    found: list[Call] = []
    covered: set[object] = set()
    count *= 2 if left and count == MOST_SEEDS and has_window(left[0]) else 1
    while left and len(found) < count:
        best = max(left, key=lambda call: len(features(call) - covered)) if found else left[0]
        left.remove(best)
        if found and not features(best) - covered:
            break
        if (results := results_of(best)) and not all(each.isnan().all() for each in results):
            found.append(best)
            covered |= features(best)
    return found


def roomy(call: Call) -> Call:
    """With sizes that differ, an image large enough for any window, and no special number."""
    if is_pointwise(call.function):
        return call.having(other=2) if type(call.arguments.get("other")) in (int, float) else call
    if not call.data:
        return call
    shape = call.data[0].shape
    if "scatter" in call.function and "index" in call.arguments and call.arguments["dim"] < 0:
        # torch-mlir crashes on that, which would hide all else. The options have it too.
        return call.having(dim=call.arguments["dim"] + len(shape)) if shape else call
    if has_window(call):
        given = call.arguments.get("kernel_size") or call.arguments.get("dilation") or [0]
        named = re.search(r"(\d)d", call.function)
        spatial = int(named[1]) if named else len(given)
        lists = {n: v for n, v in call.arguments.items() if isinstance(v, list) and len(v) < 2}
        other = call.having(**{n: (v or given[:1]) * spatial for n, v in lists.items()})
        sizes = (*shape[:-spatial], *((9,), (7, 8), (5, 6, 7))[spatial - 1])
        other = other.with_data(lambda n, o: o if n else o[sizes])
    elif len(set(shape)) < len(shape) and all(o.shape == shape for o in call.operands):
        other = call.with_data(lambda _, o: o[(2, 3, 4, 5, 6)[-len(shape) :]])
    else:
        return call
    return other if results_of(other) else call


def features(call: Call) -> set[object]:
    def feature(value: Any) -> object:
        if isinstance(value, Operand):
            return 0 if is_pointwise(call.function) else (len(value.shape), value.dtype == "bool")
        if isinstance(value, list):
            return tuple(feature(item) for item in value if not isinstance(item, int)), len(value)
        return value if isinstance(value, str | bool | None) else 0

    found: set[object] = {(name, feature(value)) for name, value in call.arguments.items()}
    if has_window(call) and "weight" in call.arguments:
        rank, grouped = len(call.operands[0].shape), call.arguments.get("groups", 1) > 1
        found.add((rank, call.arguments.get("transposed"), rank == 4 and grouped))
    return found


def in_dialect() -> set[str]:
    names = (getattr(each, "OPERATION_NAME", "") for each in vars(dialect).values())
    plain = [n.removeprefix("torch.") for n in names if isinstance(n, str) and n]
    return {name if name.count(".") > 1 else f"{name}.default" for name in plain}


def from_schema(function: str, related: Sequence[Call]) -> Iterator[Call]:
    """Calls with the arguments of a related operator's seed, and guesses for the others."""
    guesses = {"Tensor": Operand("f32", (2, 3, 4)), "number": 2, "int": 1, "float": 0.5}
    guesses |= {"bool": False, "ScalarType": torch.float64}
    for known, dtype in itertools.product([*related, Call("", {})], ("f32", "i64")):
        arguments: dict[str, Any] = {}
        for each in schemas.parameters(function):
            value = known.arguments.get(each.name)
            fits = (each.kind == "Tensor") == bool(Call("", {"": value}).operands)
            if value is not None and fits and isinstance(value, list) == each.is_list:
                arguments[each.name] = value
            elif not each.has_default:
                guess = None if each.optional else guesses.get(each.kind)
                arguments[each.name] = [guess, guess] if each.is_list and guess else guess
        yield Call(function, arguments).with_data(lambda _, o, d=dtype: o(dtype=d))


def backward_of(call: Call) -> set[str]:
    """The operators that only a backward pass calls."""
    seen = set()

    def watch(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        seen.add(str(function))
        return function(*args, **kwargs)

    with OperatorMode(watch):
        results_of(replace(call, backward="aten.none.default"))
    return {name for name in seen if "backward" in name}


def main() -> None:
    warnings.simplefilter("ignore")
    harvest, known = Harvest(), in_dialect()
    for entry in databases.test_database("op_db"):
        harvest.entry(entry)
    found = {f: harvest.seeds_of(f, MOST_SEEDS if f in known else 2) for f in sorted(harvest.calls)}
    for call in map(Call.parse, WRITTEN.strip().splitlines()):
        found[call.function] = [call]

    def stem(function: str) -> str:
        return function.split(".")[1].strip("_").removesuffix("_copy").removesuffix("_with_indices")

    for function in sorted(known):
        if found.get(function) or LEFT_OUT.search(function) or "backward" in function:
            continue
        with contextlib.suppress(AttributeError):
            returns = schemas.overload(function)._schema.returns
            if function.startswith("aten.") and "Tensor" in str([r.type for r in returns]):
                related = [c for f in found if stem(f) == stem(function) for c in found[f]]
                found[function] = chosen(list(from_schema(function, related)), 2)

    backward = defaultdict(list)
    for function, calls in found.items():
        direct = not schemas.is_composite(schemas.overload(function))
        for call in calls if direct and not is_in_place(function) else ():
            for name in backward_of(call):
                backward[name].append(replace(call, backward=name))
    for name, calls in backward.items():
        own = [c for c in calls if stem(c.function) in name]
        own = [c for c in own if "_legit" not in c.function] or own
        found[name] = chosen(own or calls, MOST_SEEDS if name in known else 1)

    lines = [f"{'?' * (f not in known)}{call}\n" for f in sorted(found) for call in found[f]]
    seeds.FILE.write_text(HEADER.format(torch.__version__) + "".join(lines), encoding="utf-8")
    print(f"{len(lines)} seeds of {sum(map(bool, found.values()))} overloads; there is none of:")
    print(*(function for function, calls in sorted(found.items()) if not calls))


if __name__ == "__main__":
    main()
