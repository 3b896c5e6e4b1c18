"""TensorFlow.js graph models. Those in tests/models/tfjs come from its converter; see tools/record_tfjs.py."""

import json
import random
import shutil

import numpy as np
import pytest

from graphtool import FileError, GraphToolError, Session, freeze, load, save
from graphtool.validate import validate
from tests.fuzzing import rounds
from tests.stored_models import MODELS

WEB = MODELS / "tfjs"
ANSWERS = json.loads((WEB / "answers.json").read_text())
each_model = pytest.mark.parametrize("name", ANSWERS)


def assert_answers(name, graph, setup=()):
    signature, session = load(WEB / name).meta.signature_def["serving_default"], Session(graph)
    session.run(list(setup))
    feeds = {signature.inputs[key].name: value for key, value in ANSWERS[name]["feeds"].items()}
    for key, expected in ANSWERS[name]["results"].items():
        np.testing.assert_allclose(session.run(signature.outputs[key].name, feeds), expected, rtol=1e-5, atol=1e-6)


@each_model
def test_results_are_those_of_tfjs(name):
    graph = load(WEB / name / "model.json")
    assert validate(graph) == []
    assert not [node.op for node in graph if "Fused" in node.op or node.op == "Prelu"]
    assert set(graph.meta.signature_def["serving_default"].inputs) == set(ANSWERS[name]["feeds"])
    assert_answers(name, graph)


@each_model
def test_it_freezes_and_converts(name, tmp_path):
    save(freeze(load(WEB / name)), tmp_path / "frozen.pb")
    assert_answers(name, load(tmp_path / "frozen.pb"), ["init_all_tables"] if "words" in name else [])
    save(load(WEB / name), tmp_path / "served")
    assert_answers(name, load(tmp_path / "served"))


def test_a_model_in_an_archive(tmp_path):
    assert_answers("quantized", load(shutil.make_archive(tmp_path / "web", "gztar", WEB, "quantized")))


def test_a_frozen_graphs_signature_gets_its_inputs_and_dtypes():
    signature = load(MODELS.parents[1] / "samples/web").meta.signature_def["serving_default"]
    assert (signature.inputs["pixels"].dtype, signature.outputs["digit"].dtype) == (1, 9)


def const(name, shape, dtype="DT_FLOAT"):
    tensor = {"dtype": dtype, "tensorShape": {"dim": [{"size": str(size)} for size in shape]}}
    return {"name": name, "op": "Const", "attr": {"dtype": {"type": dtype}, "value": {"tensor": tensor}}}


@pytest.fixture
def written(tmp_path):
    """Write a model with one shard. Its one weight, by default, is `w`: two float32."""

    def write(data=bytes(8), nodes=None, paths=("shard.bin",), weights=None, **weight):
        weights = weights or [{"name": "w", "shape": [2], "dtype": "float32"} | weight]
        topology = {"node": nodes or [const("w", [2])]}
        (folder := tmp_path / "web").mkdir(exist_ok=True)
        (folder / "shard.bin").write_bytes(data)
        manifest = [{"paths": paths, "weights": weights}]
        (folder / "model.json").write_text(json.dumps({"modelTopology": topology, "weightsManifest": manifest}))
        return folder / "model.json"

    return write


@pytest.mark.parametrize(
    ("declared", "weight", "data", "expected"),
    [
        ("DT_INT64", {"dtype": "int32"}, np.int32([-1, 7]), np.int64([-1, 7])),
        ("DT_HALF", {}, np.float32([0.5, 2]), np.float16([0.5, 2])),
        ("DT_BOOL", {"dtype": "bool"}, b"\0\1", np.array([False, True])),
        ("DT_COMPLEX64", {"dtype": "complex64"}, np.float32([1, 2, 3, 4]), np.complex64([1 + 2j, 3 + 4j])),
        ("DT_STRING", {"dtype": "string"}, b"\0\0\0\0\2\0\0\0ab", np.array([b"", b"ab"], object)),
        ("DT_FLOAT", {"quantization": {"dtype": "uint8", "scale": 2, "min": -1}}, b"\0\xff", np.float32([-1, 509])),
        (
            "DT_INT32",
            {"dtype": "int32", "quantization": {"dtype": "uint8", "scale": 1, "min": -1.5}},
            b"\0\4",
            np.int32([-1, 3]),
        ),
    ],
)
def test_a_weight_takes_the_dtype_that_the_graph_declares(written, declared, weight, data, expected):
    result = Session(load(written(bytes(data), [const("w", [2], declared)], **weight))).run("w:0")
    np.testing.assert_array_equal(result, expected, strict=True)


def test_early_json_and_the_converters_stray_control_inputs(written):
    attrs = {"T": {"type": 1}, "fused_ops": {"list": {"s": [list(b"BiasAdd"), list(b"Relu")]}}}
    inputs = ["w", "w", "^unused_control_flow_input_1", "^w", "b"]
    nodes = [const("w", [2, 2]), const("b", []), {"name": "y", "op": "_FusedMatMul", "input": inputs, "attr": attrs}]
    weights = [{"name": name, "shape": shape, "dtype": "float32"} for name, shape in (("w", [2, 2]), ("b", []))]
    graph = load(written(np.float32([1, 2, 3, 4, -8]).tobytes(), nodes, weights=weights))
    assert validate(graph) == []
    assert Session(graph).run("y:0").tolist() == [[0, 2], [7, 14]]


def test_a_fused_op_in_a_function(tmp_path):
    folder = shutil.copytree(WEB / "v2_loop", tmp_path / "web")
    document = json.loads((folder / "model.json").read_text())
    for function in document["modelTopology"]["library"]["function"]:
        nodes = {node["op"]: node for node in function["nodeDef"]}
        if "Tanh" in nodes:  # A Prelu with a slope of 1 changes no result.
            one = const("one", [])
            one["attr"]["value"]["tensor"]["floatVal"] = [1]
            function["nodeDef"] += [
                one,
                {"name": "p", "op": "Prelu", "input": [*nodes["Tanh"]["input"], "one:output:0"]},
            ]
            nodes["Tanh"]["input"] = ["p:activations:0"]
    (folder / "model.json").write_text(json.dumps(document))
    assert "Prelu" in (folder / "model.json").read_text()
    assert_answers("v2_loop", load(folder))


def test_a_model_from_before_version_1(written):
    path = written(np.float32([3, 4]).tobytes())
    document = json.loads(path.read_text())
    path.with_name("weights_manifest.json").write_text(json.dumps(document["weightsManifest"]))
    path.write_text(json.dumps(document["modelTopology"]))
    save(load(path), early := path.with_name("tensorflowjs_model.pb"))
    assert Session(load(early)).run("w:0").tolist() == [3, 4]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"paths": ["shard.bin", "lost.bin"]}, "1 of the model's 2 weight files cannot be found beside it: 'lost.bin'"),
        ({"data": bytes(7)}, "cut short, and end inside the weight 'w'; look at 'shard.bin'"),
        ({"data": bytes(9)}, "they hold 9 bytes, and its weights take 8"),
        ({"data": b"version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"data": b"\0\0\0\0\xff\xff\xff\x7f", "dtype": "string"}, "cut short"),
        ({"paths": ["shard.bin", "./shard.bin"]}, "twice"),
        ({"paths": ["../web.bin"]}, "outside"),
        ({"paths": [str(WEB / "answers.json")]}, "outside"),
        ({"paths": ["https://example.com/shard.bin"]}, "outside"),
        ({"shape": [2**30, 2**30]}, "more than 2 GB"),
        ({"shape": [-1]}, "no list of sizes"),
        ({"shape": [1.5]}, "no list of sizes"),
        ({"name": "other"}, "'w' has no weight"),
        ({"dtype": "int32"}, "is float32, but its weight is int32"),
        ({"dtype": "int4"}, "'int4'"),
        ({"quantization": {"dtype": "uint8"}}, "`scale`"),
    ],
)
def test_faulty_weights_are_refused(written, options, says):
    with pytest.raises(FileError) as caught:
        load(written(**options))
    assert says in str(caught.value)


def test_a_shard_that_links_out_of_the_folder(written, tmp_path):
    path = written()
    path.with_name("shard.bin").rename(tmp_path / "secret")
    path.with_name("shard.bin").symlink_to(tmp_path / "secret")
    with pytest.raises(FileError, match="outside"):
        load(path)


def test_standard_input_brings_no_shards(cli, written):
    assert "name the model.json" in cli("inspect", "-", stdin=written().read_text(), status=2).stderr


def test_no_output_replaces_the_model(cli, written):
    content = (path := written()).read_bytes()
    cli("convert", path, "-o", path, status=2)
    cli("validate", path, "-o", path, status=2)
    assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["quantized", "v2_loop", "words"])
def test_mutated_documents_give_a_graph_or_a_refusal(tmp_path, name):
    folder = shutil.copytree(WEB / name, tmp_path / name)
    original, outcomes = (folder / "model.json").read_text(), set()
    for seed in rounds(40):
        chance = random.Random(seed)
        parent = document = json.loads(original)
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.85):
                break
            parent = parent[key]
        parent[key] = chance.choice([None, -1, 1e99, "", "x", [], [[]], {}, True])
        (folder / "model.json").write_text(json.dumps(document))
        try:
            outcomes.add(type(load(folder)).__name__)
        except GraphToolError as error:
            outcomes.add(error.code)
    assert {"Graph", "damaged-file"} <= outcomes
