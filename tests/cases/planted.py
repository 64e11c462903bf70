"""Faults to plant in a backend that works. None of them knows which case it is running."""

import torch
from torch.overrides import TorchFunctionMode

from e2e import compile_stateless
from e2e_backends.torch_export import interpret

aten = torch.ops.aten
FAULTS = {}


class Planted(TorchFunctionMode):
    """`torch-export`, with a place to go wrong in each operator, and around each call."""

    def __init_subclass__(cls):
        FAULTS[cls.__name__] = cls

    def compile(self, program):
        self.compiled = compile_stateless(program, interpret)
        self.values, self.first = self.compiled.values, dict(self.compiled.values)
        self.count, self.earlier = 0, {}
        return self

    def call(self, entry, args):
        self.entry, self.before, self.count = entry, dict(self.values), self.count + 1
        return self.around(list(args))

    def state(self):
        return self.values

    def plain(self, args):
        with self:
            return self.compiled.call(self.entry, [arg.clone() for arg in args])

    def around(self, args):
        results, after = self.plain(args)
        self.values.update({name: self.kept(name, value) for name, value in self.values.items()})
        return [self.result(result) for result in results], after

    def kept(self, name, value):
        return value

    def result(self, value):
        return value

    def operator(self, op, args):
        """What to call in place of an operator."""
        return op, args

    def __torch_function__(self, func, types, args=(), kwargs=None):
        func, args = self.operator(func, list(args))
        return func(*args, **kwargs or {})


class StateWriteDropped(Planted):
    def kept(self, name, value):
        return self.before[name]


class StateResetBetweenCalls(Planted):
    def around(self, args):
        self.values.update(self.first)
        return self.plain(args)


class StateWrittenOnlyOnce(Planted):
    def kept(self, name, value):
        return value if self.count == 1 else self.before[name]


class StateStopsAtThirdCall(Planted):
    def kept(self, name, value):
        return value if self.count < 3 else self.before[name]


class CounterNotAdvanced(Planted):
    def kept(self, name, value):
        return value if value.is_floating_point() else self.before[name]


class EqualBuffersMerged(Planted):
    def kept(self, name, value):
        equal = (n for n, v in self.first.items() if v.equal(self.first[name]))
        return self.values[next(equal)]


class OptimizerStepSkipped(Planted):
    def kept(self, name, value):
        return self.before[name] if name.startswith("model.") else value


class TinyUpdateLost(Planted):
    def kept(self, name, value):
        close = value.shape == self.before[name].shape and value.allclose(self.before[name], 1e-3)
        return self.before[name] if close else value


class OptimizerStateStale(Planted):
    def kept(self, name, value):
        return self.before[name] if name.startswith("optimizer.") else value


class ArgumentWriteDropped(Planted):
    def around(self, args):
        return self.plain(args)[0], args


class ReadOnlyArgumentOverwritten(Planted):
    def around(self, args):
        results, after = self.plain(args)
        return results, [a * 0 if a.equal(b) else a for a, b in zip(after, args, strict=True)]


class CallRunTwice(Planted):
    def around(self, args):
        return self.plain(self.plain(args)[1])


class ResultBufferReused(Planted):
    def around(self, args):
        results, after = self.plain(args)
        keys = [(place, r.shape, r.dtype) for place, r in enumerate(results)]
        pairs = zip(keys, results, strict=True)
        return [self.earlier.setdefault(k, r.clone()).copy_(r) for k, r in pairs], after


class FirstResultRemembered(Planted):
    def around(self, args):
        results, after = self.plain(args)
        return self.earlier.setdefault(self.entry, results), after


class ResultsReversed(Planted):
    def around(self, args):
        results, after = self.plain(args)
        return results[::-1], after


class DynamicSizeFrozen(Planted):
    def around(self, args):
        pairs = zip(args, self.entry.examples, strict=True)
        return self.plain([a[tuple(map(slice, example.shape))] for a, example in pairs])


class SameMaskEachCall(Planted):
    def around(self, args):
        torch.manual_seed(7)
        return self.plain(args)


class NanTurnedToZero(Planted):
    def result(self, value):
        return value.where(~value.isnan(), 0) if value.is_floating_point() else value


class InfinityClamped(Planted):
    def result(self, value):
        return value.nan_to_num(torch.nan) if value.is_floating_point() else value


class WrongDtype(Planted):
    def result(self, value):
        return value.double() if value.dtype is torch.float32 else value


class ScalarGivenRankOne(Planted):
    def result(self, value):
        return torch.atleast_1d(value)


class Float64Demoted(Planted):
    def result(self, value):
        return value.float().double() if value.dtype is torch.float64 else value


class Int64Narrowed(Planted):
    def result(self, value):
        return value.int().long() if value.dtype is torch.int64 else value


class SliceOffByOne(Planted):
    def operator(self, op, args):
        if op is aten.slice_scatter.default and len(args) > 4 and args[3] > 0:
            args[3:5] = args[3] - 1, min(args[4], args[0].shape[args[2]]) - 1
        return op, args


class AccumulateIgnored(Planted):
    def operator(self, op, args):
        return op, args[:3] if op is aten.index_put.default else args


class FactorOffByHalfAPercent(Planted):
    def operator(self, op, args):
        if op is aten.mul.Tensor and isinstance(args[1], float):
            args[1] *= 1.005
        return op, args


class TinyAddendLost(Planted):
    def operator(self, op, args):
        if op is aten.add.Tensor and isinstance(args[1], float) and abs(args[1]) < 1e-7:
            args[1] = 0.0
        return op, args


class UnsignedReadAsSigned(Planted):
    def operator(self, op, args):
        if op is aten.div.Tensor and args[0].dtype is torch.uint8:
            args[0] = args[0].to(torch.int8)
        return op, args


class AbsoluteValueClamped(Planted):
    def operator(self, op, args):
        return (aten.relu.default if op is aten.abs.default else op), args


EVAL = aten._native_batch_norm_legit_no_training.default
TRAIN = aten._native_batch_norm_legit_functional.default


class EpsIgnored(Planted):
    def operator(self, op, args):
        return op, [*args[:-1], 1e-30] if op in (EVAL, TRAIN) else args


class BatchStatisticsInEval(Planted):
    def operator(self, op, args):
        if op is EVAL:
            dims = [0, *range(2, args[0].dim())]
            args[3:5] = args[0].mean(dims), args[0].var(dims, correction=0)
        return op, args


class BiasedRunningVariance(Planted):
    def operator(self, op, args):
        def biased(x, weight, bias, mean, variance, training, momentum, eps):
            batch = x.var([0, *range(2, x.dim())], correction=0)
            return *op(*args)[:4], variance.lerp(batch, momentum)

        return (biased if op is TRAIN else op), args


class MomentumReversed(Planted):
    def operator(self, op, args):
        return op, [*args[:-2], 1 - args[-2], args[-1]] if op is TRAIN else args
