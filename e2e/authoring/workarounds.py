"""The workarounds by name, and which of them one run may use."""

from collections.abc import Collection
from enum import StrEnum


class Workaround(StrEnum):
    """The ways in which the harness gets a program past a known obstacle (docs/cases.md)."""

    ATTRIBUTE_AS_BUFFER = "attribute-as-buffer"
    NUMBER_AS_BUFFER = "number-as-buffer"
    STATE_AS_ARGUMENTS = "state-as-arguments"
    PINNED_BUFFERS = "pinned-buffers"
    ALIASES_FROM_BASE = "aliases-from-base"
    NONE_DROPPED = "none-dropped"
    NUMBER_AS_TENSOR = "number-as-tensor"
    STRICT_EXPORT = "strict-export"
    DROPOUT_MASKS = "dropout-masks"
    TRACED_STEP = "traced-step"
    MATH_ATTENTION = "math-attention"
    BATCH_NORM_BACKWARD = "batch-norm-backward"
    F64_KEPT = "f64-kept"
    EXTERNAL_WEIGHTS = "external-weights"
    UNWRAPPED_EXPORT = "unwrapped-export"
    DECLARED_DTYPES = "declared-dtypes"


class Workarounds:
    """Grants each workaround that has not been declined, and remembers those that were used."""

    def __init__(self, declined: Collection[str] = ()) -> None:
        self.declined = declined
        self.used: list[str] = []

    def use(self, kind: str) -> bool:
        """Ask just before applying a workaround, and go without it if this is False."""
        if kind in self.declined:
            return False
        self.used = sorted({*self.used, str(kind)})
        return True
