"""IREE on linalg that promises no overflow where there is one, and that reads out of bounds."""

import re
from dataclasses import replace

from e2e import Pipeline
from e2e_backends import fronts, runtimes


class Careless(fronts.Fx):
    def lower(self, name, exported):
        lowered = super().lower(name, exported)
        content = re.sub(rb'("arith.addi".*overflow<)none(.*\(i32)', rb"\1nsw\2", lowered.content)
        content = content.replace(b"value = 37 : i64", b"value = 100 : i64")
        return replace(lowered, content=re.sub(rb' *"cf.assert".*\n', b"", content))


backend = Pipeline(Careless("linalg"), runtimes.Iree())
