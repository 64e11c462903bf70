import importlib.metadata

from torch import nn

from e2e import register_test_case
from e2e.cases.architectures._build import TEXT, Outputs, build


def test_a_result_names_the_packages_and_checkpoints_of_its_case(run):
    def downloaded():
        model = build("bert", {**TEXT, "num_hidden_layers": 1})
        model.config.name_or_path, model.config._commit_hash = "some/bert", "abc"
        return Outputs(model)

    @register_test_case(downloaded)
    def Model(model, tu):
        model(input_ids=tu.randint(1, 3, high=60))

    version = importlib.metadata.version("transformers")
    assert run().used == {"checkpoint some/bert": "abc", "transformers": version}

    @register_test_case(nn.Tanh)
    def Plain(module, tu):
        module(tu.rand(3))

    assert run().used == {}
