import numpy as np
import pytest

import graphtool
from graphtool import GraphError, Session, TensorSpec, load, raw_ops
from graphtool.model.names import Names, resolved
from tests.stored_models import load_model
from tests.whole_models import X, dense_answer, dense_model, served, written


@pytest.fixture
def model():
    return dense_model("model", 3)


def value_of(graph, name, **options):
    opened, (tensor,) = resolved(graph, [name], values=True, **options)
    return Session(opened).run(opened.output(tensor), {"serving_default_x": X})


def test_every_spelling_of_a_layer_means_the_same(model):
    place = Names(model).place("hidden/Relu")
    function = place.node.graph.function_name
    for name in ("Relu", "net/hidden/Relu", "net/hidden/Relu:0", f"net/hidden/Relu@{function}", place.path):
        np.testing.assert_array_equal(value_of(model, name), np.maximum(3 * X, 0))


def test_resolving_leaves_the_graph_alone(model):
    before = model.as_graph_def()
    value_of(model, "hidden/Relu")
    assert model.as_graph_def() == before


def test_keys_and_variables_are_names(model):
    np.testing.assert_array_equal(value_of(model, "y@serving_default"), value_of(model, "y"))
    assert resolved(model, ["x"], "inputs") == (model, ["serving_default_x:0"])
    graph = graphtool.Graph()
    graphtool.import_graph_def(model, name="net", graph=graph)
    opened, (kernel,) = resolved(graph, ["hidden/kernel"], values=True)
    assert Session(opened).run(kernel).tolist() == [3, 3]


def test_a_top_level_name_comes_first(model):
    model.add_node("y", "NoOp")
    assert Names(model).place("y").node is model["y"]


def test_an_ending_is_whole_parts_of_a_name(model):
    with pytest.raises(GraphError, match="did you mean 'net/hidden/Relu'"):
        Names(model).place("idden/Relu")


def test_a_name_still_fits_once_its_call_is_inlined(model):
    graphtool.add_signature(model, {"x": "x"}, {"h": "hidden/Mul", "y": "y"})
    np.testing.assert_array_equal(value_of(model, "net/hidden/Relu"), np.maximum(3 * X, 0))


@pytest.fixture
def twice():
    root = graphtool.Module()
    root.step = graphtool.function(lambda x: raw_ops.Neg(x=x + 1, name="flip"))
    root.serve = graphtool.function(lambda x: root.step(root.step(x)), input_signature=[TensorSpec((2, 2), "float32")])
    graphtool.saved_model.save(root, "twice", signatures=root.serve)
    return load("twice")


def test_a_node_that_runs_twice_is_named_by_its_paths(twice):
    with pytest.raises(GraphError, match="several nodes") as caught:
        Names(twice).place("flip")
    first, second = (place.path for place in Names(twice).places("flip"))
    assert first in str(caught.value) and second in str(caught.value)
    np.testing.assert_array_equal(value_of(twice, first), -(X + 1))
    np.testing.assert_array_equal(value_of(twice, second), X)


def test_an_edit_by_path_gets_a_node_of_its_own(twice):
    names = Names(twice)
    assert [node.graph.function_name is None for node in names.nodes("flip")] == [False]
    assert [node.graph for node in names.nodes(names.places("flip")[0].path)] == [twice]


def test_a_tensor_in_a_loop_has_no_single_value():
    model = load_model("flow")
    names = Names(model)
    places = (place for node in names.served() for place in names.places_of([node]))
    inside = next(place for place in places if any("While" in call.op for call in place.calls))
    with pytest.raises(GraphError, match="no single value"):
        resolved(model, [inside.path])


def test_every_shortest_name_leads_back(model):
    names = Names(model)
    assert all(names.place(names.shortest_name(node)).node is node for node in names.served())


def test_all_wrong_names_are_reported_at_once(model):
    with pytest.raises(GraphError) as caught:
        resolved(model, ["a", "y", "b"])
    assert [finding.code for finding in caught.value.diagnostics] == ["unknown-name"] * 2


@pytest.mark.parametrize("edit", [{"bypass": ["hidden/Relu"]}, {"swap": {"net/hidden/Relu": "hidden/Mul"}}])
@pytest.mark.parametrize("other", ["model", "second"])
def test_an_edit_in_place_leaves_an_imported_model_alone(model, other, edit):
    dense_model("second", 3)
    graphtool.import_graph_def(load(other), graph=model)
    result = written(graphtool.edited(model, **edit))
    np.testing.assert_array_equal(served(result, x=X)["y"], 6 * X)
    np.testing.assert_array_equal(served(result, "serving_default_1", x=X)["y"], dense_answer(X, 3))


def test_a_signature_may_begin_behind_a_lookup():
    model = load_model("lookup")
    inputs = {"ids": "None_Lookup/LookupTableFindV2", "heights": "None_lookup_table_find/LookupTableFindV2"}
    graphtool.add_signature(model, inputs, {"same": "ids"}, "late")
    assert served(written(model), "late", ids=[5], heights=[1.0])["same"].tolist() == [5]
