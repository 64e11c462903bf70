"""Each tool's lines for `repro.py` and `run.py`, as its own users would write them."""

# A script has none of these, so a program that needed one is another program without it.
CHANGE_THE_PROGRAM = frozenset(
    {"state-as-arguments", "attribute-as-buffer", "batch-norm-backward", "external-weights"}
)

TURBINE = """
from iree.turbine import aot
mlir = aot.export(model, args=example, dynamic_shapes=dynamic, strict_export=False).mlir_module
"""

TURBINE_TO_FILE = """\
from iree.turbine import aot
{weights}with aot.extend_aot_decompositions(from_current={own}) as table:
{lines}    aot.export(model, args=args, strict_export=False).save_mlir("model.mlir")
"""
EXTERNAL_WEIGHTS = """\
aot.externalize_module_parameters(model)
aot.save_module_parameters("model.irpa", model)  # Run with --parameters=model=model.irpa.
"""
TORCH_MLIRS_TABLE = """\
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
table.update(get_decomposition_table())
"""
FX_TO_FILE = """\
from torch_mlir import fx
table = {{}}
{lines}options = {{"decomposition_table": table, "output_type": "{output_type}"}}
module = fx.export_and_import(model, *args, **options)
open("model.mlir", "w").write(module.operation.get_asm(print_generic_op_form=True))
"""

FX = """
from torch_mlir import fx
mlir = fx.export_and_import(model, *example, dynamic_shapes=dynamic, output_type="{output_type}")
"""
IN_GENERIC_FORM = "mlir = mlir.operation.get_asm(print_generic_op_form=True)"

ONNX = """
proto = torch.onnx.export(model, example, dynamic_shapes=dynamic, verbose=False).model_proto
"""
ONNX_WRITES = """
# ONNX has no writes. In this graph, the new values of arguments are results.
exported = torch.export.export(model, example, dynamic_shapes=dynamic).run_decompositions({})
model = exported.graph_module
"""
ONNX_IMPORT = """
import onnx
from {package} import ir
from {package}.extras import onnx_importer
proto.graph.name = "main"
info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(proto, data_prop=True))
mlir = info.create_module(context=ir.Context())
onnx_importer.NodeImporter.define_function(info.main_graph, mlir.operation).import_all()
"""
ONNX_LOWERING = """
from torch_mlir.dialects.torch import register_dialect
from torch_mlir.passmanager import PassManager
register_dialect(context := ir.Context())
mlir = ir.Module.parse(str(mlir), context)
PassManager.parse("{passes}", context).run(mlir.operation)
"""
ONNX_RUNTIME = """
import os
if os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1"):
    import onnxruntime
session = onnxruntime.InferenceSession(proto.SerializeToString())


def run(arrays):
    return session.run(None, {i.name: a for i, a in zip(session.get_inputs(), arrays)}), arrays

"""

IREE_COMPILE = """
from iree.compiler.api import Output, Session, Source
session = Session()
session.set_flags({flags})
invocation = session.invocation()
invocation.enable_console_diagnostics()
source = Source.wrap_buffer(session, str(mlir).encode())
assert invocation.parse_source(source) and invocation.execute()
invocation.output_vm_bytecode(binary := Output.open_membuffer())
"""
IREE_RUN = """
from iree import runtime
config = runtime.Config("{driver}")
loaded = runtime.VmModule.copy_buffer(config.vm_instance, binary.map_memory())
module = runtime.load_vm_module(loaded, config)


def run(arrays):
    given = [runtime.asdevicearray(config.device, array) for array in arrays]
    results = module.main(*given)
    results = results if isinstance(results, tuple) else [results] * (results is not None)
    return [[each.to_host().copy() for each in values] for values in (results, given)]

"""

REFBACKEND_COMPILE = """
from torch_mlir.passmanager import PassManager
passes = {passes}
PassManager.parse(passes, mlir.context).run(mlir.operation)
"""
REFBACKEND_PARSE = """
from torch_mlir import ir
from torch_mlir.dialects.torch import register_dialect
from torch_mlir.passmanager import PassManager
register_dialect(context := ir.Context())
loading = "builtin.module(func.func(convert-torch-to-tmtensor))"  # It loads `tm_tensor`.
PassManager.parse(loading, context).run(ir.Module.parse("", context).operation)
mlir = ir.Module.parse(open(file).read(), context)
"""
REFBACKEND_BF16 = """
rounding = open("bf16.mlir").read()
mlir = ir.Module.parse(str(mlir).rstrip().removesuffix("}") + rounding + "}", context)
"""
REFBACKEND_JIT = """
import ctypes
from torch_mlir.execution_engine import ExecutionEngine
ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
engine = ExecutionEngine(mlir)
"""
REFBACKEND_RUN = """
import ctypes
import re
import numpy as np
from torch_mlir import runtime
symbol = re.search(r"@(refbackend_consume_func_return\\w*)", str(mlir))[1]
unusual = {"i1": "bool", "c32": "c8", "c64": "c16"}
dtypes = [unusual.get(t) or t[0] + str(int(t[1:]) // 8) for t in symbol.split("_mr")[1:]]
kind = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(runtime.UnrankedMemRefDescriptor)] * len(dtypes))
read = lambda memref, dtype: runtime.unranked_memref_to_numpy(memref, np.dtype(dtype).type).copy()
outputs = []
engine.register_runtime(symbol, receive := kind(lambda *r: outputs.append([*map(read, r, dtypes)])))


def run(arrays):
    memrefs = [runtime.get_unranked_memref_descriptor(array) for array in arrays]
    engine.invoke("main", *[ctypes.pointer(ctypes.pointer(memref)) for memref in memrefs])
    return outputs.pop(), arrays

"""
