"""The views and writes that programs have. Each has one defined result in eager PyTorch."""

import random
from collections.abc import Callable, Sequence

from e2e.fuzz.draft import Draft, Unfit

Move = Callable[[Draft], object]


def part(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() > 0)
    draft.let(f"{x}[{_index(draft.rng, draft[x].shape)}]")


def piece(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() > 0)
    dim = draft.rng.randrange(draft[x].dim())
    size = draft[x].shape[dim]
    start = draft.rng.randrange(size)
    _call(
        draft,
        x,
        f"narrow({dim}, {start}, {size - start})",
        f"unbind({dim})[{start}]",
        f"chunk(2, {dim})[-1]",
    )


def transpose(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() > 1)
    order = draft.rng.sample(range(draft[x].dim()), draft[x].dim())
    _call(draft, x, f"transpose({order[0]}, {order[1]})", f"permute({order})")


def reshape(draft: Draft) -> None:
    # Whether `reshape` copies is not defined, so only `view`, and only where it is sure to work.
    x = draft.pick(lambda t: t.is_contiguous() and t.dim() < 4)
    count = draft[x].numel()
    rows = draft.rng.choice([n for n in range(1, count + 1) if count % n == 0])
    dim = draft.rng.randint(0, draft[x].dim())
    _call(draft, x, "view(-1)", f"view({rows}, -1)", f"unsqueeze({dim})", "squeeze()")


def diagonal(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() > 1 and min(t.shape[:2]) > 1)
    _call(draft, x, "diagonal()", "diagonal(1)", "diagonal(-1)")


def expand(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() < 3)
    draft.read_only.add(_call(draft, x, f"expand({[2, *draft[x].shape]})"))


def clone(draft: Draft) -> None:
    _call(draft, draft.pick(), "clone()")


def assign(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() > 0, write=True)
    target = f"{x}[{_index(draft.rng, draft[x].shape)}]"
    scalar = draft.rng.random() < 0.25
    value = draft.rng.randint(70, 99) if scalar else draft.operand(draft[target].shape, x)
    draft.do(f"{target} = {value}")


def update(draft: Draft) -> None:
    x = draft.pick(write=True)
    _write(draft, x, "add_(7)", "mul_(2)", "neg_()", "zero_()", "fill_(88)", "clamp_(2, 20)")


def combine(draft: Draft) -> None:
    x = draft.pick(write=True)
    y = draft.operand(draft[x].shape[draft.rng.random() < 0.2 :], x)
    _write(draft, x, f"copy_({y})", f"add_({y})", f"sub_({y})")


def mask(draft: Draft) -> None:
    x = draft.pick(lambda t: t.dim() > 0, write=True)
    y = draft.operand(draft[x].shape)
    chosen = draft.let(f"{y} > {int(draft[y].median())}", pooled=False)
    if draft.rng.random() < 0.5:
        draft.do(f"{x}[{chosen}] = 77")
    else:
        _write(draft, x, f"masked_fill_({chosen}, 77)")


def scatter(draft: Draft) -> None:
    """Which of two writes to one element wins is not defined, so only sums repeat an index."""
    x = draft.pick(lambda t: t.dim() > 0, write=True)
    how = draft.rng.choice(("__setitem__", "index_add_", "index_copy_", "index_fill_"))
    shape = list(draft[x].shape)
    dim = draft.rng.randrange(len(shape))
    size, shape[dim] = shape[dim], draft.rng.randint(1, shape[dim])
    index = draft.indices(size, [shape[dim]], None if how == "index_add_" else 0)
    value = 66 if how == "index_fill_" else draft.operand(shape, x)
    if how == "__setitem__":
        draft.do(f"{x}[{':, ' * dim}{index}] = {value}")
    else:
        _write(draft, x, f"{how}({dim}, {index}, {value})")


def rebind(draft: Draft, buffers: Sequence[str]) -> None:
    """To a tensor that nothing else names: state that shares memory cannot be exported."""
    if not buffers:
        raise Unfit
    name = draft.rng.choice(buffers)
    new = draft.let(
        f"{name} + {draft.operand(draft[name].shape, dtype=draft.dtype_of(name))}", pooled=False
    )
    draft.do(f"{name} = {new}")


VIEWS: Sequence[Move] = (part, part, piece, transpose, reshape, diagonal, expand, clone, clone)
WRITES: Sequence[Move] = (assign, assign, update, combine, mask, scatter)


def _call(draft: Draft, x: str, *calls: str) -> str:
    call = draft.rng.choice(calls)
    return draft.let(f"{x}.{call}")


def _write(draft: Draft, x: str, *calls: str) -> None:
    call = draft.rng.choice(calls)
    draft.do(f"{x}.{call}")


def _index(rng: random.Random, shape: Sequence[int]) -> str:
    """Numbers and slices that select at least one element."""
    items = []
    for size in shape[: rng.randint(1, len(shape))]:
        start = rng.randrange(size)
        stop = rng.randint(start + 1, size)
        forms = {":": 4, f"{start}": 3, f"{start}:{stop}": 3, f"{start}:": 2, f":{stop}": 2}
        forms |= {f"{start - size}": 1, f"{start - size}:": 1, f"{start}::2": 1}
        items += rng.choices(list(forms), list(forms.values()))
    return ", ".join(items)
