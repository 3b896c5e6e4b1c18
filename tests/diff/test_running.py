import numpy as np
import pytest

from graphtool import GraphError, load
from graphtool.diff import diff_results
from graphtool.graph.graph import Graph
from tests.builders import add, constant, counting_loop, placeholder
from tests.edited_models import checked, exported
from tests.validate.models import FLOAT, RECORDED, X, call, dense, function, joined, signature, with_meta


def summary(first, second, **options):
    return [(change.subject, change.name) for change in diff_results(first, second, **options)]


def test_another_way_to_the_same_results_is_no_difference():
    second = dense(weights=[[2.0, 4.0], [6.0, 8.0]])
    constant(second, "half", 0.5)
    second.update_node(second["y"], inputs=add(second, "halved", "Mul", "product", "half").outputs)
    assert diff_results(dense(), second) == []


def test_the_first_tensor_that_differs_is_named():
    second = dense()
    second.update_node(second["product"], attrs=second["product"].attrs.updated({"transpose_b": True}))
    assert summary(dense(), second) == [("tensor", "product:0"), ("result", "y:0")]
    assert summary(dense(), second, feeds={"x": np.zeros((1, 2), "float32")}) == []
    with pytest.raises(GraphError, match="no input 'z'"):
        diff_results(dense(), second, feeds={"z": np.zeros(1)})


def test_the_search_goes_into_calls():
    def model(op):
        body = f"""node_def {{ name: 'n' op: '{op}' input: 'a' {FLOAT} }}
            node_def {{ name: 'm' op: 'Square' input: 'n:y:0' {FLOAT} }}"""
        return joined(X, call("y", "f"), function("f", body, "m:y:0"))

    assert summary(model("Sin"), model("Cos")) == [("tensor", "y/n:0"), ("result", "y:0")]


def test_the_search_passes_over_loops_and_branches():
    def model(op):
        graph = Graph()
        placeholder(graph, "x", ())
        for name, value in (("limit", 3.0), ("step", 1.0), ("flag", True)):
            constant(graph, name, value)
        counting_loop(graph, "loop", "x", "limit", "step")
        add(graph, "switch", "Switch", "loop/exit", "flag")
        add(graph, "untaken", "Neg", "switch:0")
        add(graph, "taken", op, "switch:1")
        add(graph, "merge", "Merge", "untaken", "taken", N=2)
        add(graph, "y", "Identity", "merge")
        return graph

    assert summary(model("Sin"), model("Cos")) == [("tensor", "merge:0"), ("result", "y:0")]


def test_signatures_are_matched_by_key():
    second = dense()
    second.rename({second["x"]: "pixels", second["y"]: "scores"})
    with_meta(second, signature().replace("'x:0'", "'pixels:0'").replace("'y:0'", "'scores:0'"))
    assert diff_results(with_meta(dense(), signature()), second) == []
    assert diff_results(with_meta(dense(), signature()), dense()) == []
    assert diff_results(load(RECORDED / "lookup"), load(RECORDED / "lookup")) == []


def test_models_without_a_shared_output_are_not_called_the_same():
    second = dense()
    second.rename({second["y"]: "scores"})
    with pytest.raises(GraphError, match="no output in common"):
        diff_results(dense(), second)


def test_a_feed_may_name_its_signature():
    first, second = (with_meta(dense(weights=w), signature()) for w in ([[1.0, 2], [3, 4]], [[5.0, 6], [7, 8]]))
    (key,) = first.meta.signature_def["serve"].inputs
    zeros, ones = np.zeros((1, 2), "float32"), np.ones((1, 2), "float32")
    assert summary(first, second, feeds={f"{key}@serve": zeros, key: ones}) == []
    assert summary(first, second, feeds={f"{key}@serve": ones}) != []


def test_a_feed_inside_a_function_is_refused(tmp_path):
    model = exported(tmp_path)
    with pytest.raises(GraphError, match="'hidden' lies inside a function"):
        diff_results(model, model, feeds={"hidden": np.zeros((1, 2), "float32")})


def test_a_check_takes_the_same_names(tmp_path):
    model = exported(tmp_path)
    assert checked(model, {"x@other": np.zeros((1, 2), "float32")}, clear_devices=True).agreed == 2
    with pytest.raises(GraphError, match=r"shape \[1,3\] for tensor 'other_x:0'"):
        checked(model, {"x@other": np.zeros((1, 3), "float32")}, clear_devices=True)
