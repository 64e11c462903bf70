"""`refbackend` with a fault in its importer and in four passes. Importing this plants them."""

from torch_mlir import compiler_utils, ir, passmanager
from torch_mlir.extras import fx_importer

from e2e import Pipeline
from e2e_backends import fronts, runtimes
from e2e_backends.diagnosis.passes import single_passes

MISTAKES = {
    "torch-reduce-op-variants": ("torch.aten.exp", "torch.aten.expm1"),
    "canonicalize": ("torch.aten.cos", "torch.aten.sin"),
    "torch-decompose-complex-ops": ("torch.aten.exp", "torch.aten.expm1"),
    "convert-torch-to-linalg": ("math.erf", "math.tanh"),
}
_Real, _emit = passmanager.PassManager, fx_importer._emit_operation


class PassManager:
    def __init__(self, real, context):
        self._real, self._context = real, context

    @classmethod
    def parse(cls, pipeline, context=None):
        return cls(_Real.parse(pipeline, context), context)

    def __str__(self):
        return str(self._real)

    def run(self, module):
        if "refback" in str(self):
            return self._real.run(module)
        for name, each in single_passes(str(self)):
            _Real.parse(each, module.context).run(module)
            if name in MISTAKES:
                _replace(module, *MISTAKES[name])


def _replace(module, old, new):
    found = []
    module.walk(lambda op: found.append(op) or ir.WalkResult.ADVANCE)
    for op in (op for op in found if op.name == old):
        with ir.InsertionPoint(op), op.location:
            made = ir.Operation.create(new, [op.result.type], list(op.operands))
        op.result.replace_all_uses_with(made.result)
        op.erase()


def _emit_wrongly(name, *arguments, **options):
    return _emit("torch.aten.log2" if name == "torch.aten.log" else name, *arguments, **options)


passmanager.PassManager = compiler_utils.PassManager = PassManager
fx_importer._emit_operation = _emit_wrongly
backend = Pipeline(fronts.Fx("linalg"), runtimes.RefBackend())
