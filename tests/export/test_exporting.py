import json
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import onnx_ir
import pytest

import graphtool
from graphtool import Graph, GraphError, UsageError
from graphtool.export import writing
from graphtool.export.running import run_once
from graphtool.ops.registry import find_onnx_rule, find_record
from tests.builders import add, constant, placeholder
from tests.export.harness import exported_ops

MODELS = Path(__file__).parents[2] / "samples" / "models"
X = np.float32([[1, -2, 3], [-4, 5, 6]])


def chain_of(*ops, shape=(None, 3)):
    """x -> n0 -> n1 ..."""
    graph = Graph()
    last = placeholder(graph, "x", shape)
    for index, op in enumerate(ops):
        last = add(graph, f"n{index}", op, last.name)
    return graph


def sizes(value):
    return [size if isinstance(size, int) else str(size) for size in value.shape]


def test_a_saved_model_is_exported_by_its_keys_and_agrees(cli):
    cli("convert", MODELS / "head", "-o", "head.onnx", "--check")
    model = graphtool.load(MODELS / "head")
    signature = model.meta.signature_def["serving_default"]
    ((key, info),) = signature.inputs.items()
    feed = np.ones((2, info.tensor_shape.dim[1].size), np.float32)
    got, wanted = (
        run_once(Path("head.onnx"), {key: feed}),
        graphtool.Session(model).run([*signature.outputs], {key: feed}),
    )
    assert got.keys() == set(signature.outputs)
    for name, value in zip(signature.outputs, wanted):
        np.testing.assert_allclose(got[name], value, 1e-5)


def test_nodes_keep_their_names_and_sizes_are_named():
    exported = graphtool.to_onnx(chain_of("Relu", "Tanh"), inputs={"rows": "x"}, outputs={"y": "n1"})
    graph = exported.model.graph
    assert [node.name for node in graph] == ["n0", "n1"]
    assert [(value.name, sizes(value)) for value in (*graph.inputs, *graph.outputs)] == [
        ("rows", ["batch", 3]),
        ("y", ["batch", 3]),
    ]


def test_two_inputs_do_not_claim_one_batch_size():
    graph = chain_of("Relu")
    placeholder(graph, "z", (None, 3))
    add(graph, "sum", "AddV2", "n0", "z")
    inputs = graphtool.to_onnx(graph).model.graph.inputs
    assert len({sizes(value)[0] for value in inputs}) == 2


def test_an_inner_tensor_can_be_an_input_and_what_is_before_it_need_not_export():
    exported = graphtool.to_onnx(chain_of("Lgamma", "Relu"), inputs={"inner": "n0"}, outputs={"y": "n1"})
    assert [node.op_type for node in exported.model.graph] == ["Relu"]


def test_an_output_may_be_an_input_or_another_output():
    exported = graphtool.to_onnx(chain_of("Relu"), inputs={"x": "x"}, outputs={"y": "n0", "same": "x", "again": "n0"})
    assert {value.name for value in exported.model.graph.outputs} == {"y", "same", "again"}


def test_a_key_of_both_sides_is_refused_with_the_options_that_mend_it():
    with pytest.raises(graphtool.GraphError) as caught:
        graphtool.to_onnx(chain_of("Relu"), inputs={"x": "x"}, outputs={"x": "n0"})
    (found,) = caught.value.diagnostics
    assert (found.code, found.hint) == ("renamed-output", "name them apart: --input x=x:0 --output x_output=n0:0")


def test_keys_that_are_made_up_differ_between_the_sides():
    graph = graphtool.Graph()
    placeholder(graph, "x", (2,))
    exported = graphtool.to_onnx(graph, outputs={"x": "x"})
    assert set(exported.inputs).isdisjoint(exported.outputs)


def test_a_default_that_is_no_input_decides_a_condition():
    graph = chain_of("Relu", "Lgamma")
    constant(graph, "no", False)
    add(graph, "training", "PlaceholderWithDefault", "no", dtype="bool", shape=())
    add(graph, "switch", "Switch", "x", "training")
    add(graph, "trained", "Lgamma", "switch:1")
    add(graph, "y", "Merge", "switch:0", "trained", N=2)
    assert exported_ops(graph, ["y:0"], {"x": X}) == {"Identity": 1}


def test_a_huge_repeated_constant_stays_small():
    graph = chain_of()
    value = graphtool.proto.TensorProto(
        dtype=1, float_val=[2], tensor_shape={"dim": [{"size": 10**6}, {"size": 1}, {"size": 3}]}
    )
    add(graph, "twos", "Const", value=value, dtype="float32")
    add(graph, "y", "Mul", "x", "twos")
    assert weight_bytes(graph) < 100


def test_a_refusal_lists_every_node_with_a_line_that_cuts_it_off(cli):
    graphtool.save(chain_of("Lgamma", "Relu", "Tanh", "Relu", "Digamma"), "model.pb")
    text = " ".join(cli("convert", "model.pb", "-o", "model.onnx", status=1).stderr.split())
    assert "'n0' (Lgamma)" in text and "'n4' (Digamma)" in text and not Path("model.onnx").exists()
    first, second = (shlex.split(line) for line in re.findall(r"graphtool (extract .*? -o part)", text))
    assert (first[2:4], second[2:4]) == (["--input", "n0:0"], ["--output", "n3:0"])
    cli(*first[:-1], "rest.pb")
    cli("extract", "rest.pb", *second[2:-1], "middle.pb")
    cli("convert", "middle.pb", "-o", "model.onnx", "--check")


def test_the_line_names_a_node_inside_a_function_as_extract_takes_it(cli, monkeypatch):
    find_onnx_rule("Softmax")
    monkeypatch.setattr(find_record("Softmax"), "onnx_rule", None)
    text = " ".join(cli("convert", MODELS / "head", "-o", "head.onnx", status=1).stderr.split())
    cli(*shlex.split(re.search(r"graphtool (extract .*? -o part)", text)[1]))
    cli("convert", "part", "-o", "head.onnx", "--check")


def test_updated_state_points_to_state_as_io(cli):
    with Graph().as_default() as graph:
        total = graphtool.Variable(np.float32([0, 0, 0]), name="total")
        x = graphtool.placeholder("float32", [3], name="x")
        with graphtool.control_dependencies([total.assign_add(x)]):
            graphtool.identity(total.read_value(), name="y")
    graphtool.write_checkpoint("values", {"total": np.float32([1, 2, 3])})
    graphtool.save(graph, "model.pb")
    result = cli("convert", "model.pb", "--checkpoint", "values", "--output", "y=y", "-o", "model.onnx", status=1)
    assert "freeze --state-as-io" in " ".join(result.stderr.split())
    cli("freeze", "model.pb", "--checkpoint", "values", "--output", "y", "--state-as-io", "-o", "frozen.pb")
    cli("convert", "frozen.pb", "--output", "y=y", "--output", "next=next_total", "-o", "model.onnx", "--check")
    got = run_once(Path("model.onnx"), {"x": X[0], "total": X[1]})
    assert got["y"].tolist() == got["next"].tolist() == X.sum(0).tolist()


def test_an_effect_that_is_only_waited_for_is_refused():
    graph = chain_of()
    constant(graph, "name", b"file")
    add(graph, "write", "WriteFile", "name", "name")
    add(graph, "y", "Relu", "x", "^write")
    with pytest.raises(GraphError, match="WriteFile"):
        graphtool.to_onnx(graph, outputs={"y": "y"})


def test_check_names_the_first_tensor_that_differs_and_writes_nothing(cli, monkeypatch):
    graphtool.save(chain_of("Sin", "Tanh", "Exp"), "model.pb")
    find_onnx_rule("Tanh")
    monkeypatch.setattr(find_record("Tanh"), "onnx_rule", lambda b, x: b.op("Sigmoid", x))
    result = cli("convert", "model.pb", "-o", "model.onnx", "--check", status=1)
    assert "first tensor that differs is 'n1:0'" in " ".join(result.stderr.split())
    assert not Path("model.onnx").exists()


def test_weights_are_written_as_protobuf_would_write_them(tmp_path):
    graph = chain_of()
    add(graph, "h", "MatMul", "x", constant(graph, "w", np.arange(3000, dtype=np.float32).reshape(3, 1000)).name)
    add(graph, "g", "Mul", "h", constant(graph, "small", 2.0).name)
    add(graph, "y", "Sub", "g", constant(graph, "b", np.arange(1000, dtype=np.float32)).name)
    exported = graphtool.to_onnx(graph)
    exported.save(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == onnx_ir.to_proto(exported.model).SerializeToString()


def test_large_weights_go_into_a_file_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_INLINE_BYTES", 1000)
    graph, weights = chain_of(), np.arange(3000, dtype=np.float32).reshape(1000, 3)
    constant(graph, "w", weights)
    add(graph, "y", "MatMul", "x", "w", transpose_b=True)
    assert graphtool.save(graph, tmp_path / "model.onnx") == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "model.onnx.data"]
    assert (tmp_path / "model.onnx").stat().st_size < 1000
    onnx.checker.check_model(tmp_path / "model.onnx")
    np.testing.assert_allclose(run_once(tmp_path / "model.onnx", {"x": X})["y"], X @ weights.T)


def test_validate_answers_without_writing(cli):
    graphtool.save(chain_of("Relu"), "good.pb")
    graphtool.save(chain_of("Lgamma", "Digamma"), "bad.pb")
    cli("validate", "good.pb", "--target", "onnx")
    report = json.loads(cli("validate", "bad.pb", "--target", "onnx", "--format", "json", status=1).stdout)
    assert json.dumps(report).count('"not-exportable"') == 2
    assert sorted(path.name for path in Path().iterdir()) == ["bad.pb", "good.pb"]


def test_ops_shows_what_exports(cli):
    listed = json.loads(cli("ops", "--json").stdout)["ops"]
    exports = {each["name"]: each["exports"] for each in listed}
    assert (exports["Conv2D"], exports["Placeholder"], exports["DecodeJpeg"]) == (True, True, False)


@pytest.mark.parametrize(
    "arguments",
    [("-o", "m.onnx", "--opset", "7"), ("-o", "m.pb", "--opset", "18"), ("-o", "m.onnx", "--rtol", "1")],
)
def test_options_that_make_no_sense_are_wrong_usage(cli, arguments):
    cli("convert", MODELS / "head", *arguments, status=2)
    assert not list(Path().iterdir())


def test_the_opset_is_the_one_asked_for_and_the_graph_is_left_alone():
    graph = chain_of("Relu")
    before = graph.as_graph_def().SerializeToString(deterministic=True)
    assert graphtool.to_onnx(graph, opset=14).model.opset_imports == {"": 14}
    assert graph.as_graph_def().SerializeToString(deterministic=True) == before and graph.meta is None
    with pytest.raises(UsageError):
        graphtool.to_onnx(graph, opset=99)


def test_keys_that_differ_only_in_odd_characters_do_not_share_a_size():
    graph = chain_of("Relu")
    placeholder(graph, "z", (None, 3))
    add(graph, "y", "AddV2", "n0", "z")
    exported = graphtool.to_onnx(graph, inputs={"甲": "x", "乙": "z"}, outputs={"丙": "y"})
    assert len({sizes(value)[0] for value in (*exported.model.graph.inputs, *exported.model.graph.outputs)}) == 3
    exported.check({"甲": X[:1], "乙": X})


def test_bfloat16_inputs_and_outputs_can_be_checked(monkeypatch):
    graph = Graph()
    placeholder(graph, "x", (2,), "bfloat16")
    add(graph, "y", "Neg", "x")
    exported = graphtool.to_onnx(graph)
    exported.check()
    assert [str(value.dtype) for value in exported.model.graph.inputs] == ["BFLOAT16"]
    monkeypatch.setattr(find_record("Neg"), "onnx_rule", lambda b, x: x)
    with pytest.raises(GraphError, match="first tensor that differs"):
        graphtool.to_onnx(graph).check()


def test_an_input_that_onnx_cannot_take_is_listed_with_the_rest():
    graph = Graph()
    placeholder(graph, "x", (2,), "complex64")
    add(graph, "real", "Real", "x")
    add(graph, "y", "Lgamma", "real")
    with pytest.raises(GraphError) as caught:
        graphtool.to_onnx(graph)
    assert {each.location.node for each in caught.value.diagnostics} >= {"x", "real", "y"}


def test_the_line_chooses_the_same_meta_graph(cli):
    graph = chain_of("Relu", "Lgamma")
    graphtool.add_signature(graph, {"x": "x"}, {"y": "n1"})
    graphtool.save(graph, "model")
    saved = graphtool.proto.SavedModel.FromString(Path("model/saved_model.pb").read_bytes())
    saved.meta_graphs.add().CopyFrom(saved.meta_graphs[0])
    saved.meta_graphs[0].ClearField("graph_def")
    saved.meta_graphs[1].meta_info_def.tags.append("gpu")
    Path("model/saved_model.pb").write_bytes(saved.SerializeToString())
    text = " ".join(cli("convert", "model", "--tags", "serve,gpu", "-o", "m.onnx", status=1).stderr.split())
    cli(*shlex.split(re.search(r"graphtool (extract .*? -o part)", text)[1]))
    cli("convert", "part", "--tags", "serve,gpu", "-o", "m.onnx", "--check")


def weight_bytes(graph):
    return sum(each.const_value.nbytes for each in graphtool.to_onnx(graph).model.graph.initializers.values())


def test_a_constant_that_repeats_its_last_element_stays_small():
    graph, shape = chain_of(), {"dim": [{"size": 10**6}, {"size": 1}, {"size": 3}]}
    value = graphtool.proto.TensorProto(dtype=1, float_val=[1, 2, 3, 4], tensor_shape=shape)
    add(graph, "many", "Const", value=value, dtype="float32")
    add(graph, "y", "Mul", "x", "many")
    assert weight_bytes(graph) < 100
    assert exported_ops(graph, ["y:0"], {"x": X[:1]})["Expand"] == 1


def test_a_constant_that_doubles_again_and_again_is_folded_only_so_far(monkeypatch):
    monkeypatch.setattr("graphtool.export.building.builder._FOLDABLE_ELEMENTS", 0)
    graph = chain_of(shape=(1,))
    constant(graph, "axis", 0)
    constant(graph, "c0", np.arange(900, dtype=np.float32))
    for index in range(30):
        add(graph, f"negated{index}", "Neg", f"c{index}")
        add(graph, f"c{index + 1}", "ConcatV2", f"c{index}", f"negated{index}", "axis", N=2)
    add(graph, "y", "Mul", "x", "c30")
    assert weight_bytes(graph) < 2**26


def test_an_attr_cannot_ask_for_any_number_of_nodes():
    graph = chain_of()
    placeholder(graph, "parts", (None,), "int32")
    add(graph, "y", "DynamicPartition", "x", "parts", num_partitions=30_000)
    with pytest.raises(GraphError, match="so many outputs"):
        graphtool.to_onnx(graph, outputs={"y": "y:5"})


@pytest.mark.parametrize("name", ["ref", "resource", "functional"])
def test_updates_behind_a_training_flag_count_only_if_it_can_be_on(name):
    model = graphtool.load(Path(__file__).parents[1] / "models" / name / "model.meta")
    graphtool.to_onnx(model).check()
    with pytest.raises(GraphError, match="state_as_io"):
        graphtool.to_onnx(model, inputs={key: key for key in ("x", "ids", "training")})
    model.update_node(flag := model["training"].inputs[0].node, attrs=flag.attrs.updated({"value": np.array(True)}))
    with pytest.raises(GraphError, match="state_as_io"):
        graphtool.to_onnx(model)


def test_the_line_works_for_a_model_whose_values_are_elsewhere(cli):
    with Graph().as_default() as graph:
        scaled = graphtool.placeholder("float32", [3], name="x") * graphtool.Variable(X[0], name="w")
        graphtool.add_signature(graph, {"x": "x"}, {"y": graphtool.raw_ops.Lgamma(x=scaled)})
    graphtool.write_checkpoint("values", {"w": X[1]})
    graphtool.save(graph, "model.meta")
    text = " ".join(cli("convert", "model.meta", "--checkpoint", "values", "-o", "m.onnx", status=1).stderr.split())
    cli(*(line := shlex.split(re.search(r"graphtool (extract .*? -o \S+)", text)[1])))
    cli("convert", line[-1], "--checkpoint", "values", "-o", "m.onnx")
    assert [each.tolist() for each in run_once(Path("m.onnx"), {"x": np.ones(3, np.float32)}).values()] == [[-4, 5, 6]]


def test_an_empty_key_is_refused():
    with pytest.raises(GraphError, match="empty key"):
        graphtool.to_onnx(chain_of("Relu"), outputs={"": "n0"})
