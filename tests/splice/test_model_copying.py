import numpy as np
import pytest

import graphtool
from graphtool import GraphError, Session, TensorSpec, copy, load, raw_ops
from graphtool.model.signatures import SignatureTensors
from tests.whole_models import X, dense_answer, dense_model, functions_of, served, written

pytestmark = pytest.mark.usefixtures("cli")


@pytest.fixture
def model():
    return dense_model("model", 3)


@pytest.mark.parametrize(
    ("swaps", "answer"),
    [
        ({"hidden/Relu": "hidden/Mul"}, 6 * X),
        ({"hidden/Mul": "x"}, dense_answer(X, 1)),
        ({"hidden/kernel": "spare"}, dense_answer(X, 10)),
        ({"hidden/kernel": np.float32([-1, -1])}, dense_answer(X, -1)),
        ({"x": "hidden/Mul"}, dense_answer(X, 9)),
        ({}, dense_answer(X, 3)),
    ],
)
def test_a_copy_is_served_beside_the_original(model, swaps, answer):
    originals = {node: (node.op, node.inputs) for node in model}
    copy("y", swaps, graph=model, as_signature="other")
    assert all(originals[node] == (node.op, node.inputs) for node in originals)
    result = written(model)
    np.testing.assert_array_equal(served(result, "other", x=X)["y"], answer)
    np.testing.assert_array_equal(served(result, x=X)["y"], dense_answer(X, 3))
    assert functions_of(result) == ["other", "serve"]
    assert len(graphtool.list_variables("out")) == 3


def test_an_input_that_a_swap_inside_a_function_cuts_off_is_dropped(model):
    copy("y", {"hidden/Mul": np.float32([[1, -1]])}, graph=model, as_signature="fixed")
    np.testing.assert_array_equal(served(written(model), "fixed")["y"], [[2, 0]])


def test_a_second_copy_finds_a_scope_of_its_own(model):
    copy("y", {"hidden/Relu": "hidden/Mul"}, graph=model, as_signature="first")
    copy("y", {"hidden/Mul": "x"}, graph=model, as_signature="second")
    copy("y", {"hidden/Mul": "x"}, graph=model, signature="first", as_signature="third")
    np.testing.assert_array_equal(served(model, "second", x=X)["y"], dense_answer(X, 1))
    np.testing.assert_array_equal(served(model, "third", x=X)["y"], 2 * X)


def test_an_update_before_the_swap_happens_once():
    root = graphtool.Module()
    root.count = graphtool.Variable(0.0)

    def step(x):
        root.count.assign_add(1.0)
        return {"y": raw_ops.Neg(x=raw_ops.AddV2(x=x, y=root.count, name="shifted"), name="flipped") * 2}

    root.step = graphtool.function(step, input_signature=[TensorSpec((), "float32")])
    graphtool.saved_model.save(root, "counter")
    model = load("counter")
    copy("y", {"flipped": "shifted"}, graph=model, as_signature="other")
    signature, session = SignatureTensors(model, "other"), Session(model)
    assert [session.run(signature.outputs["y"], {signature.inputs["x"]: 0.0}) for _ in range(2)] == [2, 4]


@pytest.mark.parametrize(
    ("swaps", "key", "message"),
    [
        ({"hidden/Relu": "hidden/Mull"}, "other", "did you mean 'net/hidden/Mul'"),
        ({"hidden/Relu": "saver_filename"}, "other", "float32.*string"),
        ({}, "serving_default", "already"),
    ],
)
def test_a_refused_copy_changes_nothing(model, swaps, key, message):
    before = model.as_graph_def(), model.meta.SerializeToString()
    with pytest.raises(GraphError, match=message):
        copy("y", swaps, graph=model, as_signature=key)
    assert (model.as_graph_def(), model.meta.SerializeToString()) == before


def test_a_variable_among_the_targets_is_served_by_value(model):
    copy(["y", "spare"], {}, graph=model, as_signature="other")
    assert model.output(SignatureTensors(model, "other").outputs["spare"]).dtype is graphtool.float32
