"""A decode of distilgpt2 on Turbine and IREE with nothing of ours, checked against eager."""

import sys
import tempfile

import torch
from iree import runtime
from iree.turbine import aot
from model import Decode, decode

calls = int(sys.argv[1])
eager, module = Decode(calls), Decode(calls)
aot.externalize_module_parameters(module.model)
exported = aot.export(module, torch.tensor([[464]]), torch.tensor([0]), strict_export=False)
exported.session.set_flags("--iree-llvmcpu-target-cpu=generic")
binary = exported.compile(save_to=None)

with tempfile.TemporaryDirectory() as folder:
    aot.save_module_parameters(f"{folder}/weights.irpa", module.model)
    index = runtime.ParameterIndex()
    index.load(f"{folder}/weights.irpa")
    config = runtime.Config("local-sync")
    *_, compiled = runtime.load_vm_modules(
        runtime.create_io_parameters_module(config.vm_instance, index.create_provider("model")),
        runtime.VmModule.copy_buffer(config.vm_instance, binary.map_memory()),
        config=config,
    )

    def both(token, position):
        expected = eager(token, position)
        actual = torch.tensor(compiled.main(token.numpy(), position.numpy()).to_host())
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-3)
        return expected

    decode(both, calls)
