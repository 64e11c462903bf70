"""A user's ONNX model as a case."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from e2e.errors import UserError
from e2e.onnx_models.files import case_in
from e2e.reference.trace import record
from tests.as_user import e2e, results_in, write
from tests.in_process import run_here

AFFINE = """
(float[n, 3] x, float[3] shift) => (float[n, 2] y) <float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
    moved = Add(x, shift)
    y = MatMul(moved, w)
}"""
BRANCH = """
(float[4] x, bool flag) => (float[4] y) {
    twice = Add(x, x)
    y = If(flag) <
        then_branch = a() => (float[4] r) { r = Relu(twice) },
        else_branch = b() => (float[4] r) { r = Neg(x) }
    >
}"""
HALVES = """
(float16[2, 4096] x) => (float16[2, 1] y) <int64[1] axes = {1}> {
    size = Abs(x)
    y = ReduceSum(size, axes)
}"""


def saved(file, graph, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> g {graph}')
    for weight in model.graph.initializer:  # Only raw data is stored outside.
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight), weight.name))
    onnx.save(model, file, format="protobuf", **options)
    return file


def store(folder, *named):
    folder.mkdir(exist_ok=True)
    for number, (name, values) in enumerate(named):
        tensor = numpy_helper.from_array(np.float32(values), name)
        onnx.save_tensor(tensor, folder / f"input_{number}.pb")


def results_of(file):
    return [call.after.output["result[0]"].tolist() for call in record(case_in(file)).calls]


def test_it_runs_on_the_importers_and_a_changed_model_is_compiled_again(tmp_path):
    for graph in (AFFINE, AFFINE.replace("5, 6", "5, 7")):
        saved(tmp_path / "My Net.ONNX", graph)
        status, printed = e2e(tmp_path, "run", "My Net.ONNX", "--results=r.jsonl")
        assert status == 0, printed
        results = results_in(tmp_path / "r.jsonl")
        assert {key: (r.outcome, r.calls, r.verdict) for key, r in results.items()} == {
            ("My_Net", backend): ("pass", 2, "expected")
            for backend in ("onnx-refbackend", "onnx-iree")
        }


def test_stored_inputs_go_by_name_and_each_set_is_a_call(tmp_path):
    file = saved(tmp_path / "zoo/model.onnx", AFFINE, save_as_external_data=True, size_threshold=0)
    store(file.parent / "test_data_set_10", ("shift", [0, 0, 1]), ("x", [[0, 0, 0]]))
    store(file.parent / "test_data_set_9", ("", [[1, 0, 0], [0, 1, 0]]), ("", [0, 0, 0]))
    assert case_in(file).name == "zoo"
    assert results_of(file) == [[[1, 2], [3, 4]], [[5, 6]]]


def test_generated_inputs_have_two_sizes(tmp_path):
    assert list(map(len, results_of(saved(tmp_path / "m.onnx", AFFINE)))) == [2, 3]


class Changed:
    """ONNX Runtime, on another model than it was given."""

    def __init__(self, file):
        from e2e_backends.table import BACKENDS

        self._backend, self._content = BACKENDS["onnx-runtime"](), file.read_bytes()

    def compile(self, program):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(type(program), "onnx", self._content)
            return self._backend.compile(program)


@pytest.mark.parametrize(
    ("graph", "right", "wrong"),
    [
        (AFFINE, "5, 6", "5, 6.01"),
        (BRANCH, "Add(x, x)", "Mul(x, x)"),
        (HALVES, "Abs(x)", "LeakyRelu<alpha = -0.97>(x)"),
    ],
    ids=["weight", "branch", "f16"],
)
def test_a_wrong_answer_is_seen_and_a_right_one_passes(tmp_path, graph, right, wrong):
    file = saved(tmp_path / "m.onnx", graph)
    other = saved(tmp_path / "other.onnx", graph.replace(right, wrong))
    ended = [run_here(case_in(file), tmp_path, Changed(each)) for each in (file, other)]
    assert [each.outcome for each in ended] == ["pass", "mismatch"], ended


@pytest.mark.parametrize(
    ("graph", "inputs", "said"),
    [
        (AFFINE, [("x", [[1, 2, 3]])], "has 1 of input_N.pb, and the model takes 2"),
        (AFFINE, [("x", [[1, 2]]), ("shift", [1, 2, 3])], r"shape \[1, 2\], but the model's `x`"),
        ("(string[2] x) => (string[2] y) { y = Identity(x) }", [], "`x` is STRING"),
        ("(float[2] x) => (float[2] y) { y = RandomNormalLike(x) }", [], "random numbers"),
        ("(float[2] x) => (float[2] y) { y = Relu(z) }", [], "is no valid ONNX model"),
    ],
)
def test_what_cannot_be_a_case_is_refused_by_name(tmp_path, graph, inputs, said):
    store(tmp_path, *inputs)
    with pytest.raises(UserError, match=said):
        case_in(saved(tmp_path / "m.onnx", graph))


def test_a_damaged_or_missing_or_huge_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"lfs\.onnx is no valid ONNX model"):
        case_in(write(tmp_path / "lfs.onnx", "version https://git-lfs.github.com/spec/v1\n"))
    outside = {"save_as_external_data": True, "size_threshold": 0, "location": "weights.bin"}
    file = saved(tmp_path / "m.onnx", AFFINE, **outside)
    with (tmp_path / "weights.bin").open("r+b") as weights:
        weights.truncate(2**31)
    with pytest.raises(UserError, match="the limit is 2 GB"):
        case_in(file)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(UserError, match=r"weights\.bin"):
        case_in(file)
    write(saved(tmp_path / "m.onnx", BRANCH).with_name("input_0.pb"), "no tensor")
    write(tmp_path / "input_1.pb", "")
    with pytest.raises(UserError, match=r"input_0\.pb holds no tensor"):
        case_in(file)


def test_a_backend_that_reads_no_onnx_is_refused(tmp_path):
    status, printed = e2e(
        tmp_path, "run", saved(tmp_path / "m.onnx", AFFINE), "--backend=torch-export"
    )
    assert (status, "which torch-export cannot read" in printed) == (4, True), printed


def test_the_full_tier_has_node_tests_and_attributes_for_an_operator(tmp_path):
    options = ["--operator=onnx.AveragePool", "--backend=onnx-runtime", "--results=r.jsonl"]
    status, printed = e2e(tmp_path, "run", *options)
    assert status == 0, printed
    passed = {r.case for r in results_in(tmp_path / "r.jsonl").values() if r.outcome == "pass"}
    assert "OnnxNode.averagepool.averagepool_2d_dilations" in passed
    assert any(name.startswith("Sweep.onnx_AveragePool.") for name in passed)
