import numpy as np
import pytest
from numpy.testing import assert_array_equal

from graphtool import GraphError, edited
from graphtool.model.serving import add_signature
from graphtool.rewrite.editing.edits import Edits, edit_with_report
from graphtool.tensors import dtypes
from tests.builders import add, constant, counting_loop, placeholder
from tests.edited_models import A, B, X, call, checked, exported, has_own_function, rewritten, total
from tests.rewriting import define, inputs_of, run, starting

BOTH = ("serving_default", "other")


def relu(values):
    return np.maximum(values, 0)


def branches():
    graph = starting()
    add(graph, "a", "Neg", "x")
    add(graph, "b", "Square", "x")
    add(graph, "y", "Sub", "a", "b")
    return graph


def test_two_tensors_change_places():
    assert run(edited(branches(), swap={"a": "b", "b": "a"}), x=[1, 2]).tolist() == [2, 6]


def test_what_the_new_tensor_is_computed_from_reads_the_old():
    graph = edited(branches(), swap={"x": "b"})
    assert (inputs_of(graph["a"]), inputs_of(graph["b"])) == (["b:0"], ["x:0"])
    assert list(graph.names) == ["x", "b", "a", "y"]


def test_swaps_that_would_close_a_cycle_together_do_not():
    graph = branches()
    add(graph, "f", "Abs", "b")
    add(graph, "g", "Relu", "a")
    assert run(edited(graph, swap={"a": "f", "b": "g"}), x=[-1, 2]).tolist() == [0, 4]


def test_an_early_swap_reaches_the_new_tensor_of_a_later_one():
    graph = starting()
    for name, op, source in [("a", "Relu", "x"), ("b", "Neg", "a"), ("c", "Relu", "b"), ("y", "Identity", "c")]:
        add(graph, name, op, source)
    swapped = edited(graph, swap={"a": "x", "c": "b"})
    assert (list(swapped.names), run(swapped, x=[-1, 2]).tolist()) == (["x", "b", "y"], [1, -2])


def test_a_swap_inside_a_loop_moves_though_the_loop_leads_back():
    graph = starting(())
    counting_loop(graph, "loop", "x", constant(graph, "limit", 10.0).name, constant(graph, "step", 1.0).name)
    assert run(edited(graph, swap={"loop/step": "loop/limit"}), "loop/exit:0", x=3) == 13


@pytest.mark.parametrize(
    ("edits", "default", "other", "is_shared"),
    [
        ({"swap": {"hidden": "scaled"}}, total(X * A), total(X * A), True),
        ({"swap": {"total": "hidden"}}, relu(X * A), relu(X * A), True),
        ({"swap": {"hidden": "scaled"}, "signature": "other"}, total(relu(X * A)), total(X * A), False),
        ({"swap": {"hidden": "x"}}, total(X), total(X), False),
        ({"swap": {"y": "scaled"}}, X * A, X * A, False),
        ({"swap": {"y": "x"}}, X, X, False),
        ({"swap": {"a": "b"}}, total(relu(X * B)), total(relu(X * B)), False),
        ({"swap": {"a": "b"}, "signature": "other"}, total(relu(X * A)), total(relu(X * B)), False),
        ({"swap": {"a": "wide"}}, total(relu(X * B)), total(relu(X * B)), False),
        ({"swap": {"a": "x"}}, total(X * X), total(X * X), False),
        ({"swap": {"hidden": "scaled", "a": "x"}}, total(X * X), total(X * X), False),
        ({"swap": {"y": "hidden"}, "bypass": "hidden"}, X * A, X * A, False),
        ({"bypass_ops": ["Sum", "Relu"]}, X * A, X * A, True),
    ],
)
def test_a_swap_reaches_the_signatures_that_it_should(tmp_path, edits, default, other, is_shared):
    model = rewritten(tmp_path, exported(tmp_path), **edits)
    for key, expected in zip(BOTH, (default, other)):
        assert_array_equal(call(model, key, x=X)["y"], expected)
        assert model.meta.signature_def[key].outputs["y"].name != model.meta.signature_def[key].inputs["x"].name
    assert has_own_function(model) == is_shared


def test_a_signature_takes_what_it_needs_after_a_swap():
    graph = branches()
    placeholder(graph, "z", (2,))
    add_signature(graph, {"x": "x"}, {"y": "y"})
    assert call(edited(graph, swap={"a": "z"}), x=[1, 2], z=[5, 5])["y"].tolist() == [4, 1]
    assert call(edited(graph, swap={"x": "z"}), z=[1, 2])["y"].tolist() == [-2, -6]


def test_a_signature_that_is_left_out_is_named(tmp_path):
    edits = Edits(swap={"hidden": "x@serving_default"})
    outcome = edit_with_report(exported(tmp_path), edits)
    assert "not swapped in 'other'" in outcome.warnings[0].message
    assert_array_equal(call(outcome.graph, "other", x=X)["y"], total(relu(X * A)))


def test_initializers_keep_the_old_variable_though_they_share_its_read():
    graph = starting()
    for name in "vw":
        add(graph, name, "VariableV2", dtype="float32", shape=(2,))
    add(graph, "v/Assign", "Assign", "v", constant(graph, "start", A).name)
    add(graph, "v/read", "Identity", "v", _class=["loc:@v"])
    add(graph, "w/Assign", "Assign", "w", "v/read")
    add(graph, "y", "Mul", "x", "v/read")
    swapped = edited(graph, swap={"v": "w"})
    assert inputs_of(swapped["v/Assign"])[0] == inputs_of(swapped["v/read"])[0] == "v:0"
    assert inputs_of(swapped["w/Assign"]) == ["w:0", "v/read:0"]
    assert inputs_of(swapped["y"].inputs[1].node) == ["w:0"]


def test_a_variable_that_is_updated_cannot_become_a_tensor(tmp_path):
    model = exported(tmp_path, lambda model, x: {"y": model.a.assign_add(x)}, shape=(2,))
    with pytest.raises(GraphError, match="it needs a variable like 'a'"):
        edited(model, swap={"a": "x"})


def test_shapes_that_were_traced_into_a_function_do_not_outlast_a_swap():
    graph = starting()
    placeholder(graph, "long", (3,))
    define(graph, "f", {"v": dtypes.float32}, lambda body: [add(body, "n", "Neg", "v", _output_shapes=[(2,)])])
    add(graph, "y", "PartitionedCall", "x", f="f", Tin=["float32"], Tout=["float32"], _output_shapes=[(2,)])
    swapped = edited(graph, swap={"x": "long"})
    assert swapped["y"].attrs["_output_shapes"] == ((3,),)
    assert "_output_shapes" not in swapped.library["f"].body["n"].attrs


def test_the_check_sees_what_a_swap_changes(tmp_path):
    model = exported(tmp_path)
    assert checked(model, swap={"hidden": "scaled"}).agreed == 2  # Seeded values are positive.
    with pytest.raises(GraphError, match="has changed"):
        checked(model, {"x": X}, swap={"y": "hidden"})


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"swap": {"a": "count"}}, "'a', which is float32, for 'count', which is int32"),
        ({"swap": {"a": "b", "a:0": "x"}}, "swapped for both 'b' and 'x'"),
        ({"swap": {"a": "y"}}, "changes nothing"),
        ({"swap": {"^a": "^b"}}, "control edge"),
        ({"swap": {"a": "b:1"}}, "no tensor 'b:1'"),
        ({"swap": {"a": "cuont"}}, "did you mean 'count'"),
        ({"bypass_ops": "Sqare"}, "did you mean 'Square'"),
    ],
)
def test_bad_swaps_are_refused(edits, message):
    graph = branches()
    constant(graph, "count", np.int32(1))
    with pytest.raises(GraphError, match=message):
        edited(graph, **edits)
