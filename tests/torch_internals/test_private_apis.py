"""Each private API of PyTorch that the engine uses. A failure here says which one has moved."""

import torch
from torch import nn

from e2e.program.export import export_function
from e2e.torch_internals import eager, fast_decomposition, tracing, trees

AUTO = {0: torch.export.Dim.AUTO}


def test_pytrees():
    tree = {"a": [1, 2]}
    assert trees.flatten(tree)[0] == [1, 2]
    assert trees.unflatten(*trees.flatten(tree)) == tree


def test_write_counts():
    tensor = torch.zeros(2)
    before = eager.write_count(tensor)
    assert eager.write_count(tensor.add_(0)) > before


def test_module_tables():
    parameters, buffers = eager.tables(nn.BatchNorm1d(2))
    assert ("weight" in parameters, "running_var" in buffers) == (True, True)


def test_views_replay_on_another_base():
    base = torch.zeros(2, 3)
    with eager.recording_views():
        view = base.t()[1]
    assert eager.view_base(view) is base
    assert eager.view_maker(view)(torch.arange(6.0).view(2, 3)).tolist() == [1, 4]


def test_guards():
    exported = export_function(nn.Module(), torch.add, [torch.ones(3), torch.ones(3)], [AUTO] * 2)
    assert tracing.guards_hold(exported, [torch.ones(5), torch.ones(5)])
    assert not tracing.guards_hold(exported, [torch.ones(5), torch.ones(4)])


def test_saving_an_exported_program():
    layer = nn.Linear(2, 2)
    exported = export_function(layer, layer, [torch.ones(3, 2)], [AUTO]).run_decompositions({})
    loaded = tracing.load_exported(tracing.save_exported(exported))
    assert (str(loaded.graph), loaded.graph_signature) == (
        str(exported.graph),
        exported.graph_signature,
    )
    assert loaded.state_dict["root.bias"].equal(layer.bias)


def test_tracing_backward_and_an_optimizer_step():
    def step(weight):
        weight = weight.clone().requires_grad_()
        (weight * weight).sum().backward()
        torch.optim.Adam([weight], lr=0.5).step()
        return weight.detach()

    with tracing.step_counts_as_tensors():
        graph = tracing.trace_with_autograd(step, [torch.ones(3)], [(0,)])
    assert "_local_scalar_dense" not in graph.code
    assert graph(torch.ones(4)).allclose(torch.full([4], 0.5))


def test_the_shortcuts_find_what_they_replace():
    assert fast_decomposition.prove()
