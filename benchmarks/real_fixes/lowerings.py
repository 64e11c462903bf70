"""Backends with an old lowering: that of the IREE which is first on the import path, or a plant."""

import re
from dataclasses import replace

from e2e import IR, Pipeline
from e2e_backends import fronts, runtimes

DECOMPOSED = Pipeline(fronts.Fx("torch"), runtimes.Iree())
UNDECOMPOSED = Pipeline(fronts.Fx("torch", decompositions="none"), runtimes.Iree())
OLD_IMPORTER = Pipeline(fronts.IreeFx(), runtimes.Iree())

_SUM = re.compile(r'^( *)%(\d+) = "arith\.addf"(.*\(f32, f32\) -> f32)$', re.MULTILINE)


class NarrowSums(runtimes.RefBackend):
    """Rounds each partial sum to the program's half dtype, as an accumulator of that dtype does."""

    def compile(self, given: IR) -> object:
        text = given.content.decode()
        half = "bf16" if "bf16" in text else "f16"
        narrowed = _SUM.sub(
            rf'\1%wide\2 = "arith.addf"\3\n'
            rf'\1%narrow\2 = "arith.truncf"(%wide\2) : (f32) -> {half}\n'
            rf'\1%\2 = "arith.extf"(%narrow\2) : ({half}) -> f32',
            text,
        )
        return super().compile(replace(given, content=narrowed.encode(), module=None))


NARROW_SUMS = Pipeline(fronts.Fx("linalg"), NarrowSums())
