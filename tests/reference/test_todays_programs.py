"""Ordinary programs get a verdict on the compiler, or a message that says what to do."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from e2e import function_case, register_test_case, training_case
from e2e.backend.discovery import choose_backends
from e2e.cases.architectures._build import TEXT, build
from e2e.config import Config
from tests.in_process import Altered, TorchExport, WrongSums, catalogue, run_here

FLOAT8 = torch.float8_e4m3fn


def backend(name):
    return choose_backends([name], Config())[0].load()


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Buffer(torch.ones(8).to(FLOAT8))

    def forward(self, q):
        result = (q.float() + self.last.float()).to(FLOAT8)
        self.last.copy_(result)
        return result


def test_float8_arguments_results_and_state(run):
    @register_test_case(Scale)
    def Float8(module, tu):
        for _ in range(2):
            module(tu.rand(8, low=-4, high=4).to(FLOAT8))

    assert run().outcome == "pass"
    doubled = Altered(lambda results: [(each.float() * 2).to(FLOAT8) for each in results])
    assert run(doubled).signature == "output result"
    # As it does without the harness, Turbine gives a buffer to NumPy, which has no float8.
    assert run(backend("iree-llvm-cpu")).stage == "import"

    @function_case(lambda tu: tu.rand(8, low=-4, high=4).to(FLOAT8))
    def Stateless(q):
        return (q.float() * 3).to(FLOAT8)

    result = run(backend("iree-llvm-cpu"))
    assert result.outcome == "pass", result.message
    refused = run(backend("refbackend"))
    assert (refused.outcome, refused.stage) == ("error", "compile")


def int8_model():
    quantization = pytest.importorskip("torchao.quantization")
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2)).eval()
    quantization.quantize_(model, quantization.Int8WeightOnlyConfig())
    return model


@pytest.mark.parametrize("name", ["refbackend", "iree-llvm-cpu"])
def test_weights_that_are_a_subclass_of_tensor(run, name):
    @register_test_case(int8_model)
    def WeightOnly(model, tu):
        model(tu.rand(3, 8))

    result = run(backend(name))
    assert result.outcome == "pass", result.message


def test_such_an_argument_is_named(refusal):
    @function_case(lambda tu: (tu.rand(3, 8), int8_model()[0].weight))
    def Passed(x, weight):
        return F.linear(x, weight)

    assert "`weight` is a Int8Tensor" in refusal()


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_a_sparse_argument(run, layout):
    @function_case(lambda tu: (torch.eye(4).roll(1, 0).to_sparse(layout=layout), tu.rand(4, 3)))
    def Sparse(adjacency, x):
        return adjacency @ x

    result = run(backend("refbackend"))
    assert result.outcome == "pass", result.message


class Recomputed(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.stem, self.reentrant = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5)), reentrant
        self.block = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Dropout(0.3), nn.Linear(4, 2))

    def forward(self, x):
        return checkpoint(self.block, self.stem(x), use_reentrant=self.reentrant)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_part_gets_the_same_masks_again(run, reentrant):
    @training_case(lambda: Recomputed(reentrant), loss=F.mse_loss, optimizer=torch.optim.SGD)
    def Checkpoint(step, tu):
        for _ in range(2):
            step(tu.rand(3, 4), tu.rand(3, 2))

    result = run(backend("refbackend"))
    assert (result.outcome, "dropout-masks" in result.help) == ("pass", True), result.message


class Critic(nn.Linear):
    def forward(self, x):
        return super().forward(x).sum(1)


def gan():
    return nn.ModuleDict({"g": nn.Linear(2, 3), "d": Critic(3, 2)})


def optimizers(model):
    return [torch.optim.Adam(model.g.parameters()), torch.optim.SGD(model.d.parameters(), 0.1, 0.9)]


def gan_step(model, optimizers, z, real):
    fake = model.g(z)
    (F.softplus(model.d(fake.detach())).mean() + F.softplus(-model.d(real)).mean()).backward()
    optimizers[1].step()
    model.zero_grad()
    (loss := F.softplus(-model.d(fake)).mean()).backward()
    optimizers[0].step()
    return loss


def test_a_step_inside_forward_is_sent_to_training_case(refusal):
    class Trainer(nn.Module):
        def __init__(self):
            super().__init__()
            self.model = gan()
            self.optimizers = optimizers(self.model)

        def forward(self, z, real):
            return gan_step(self.model, self.optimizers, z, real)

    @register_test_case(Trainer)
    def Inside(trainer, tu):
        trainer(tu.rand(4, 2), tu.rand(4, 3))

    assert "use `training_case(model_factory, optimizers=" in refusal()


def test_a_step_of_ones_own_has_the_state_of_each_optimizer_compared(run, seen):
    @training_case(gan, optimizers=optimizers, step=gan_step)
    def Own(step, tu):
        for _ in range(3):
            step(tu.rand(4, 2), tu.rand(4, 3))

    seen()
    wrong = {mismatch.name for mismatch in run(WrongSums(TorchExport())).mismatches}
    assert {"optimizer.d.weight.momentum_buffer", "optimizer.g.weight.exp_avg"} <= wrong
    assert run(backend("iree-llvm-cpu")).outcome == "pass"


def test_a_scaler_is_sent_to_a_constant_scale_which_is_judged(run, refusal):
    scaler = torch.amp.GradScaler("cpu")

    def register(name, scale, take_step):
        def step(model, optimizers, x):
            with torch.autocast("cpu", dtype=torch.float16):
                loss = model(x).float().square().mean()
            scale(loss).backward()
            for parameter in model.parameters():
                parameter.grad /= 256
            take_step(optimizers[0])

        def scenario(step, tu):
            step(tu.rand(3, 4))

        scenario.__name__ = name
        own = {"optimizers": lambda m: [torch.optim.SGD(m.parameters(), 0.1)], "step": step}
        training_case(lambda: nn.Linear(4, 2), **own)(scenario)

    register("Scaler", scaler.scale, lambda optimizer: scaler.step(optimizer))
    assert "multiply the loss by a constant" in refusal()
    register("Constant", lambda loss: loss * 256, lambda optimizer: optimizer.step())
    assert run(backend("refbackend")).outcome == "pass"


@pytest.mark.parametrize("name", ["refbackend", "iree-llvm-cpu"])
def test_an_update_by_hand_is_sent_to_training_case(run, name):
    class ByHand(nn.Linear):
        def forward(self, x):
            super().forward(x).sum().backward()
            with torch.no_grad():
                self.weight -= 0.1 * self.weight.grad
            self.zero_grad()

    @register_test_case(lambda: ByHand(3, 1))
    def Update(module, tu):
        module(tu.rand(3))

    assert "as the `step` of a `training_case`" in run(backend(name)).message


def test_a_refusal_names_no_buffer_of_ours(tmp_path):
    result = run_here(catalogue()["FlagInPython_factor"][0], tmp_path, backend("iree-llvm-cpu"))
    assert "<state that is no buffer>" in result.message
    assert "_held_" not in result.message


def llama():
    settings = {**TEXT, "num_hidden_layers": 1, "num_key_value_heads": 2, "head_dim": 8}
    return build("llama", settings, "ForCausalLM")


def decoding(cache):
    @register_test_case(llama)
    def Decode(model, tu):
        prompt = tu.randint(1, 5, low=3, high=60)
        model.generate(prompt, max_new_tokens=5, min_new_tokens=5, cache_implementation=cache)


def test_generate_with_a_static_cache_is_two_entries(run):
    decoding("static")
    result = run()
    assert (result.outcome, result.entries, result.calls) == ("pass", 2, 5), result.message
    assert result.remarks == ["compiled code would have chosen the same 5 tokens"]
    (remark,) = run(Altered(lambda results: [-results[0], *results[1:]])).remarks
    assert "would have chosen another token at step" in remark


def test_a_compilation_for_each_token_is_pointed_out(run):
    decoding(None)
    assert run().remarks[0].startswith("4 calls differ only in a size")
