import importlib.metadata

from torch import nn

from e2e import register_test_case
from e2e.cases.architectures._build import TEXT, Outputs, build, library

REVISION = "a" * 40


def test_a_result_names_the_packages_and_checkpoints_of_its_case(run, tmp_path, monkeypatch):
    folder = tmp_path / "hub/models--some--bert"
    build("bert", {**TEXT, "num_hidden_layers": 1}).save_pretrained(folder / "snapshots" / REVISION)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(REVISION)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder.parent))

    def downloaded():
        return Outputs(library().AutoModel.from_pretrained("some/bert", local_files_only=True))

    @register_test_case(downloaded)
    def Model(model, tu):
        model(input_ids=tu.randint(1, 3, high=60))

    version = importlib.metadata.version("transformers")
    assert run().used == {"checkpoint some/bert": REVISION, "transformers": version}

    @register_test_case(nn.Tanh)
    def Plain(module, tu):
        module(tu.rand(3))

    assert run().used == {}
