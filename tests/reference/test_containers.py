"""Tensors in the containers and objects that calls take and give."""

import collections
import dataclasses
import types

import numpy as np
import pytest
import torch

from e2e import function_case
from tests.in_process import Altered, outer_sum


@dataclasses.dataclass
class Cache:
    k: torch.Tensor


@dataclasses.dataclass(slots=True)
class Slotted:
    k: torch.Tensor
    steps: int = 0


@dataclasses.dataclass(frozen=True)
class Layers:
    caches: list


class History:
    def __init__(self, first):
        self.keys = [first]
        self.me = self


class Output(collections.OrderedDict):
    """Keeps each item as an attribute too, as the outputs of Hugging Face's models do."""

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        setattr(self, key, value)


Pair = collections.namedtuple("Pair", "first rest")


def set_key(holder, value):
    holder["k"] = value


def set_field(holder, value):
    holder.k = value


@pytest.mark.parametrize(
    ("make", "store", "name"),
    [
        (lambda t: {"k": t}, set_key, "['k']"),
        (lambda t: {}, set_key, "['k']"),
        (lambda t: collections.defaultdict(list), lambda h, v: h[3].append(v), "[3][0]"),
        (lambda t: [], list.append, "[0]"),
        (lambda t: [t], lambda h, v: h.insert(0, v), "[0]"),
        (lambda t: collections.deque([t], 1), collections.deque.append, "[0]"),
        (Cache, set_field, ".k"),
        (lambda t: Cache(None), set_field, ".k"),
        (Slotted, set_field, ".k"),
        (Cache, lambda h, v: h.k.copy_(v), ".k"),
        (lambda t: types.SimpleNamespace(), set_field, ".k"),
        (lambda t: Layers([Cache(t)]), lambda h, v: set_field(h.caches[0], v), ".caches[0].k"),
        (History, lambda h, v: h.me.keys.append(v), ".keys[1]"),
        (lambda t: Pair(t, []), lambda h, v: h.rest.append(Cache(v)), ".rest[0].k"),
        (lambda t: Output(k=t), set_key, "['k']"),
        (lambda t: [], lambda h, v: h.append(v[0, 1].item()), "[0]"),
    ],
)
def test_what_a_call_stores_in_an_argument_is_compared(seen, make, store, name):
    @function_case(lambda tu: (tu.rand(4, 4), make(tu.rand(4, 4))))
    def Stores(x, holder):
        store(holder, outer_sum(x))
        return x + 1

    assert seen() == f"input holder{name}"


@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (Cache, ".k"),
        (Slotted, ".k"),
        (History, ".keys[0]"),
        (lambda t: Layers([None, "text", {"a": Cache(t)}]), ".caches[2]['a'].k"),
        (lambda t: Output(k=t), "['k']"),
    ],
)
def test_a_result_may_be_any_object(seen, wrap, name):
    @function_case(lambda tu: tu.rand(4, 4))
    def Returns(x):
        return wrap(outer_sum(x))

    assert seen() == f"output result{name}"


def test_objects_of_one_layout_share_an_entry(run):
    @function_case(*[lambda tu: Cache(tu.rand(3))] * 2, lambda tu: Cache(tu.rand(4)))
    def Reads(cache):
        return cache.k * 2

    result = run()
    assert (result.outcome, result.calls, result.entries) == ("pass", 3, 2)


def test_an_object_that_goes_from_call_to_call_is_given_as_each_found_it(seen):
    history, counted = History(torch.ones(1, 4)), Slotted(torch.ones(4))

    @function_case(*[lambda tu: (tu.rand(4, 4), history, counted)] * 3)
    def Grows(x, history, counted):
        history.keys[0] = torch.cat([history.keys[0], outer_sum(x)])
        counted.steps += 1
        return counted.k * counted.steps

    assert seen() == "input history.keys[0]"


def test_a_tensor_that_another_replaced_must_not_be_written(run):
    class Scribbles(Altered):
        def call(self, entry, args):
            results, after = super().call(entry, args)
            return results, [tensor + 1 for tensor in after]

    @function_case(lambda tu: Cache(tu.rand(3)))
    def Replaces(cache):
        cache.k = cache.k * 2

    assert run(Scribbles()).signature == "input cache.k as passed"


def test_a_size_in_a_result_is_computed(run):
    @function_case(lambda tu: tu.rand(3, 2), lambda tu: tu.rand(5, 2), dynamic=[0])
    def Size(x):
        return x.shape

    assert run().outcome == "pass"
    assert run(Altered(lambda sizes: [sizes[0] * 0 + 3, sizes[1]])).signature == "output result[0]"


def test_a_numpy_argument_is_a_constant_unless_a_call_changes_it(run, refusal):
    @function_case(*[lambda tu, n=n: (tu.rand(3), np.full(3, n, np.float32)) for n in (1, 2)])
    def Reads(x, scale):
        return x * torch.from_numpy(scale)

    assert (run().outcome, run().entries) == ("pass", 2)

    @function_case(lambda tu: (tu.rand(3), np.zeros(3)))
    def Writes(x, counts):
        counts[0] += 1
        return x + 1

    assert "changes the NumPy value `counts`" in refusal()


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: x.numpy(), "cannot compare result, which is a ndarray; return tensors"),
        (lambda x: (row * 2 for row in x), "which is a generator"),
        (lambda x: (lambda y: lambda: y)(x * 2), "leaves a tensor in `result"),
        (lambda x: [outer_sum(x), None][1], "no call returns or writes anything"),
    ],
)
def test_a_result_that_cannot_be_compared_is_refused(refusal, function, said):
    function.__name__ = "Odd"
    function_case(lambda tu: tu.rand(4, 4))(function)
    assert said in refusal()


def test_a_table_that_loads_its_items_lazily_is_not_made_to(run):
    class Lazy(collections.OrderedDict):
        def __getitem__(self, key):
            return 2.0

        def items(self):
            raise ImportError("one of the items needs a package that is missing")

        values = __iter__ = items

    scales = Lazy()

    @function_case(lambda tu: tu.rand(3))
    def Scaled(x):
        return x * scales["double"]

    result = run(Altered())
    assert (result.outcome, result.message) == ("pass", "")
