"""`linalg-iree`, `tosa-iree`, `stablehlo-iree`: each output dialect of torch-mlir, run by IREE."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from iree.compiler.api import Output, Session, Source

from e2e import Program

from .iree_runtime import GENERIC_CPU, KEEP_F64, LoadedModule
from .torch_mlir_front import Runner, TorchMlirBackend


class _OnIree(TorchMlirBackend):
    input_type: ClassVar[str]
    generic_form: ClassVar[bool] = False
    packages: ClassVar[Mapping[str, str]] = {
        **TorchMlirBackend.packages,
        "iree-base-compiler": "iree.compiler",
        "iree-base-runtime": "iree.runtime",
    }

    def __init__(self, flags: Sequence[str] = ()) -> None:
        target = ["--iree-hal-target-backends=llvm-cpu", f"--iree-input-type={self.input_type}"]
        self.flags = [*target, GENERIC_CPU, KEEP_F64, *flags]
        Session().set_flags(*self.flags)  # Refuses an unknown flag now.

    def build(self, module: Any) -> bytes:
        # The two are built on different commits of MLIR, so the module crosses as text.
        text = module.operation.get_asm(print_generic_op_form=self.generic_form)
        session = Session()
        session.set_flags(*self.flags)
        invocation = session.invocation()
        invocation.enable_console_diagnostics()
        source = Source.wrap_buffer(session, text.encode())
        if not (invocation.parse_source(source) and invocation.execute()):
            raise RuntimeError("Compilation failed: See diagnostics")
        output = Output.open_membuffer()
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())

    def load(self, program: Program, name: str, artifact: bytes) -> Runner:
        program.enter("run")
        module = LoadedModule(artifact)

        def run(arrays: list[Any]) -> list[Any]:
            results, after = module.call(name, arrays)
            for array, left in zip(arrays, after, strict=True):
                array[...] = left
            return results

        return run


class LinalgIree(_OnIree):
    # The two disagree on the syntax of `tm_tensor.scatter`.
    dialect, input_type, generic_form = "linalg-on-tensors", "tm_tensor", True


class TosaIree(_OnIree):
    # The two disagree on TOSA's own syntax.
    dialect, input_type, generic_form = "tosa", "tosa", True


class StablehloIree(_OnIree):
    dialect, input_type = "stablehlo", "stablehlo"
