"""Which programs to compile together, and how to get past the one that stops a pack."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from e2e.errors import HarnessError
from e2e.isolation.listing import CaseInfo, Packed
from e2e.isolation.supervisor import Supervisor
from e2e.results.records import Result

Calls = Sequence[CaseInfo]
"""Those of one program."""

_MOST_PROGRAMS, _PARTS = 32, 4


def run_packed(
    supervisor: Supervisor, backend: str, calls: Sequence[CaseInfo], refused: Collection[str]
) -> Iterator[Result]:
    """The results of those that packing can judge. `refused` programs are known not to compile."""
    programs: dict[str, list[CaseInfo]] = {}
    for info in calls:
        programs.setdefault(info.program, []).append(info)
    kinds: dict[str, list[Calls]] = {}
    for program, own in programs.items():
        kinds.setdefault(program if program in refused else own[0].pack, []).append(own)
    waiting = [p for k in kinds.values() for p in _split(k, math.ceil(len(k) / _MOST_PROGRAMS))]

    def attempt(pack: Sequence[Calls]) -> Packed:
        try:
            ended = supervisor.run_pack(pack, backend)
        except HarnessError:
            return Packed()  # Run alone, the call that has it will report it.
        return replace(ended, results=[replace(r, packed=str(r.cause)) for r in ended.results])

    while waiting:
        ended = attempt(pack := waiting.pop())
        yield from ended.results
        if ended.failure is None or len(pack) == 1:
            continue
        if ended.suspect is None:
            waiting += _split(pack, _PARTS)
            continue
        # Its neighbours are the most like it, and a refusal is quick.
        end, operator, guilty = ended.suspect, pack[ended.suspect][0].operator, False
        while end < len(pack) and pack[end][0].operator == operator:
            alone, end = attempt([pack[end]]), end + 1
            yield from alone.results
            if alone.failure is None:
                break
            guilty = True
        # A diagnostic about the whole function names its first operator, which may be innocent.
        waiting += _split([*pack[: ended.suspect], *pack[end:]], 1 if guilty else _PARTS)


def _split(programs: Sequence[Calls], parts: int) -> list[Sequence[Calls]]:
    size = math.ceil(len(programs) / parts) or 1
    return [programs[start : start + size] for start in range(0, len(programs), size)]
