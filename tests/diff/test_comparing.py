import numpy as np
import pytest

from graphtool import load
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diff import diff
from graphtool.graph.graph import Graph
from tests.builders import add, parse_graph
from tests.validate.models import FLOAT, RECORDED, X, call, copy_of, dense, function, joined


def summary(first, second, **options):
    return [(change.verb, change.subject, change.name) for change in diff(first, second, **options)]


def const(size, values):
    return parse_graph(f"""node {{ name: 'c' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} attr {{
        key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }}
        {values} }} }} }} }}""")


def test_order_defaults_hints_and_spelling_make_no_difference():
    first, second = dense(), dense()
    first.update_node(first["y"], control_inputs=[first["x"], first["w"]], device="/cpu:0")
    second.update_node(second["y"], control_inputs=[second["w"], second["x"]], device="/device:CPU:0")
    message = second.as_graph_def()
    message.node[2].attr["transpose_a"].b = False
    message.node[2].attr["_output_shapes"].list.shape.add(unknown_rank=True)
    message.node[2].input[0] = "x:0"
    message.node.reverse()
    assert diff(first, Graph.from_graph_def(message)) == []


def test_each_kind_of_change_is_named():
    first, second = dense(), dense(weights=[[1.0, 2.0], [3.0, 4.5]])
    add(first, "old", "Neg", "y")
    add(second, "new", "Neg", "y")
    product = second["product"]
    second.update_node(product, attrs=product.attrs.updated({"transpose_b": True}), device="/gpu:0")
    second.update_node(second["y"], op="Tanh", inputs=[second.output("x")], control_inputs=[product])
    assert list(map(str, diff(first, second))) == [
        "changed weight 'w': 1 of 4 values differs by up to 0.5: at [1, 1] it is 4.5, not 4.0",
        "changed attr of node 'product': transpose_b: False -> True",
        "changed device of node 'product': '' -> '/gpu:0'",
        "changed op of node 'y': Relu -> Tanh",
        "changed edge of node 'y': input 0: 'product' -> 'x'",
        "changed edge of node 'y': now waits for 'product'",
        "removed node 'old': Neg",
        "added node 'new': Neg",
    ]


@pytest.mark.parametrize(
    ("first", "second", "largest"),
    [
        (const(2, "float_val: 1"), const(2, r"tensor_content: '\000\000\200?\000\000\200?'"), []),
        (const(2, "float_val: nan"), const(2, "float_val: [nan, nan]"), []),
        (const(2, "float_val: [1, 2]"), const(2, "float_val: [1, 5]"), [3]),
        (const(2, "float_val: 1"), const(3, "float_val: 1"), [None]),
        (const(2, "float_val: 1"), const(2, "tensor_content: 'cut'"), [None]),
        (const(10**12, "float_val: 1"), const(10**12, "float_val: [1, 1]"), []),
        (const(10**12, "float_val: 1"), const(10**12, "float_val: [1, 3]"), [2]),
    ],
)
def test_constants_are_compared_by_value(first, second, largest):
    assert [change.largest for change in diff(first, second)] == largest


def test_tolerances():
    first, second = const(1, "float_val: 1"), const(1, "float_val: 1.001")
    assert diff(first, second, atol=1e-2) == []
    assert diff(first, second, atol=1e-4)


def with_function(name, op):
    return joined(
        X, call("y", name), function(name, f"node_def {{ name: 'n' op: '{op}' input: 'a' {FLOAT} }}", "n:y:0")
    )


def test_renumbered_arguments_make_no_difference_but_their_order_does():
    def subtracting(first, second, inputs):
        arguments = "".join(f"input_arg {{ name: '{name}' type: DT_FLOAT }}" for name in (first, second))
        body = f"node_def {{ name: 'n' op: 'Sub' input: {inputs} {FLOAT} }}"
        return joined(X, function("f", body, "n:z:0", arguments))

    saved = subtracting("dense_15", "dense_17", ["dense_15", "dense_17"])
    assert summary(saved, subtracting("dense_17", "dense_19", ["dense_17", "dense_19"])) == []
    exchanged = subtracting("dense_17", "dense_15", ["dense_15", "dense_17"])
    assert summary(saved, exchanged) == [("changed", "edge", "n")] * 2


def test_a_renumbered_function_is_one_change_and_is_still_compared():
    first = with_function("f_1", "Neg")
    assert summary(first, with_function("f_2", "Neg")) == [("renamed", "function", "f_1")]
    assert [change.function for change in diff(first, with_function("f_1", "Abs"))] == ["f_1"]
    assert summary(first, with_function("g", "Abs")) == [("renamed", "function", "f_1"), ("changed", "op", "n")]
    assert summary(joined(X, function("f")), joined(X, function("g"))) == [
        ("removed", "function", "f"),
        ("added", "function", "g"),
    ]


@pytest.mark.parametrize(
    ("model", "file", "prefix"), [("flow", "", "variables/variables"), ("ref", "model.meta", "model")]
)
def test_weights_in_checkpoints(tmp_path, model, file, prefix):
    folder = copy_of(model, tmp_path)
    assert diff(load(RECORDED / model / file), load(folder / file)) == []
    tensors = {key: np.array(value) for key, value in Checkpoint(folder / prefix).items()}
    key = next(key for key, value in tensors.items() if value.dtype == np.float32)
    write_checkpoint(folder / prefix, tensors | {key: tensors[key] + np.float32(2)})
    (change,) = diff(load(RECORDED / model / file), load(folder / file))
    assert (change.subject, change.name, change.largest) == ("weight", key, pytest.approx(2))


def test_assets(tmp_path):
    folder = copy_of("lookup", tmp_path)
    (folder / "assets/words.txt").write_text("other\n")
    assert summary(load(RECORDED / "lookup"), load(folder)) == [("changed", "asset", "words.txt")]
