"""Running eager as a compiler might round, which shows how far each element may rightly move.

Each operator is also run in float64. Where that gives eager's very result, as a copy or a sum of
small integers does, any compiler must too. Elsewhere the result is moved by a few last places.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.judge.closeness import in_double
from e2e.judge.exact import CASTS, MOVES, can_repeat, epsilon, evaluate, finite, is_float
from e2e.reference.provenance import HALVES
from e2e.torch_internals import eager
from e2e.torch_internals.operators import Operator, OperatorMode, tensors_in

_SUMS = frozenset({"add", "sub", "rsub", "addcmul", "addcdiv", "lerp"})
_BASIC = _SUMS | {"mul", "div", "sqrt", "reciprocal"}
"""Hardware rounds these correctly, though it may fuse two of them."""
_RELATIVE = _BASIC | {"erfc", "exp", "exp2", "pow", "rsqrt", "sigmoid"}
"""No usual formula for these subtracts, so small results are as precise as large ones."""
_LOGS_OF_SUMS = {
    *("_log_softmax", "logaddexp", "logaddexp2", "logcumsumexp", "logsumexp"),
    *("binary_cross_entropy", "binary_cross_entropy_with_logits", "soft_margin_loss"),
}
"""A small result is the logarithm of a number near 1, and has that number's error."""
_REMAINDERS = frozenset({"fmod", "remainder"})
"""Eager's are exact, but the usual formula subtracts a product, rounded to f32 at least."""
_INTERPOLATIONS = {f"upsample_{n}" for n in ("linear1d", "bilinear2d", "trilinear3d", "bicubic2d")}
"""A weight is the fraction of a coordinate, and has the error of that whole number in f32."""
_PRODUCTS = frozenset({"mm", "bmm", "addmm", "baddbmm", "mv", "addmv"})
_LONG_SUMS = _PRODUCTS | {"convolution", "convolution_backward", "native_batch_norm", "sum", "mean"}
_FORMULAS = frozenset({"onnx_near_one", "onnx_transform"})
"""Nodes of ONNX that round inside, however exact their result is."""
_LAST_PLACES = 8


class Rounding(OperatorMode):
    """One of many ways to round. Each odd number is the opposite of the one before."""

    def __init__(self, number: int, follows: bool = False) -> None:
        """If it `follows` compiled code, that may have gone on with more digits than it showed."""
        super().__init__()
        self._follows = follows
        self._shown: set[Hashable] = set()
        """The memory in half precision that compiled code's values have been copied to."""
        self._salt, self._sign = number // 2 << 32, (-1) ** number
        self._to_zero = number % 4 == 2
        self._casts: dict[int, tuple[Tensor, int, Tensor]] = {}
        self._rounded: set[Hashable] = set()
        """The memory in which values have been moved."""

    def run(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if operator.is_view or operator.name in MOVES or not can_repeat(operator, args, kwargs):
            return operator.function(*args, **kwargs)
        if operator.name in CASTS:
            return self._cast(operator, list(args), kwargs)
        if operator.name in ("eq", "ne") and not operator.targets(args, kwargs):
            return self._equality(operator, args, kwargs)

        inputs = list(tensors_in([*args, *kwargs.values()]))
        written = operator.targets(args, kwargs)
        before = {id(tensor): tensor.clone() for tensor in written}
        result = operator.function(*args, **kwargs)
        outputs = [*tensors_in(result), *written]
        floats = {id(output): n for n, output in enumerate(outputs) if is_float(output)}
        if not floats:
            return result

        def again(change: Callable[[Tensor], Tensor], wide: bool) -> list[Tensor]:
            def given(tensor: Tensor) -> Tensor:
                return change(before[id(tensor)].clone() if id(tensor) in before else tensor)

            return evaluate(operator, args, kwargs, given, wide)

        # Sums are exact on whole numbers, and otherwise too seldom to be worth a slow run.
        fractions = operator.name in _LONG_SUMS and _has_fractions(outputs[min(floats.values())])
        fractions |= operator.name in _FORMULAS
        shown = operator.is_pointwise and not self._shown.isdisjoint(map(eager.memory_of, inputs))
        exact = [] if fractions else again(self._unrounded if shown else _widened, wide=True)
        inexact = {n: _inexact(outputs[n], exact[n] if exact else None) for n in floats.values()}
        if operator.name in _REMAINDERS and outputs[0].element_size() > 2:
            inexact = {n: outputs[n].frac() != 0 for n in inexact}
        operands = [before.get(id(t), t) for t in inputs]
        # A `_foreach_` operator takes lists, and each result has its own place in them.
        count = len(args[0]) if operator.is_pointwise and isinstance(args[0], list | tuple) else 1
        own = {n: operands[n % count :: count] for n in inexact}
        if operator.name == "addcdiv":  # Three times a sixth is exact, but a sixth is not.
            for n, (_, above, below, *_) in own.items():
                rounded = _inexact(above / below, in_double(above) / in_double(below))
                inexact[n] = inexact[n] | rounded
        if outputs[0].dtype is torch.float64 and _rounds_a_product(operator, args, kwargs):
            inexact = dict.fromkeys(inexact, finite(outputs[0]))
        if not any(mask.any() for mask in inexact.values()):
            return result

        dtype = max((outputs[n].dtype for n in inexact), key=epsilon)
        step = _step(operator, inputs, outputs[0], dtype)
        rounds_once = operator.name in ("add", "sub") and "alpha" not in kwargs
        plain = rounds_once and dtype in HALVES
        least = {n: 0 if plain else _least_size(operator, own[n], args) for n in own}
        # An approximation need not have its function's symmetries: cos(x) and cos(-x) may part.
        apart = operands if operator.is_pointwise and operator.name not in _BASIC else []
        if operator.name.startswith("_fft_"):
            # Its sines are rounded too, so a part that is zero by symmetry need not come out so.
            least = dict.fromkeys(least, outputs[0].abs().amax(args[1], keepdim=True))
        elif operator.name == "onnx_transform":
            least = dict.fromkeys(least, outputs[0].abs().max())
        moved = exact or outputs
        if not operator.is_pointwise:
            # The errors of a sum go by the size of its terms, however small the sum is. A product
            # moves with either factor, so the larger can stay.
            still = max(inputs, key=torch.numel) if _has_factors(operator, inputs) else None
            self._salt += 1
            shaken = again(lambda t: t if t is still else self._shaken(t, step), wide=False)
            moved = shaken if shaken and inputs else moved
        for n, mask in inexact.items():
            if moved[n].shape == outputs[n].shape:
                size = (moved[n].abs() + least[n]) * (step if operator.is_pointwise else step / 2)
                where = mask if operator.is_pointwise else mask.any()
                self._replace(outputs[n], moved[n], size, where, apart)
        return result

    def _cast(self, operator: Operator, args: list[Any], kwargs: Mapping[str, Any]) -> Any:
        """A compiler may compute in a wider dtype, but must do a cast there and back."""
        position = CASTS[operator.name]
        source = args[position]
        if isinstance(source, Tensor) and (cast := self._casts.get(id(source))):
            args[position] = cast[2] if cast[1] == eager.write_count(source) else source
        result = operator.function(*args, **kwargs)
        if is_float(source) and is_float(result) and epsilon(result.dtype) > epsilon(source.dtype):
            self._casts[id(result)] = result, eager.write_count(result), result.clone()
            if self._follows and operator.name == "copy":
                self._shown.add(eager.memory_of(result))
            values = in_double(source).expand(result.shape)
            size = values.abs() * epsilon(result.dtype) / (2 if result.dtype in HALVES else 1)
            self._replace(result, values, size, in_double(result) != values)
        return result

    def _equality(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Values that rounding has parted may as well meet, which no random move brings about."""
        result = operator.function(*args, **kwargs)
        floats = [each for each in args if is_float(each)]
        if self._sign < 0 or self._rounded.isdisjoint(map(eager.memory_of, floats)):
            return result
        dtype = max((each.dtype for each in floats), key=epsilon)
        one, other = (in_double(torch.as_tensor(each)) for each in args)
        step = epsilon(dtype) * (1 if dtype in HALVES else _LAST_PLACES)
        near = (one - other).abs() < step * one.abs()
        return result.masked_fill_(near, operator.name == "eq")

    def _replace(
        self,
        output: Tensor,
        values: Tensor,
        size: Tensor,
        mask: Tensor,
        operands: Sequence[Tensor] = (),
    ) -> None:
        self._salt += 1
        if 0 in output.stride() or output.is_complex() != values.is_complex():
            return
        self._rounded.add(eager.memory_of(output))
        new = self._moved(values, size, operands).to(output.dtype)
        if self._to_zero:  # Noise may as well be exactly 0, where no random move would end.
            new = new.masked_fill((new - output).abs() >= output.abs(), 0)
        output.copy_(new.where(mask & finite(new) & finite(output), output))

    def _unrounded(self, tensor: Tensor) -> Tensor:
        """In float64, with digits that it may have had before it was rounded."""
        wide = _widened(tensor)
        return self._shaken(wide, epsilon(tensor.dtype) / 2) if tensor.dtype in HALVES else wide

    def _shaken(self, tensor: Tensor, step: float) -> Tensor:
        return self._moved(tensor, step * tensor.abs()) if is_float(tensor) else tensor

    def _moved(self, values: Tensor, size: Tensor, operands: Sequence[Tensor] = ()) -> Tensor:
        """By up to `size`. Equal values of equal operands move alike, as under real rounding."""
        if values.is_complex():
            parts = values.resolve_conj()
            return torch.complex(self._moved(parts.real, size), self._moved(parts.imag, size))
        bits = values.float().view(torch.int32) ^ hash((self._salt,)) % 2**31
        for operand in operands:
            if operand.shape == values.shape and not operand.is_complex():
                bits = bits.mul_(0x01000193).add_((operand.float() + 0).view(torch.int32))
        bits = bits.mul_(0x2C1B3C6D).bitwise_xor_(bits >> 15).mul_(0x297A2D39)
        shift = bits.to(torch.promote_types(size.dtype, torch.float32)).mul_(self._sign / 2**31)
        return shift.mul_(size).nan_to_num_(0, 0, 0).add_(values).to(values.dtype)


def _is_real(value: Any) -> bool:
    return type(value) is float or (is_float(value) and not value.is_complex())


def _has_factors(operator: Operator, inputs: Sequence[Tensor]) -> bool:
    return operator.name in _PRODUCTS | {"convolution"} and len(inputs) > 1


def _has_fractions(values: Tensor) -> bool:
    return bool(values.real.frac().any())


def _inexact(output: Tensor, exact: Tensor | None) -> Tensor:
    if exact is None or exact.shape != output.shape:
        return torch.tensor(True)
    if output.dtype.to_real() is torch.float64:  # Nothing is wider; exact results tend to be short.
        exact = output.to(torch.complex64 if output.is_complex() else torch.float32)
    return (output != exact) & finite(output)


def _rounds_a_product(operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether it adds a product of long f64 numbers. If that cancels, the result looks exact."""
    if operator.name not in _SUMS or not (len(args) > 2 or kwargs):
        return False
    floats = [each for each in [*args, *kwargs.values()] if _is_real(each)]
    numbers = (torch.as_tensor(each, dtype=torch.float64) for each in floats)
    return any(_inexact(each, each).any() for each in numbers)


def _step(
    operator: Operator, inputs: Sequence[Tensor], output: Tensor, dtype: torch.dtype
) -> float:
    """How far, relative to their size, the operator's values are moved."""
    if dtype in HALVES:  # Sums in these are accumulated in f32, so their length does not matter.
        return epsilon(dtype) / 2
    if operator.is_pointwise:
        return epsilon(dtype) * (1 if operator.name in _BASIC else _LAST_PLACES)
    # Adding n terms in sequence loses about the root of n last places.
    root = math.sqrt(_terms(operator, inputs, output))
    return min(epsilon(dtype) * max(_LAST_PLACES, root), 1e-4)


def _terms(operator: Operator, inputs: Sequence[Tensor], output: Tensor) -> float:
    if operator.name in _PRODUCTS:
        return inputs[-2].shape[-1]
    if operator.name == "convolution":
        return math.prod(inputs[1].shape[1:])
    reduced = max((t.numel() for t in inputs), default=0) / max(output.numel(), 1)
    return reduced if reduced > 1 else max((n for t in inputs for n in t.shape), default=1)


def _least_size(operator: Operator, inputs: Sequence[Tensor], args: Sequence[Any]) -> Any:
    """What a small result's error goes by, if usual formulas get it as a difference."""
    if operator.name in ("linspace", "arange"):
        return max(abs(bound) for bound in args[:2])
    if operator.name in _INTERPOLATIONS and inputs[0].element_size() > 2:
        return inputs[0].nan_to_num(0, 0, 0).abs().max() * max(inputs[0].shape[2:]) / 4
    if operator.name in _LOGS_OF_SUMS | {"onnx_near_one"}:
        return 1
    if operator.name in _REMAINDERS | {"soft_margin_loss_backward"}:
        return in_double(inputs[0]).abs() if isinstance(args[0], Tensor) else abs(args[0])
    in_lists = operator.name not in _SUMS and bool(args) and isinstance(args[0], list | tuple)
    if not operator.is_pointwise or not inputs or in_lists:
        return 0
    if operator.name in _SUMS or operator.name.endswith("_backward"):
        return in_double(inputs[0]).abs()
    if len(inputs) > 1 or operator.name in _RELATIVE:
        return 0
    return in_double(inputs[0]).abs().clamp(max=1)


def _widened(tensor: Tensor) -> Tensor:
    return in_double(tensor) if is_float(tensor) else tensor
