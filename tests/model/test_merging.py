"""Imports of whole models, whose state must stay apart."""

from pathlib import Path

import numpy as np
import pytest

import graphtool
from graphtool import Graph, GraphError, Session, import_graph_def, load, save
from graphtool.graph.library import all_graphs
from graphtool.model.assets import path_keepers
from graphtool.model.resources import resource_of
from graphtool.splice.importing import ImportOptions, import_graph
from tests.builders import add, placeholder
from tests.stored_models import ANSWERS, copied, load_model
from tests.whole_models import X, dense_answer, dense_model, functions_of, served, word_model, written


@pytest.mark.parametrize("prefix", ["other", ""])
def test_each_model_runs_on_its_own_weights(prefix):
    base = dense_model("a", 3)
    import_graph_def(dense_model("b", -5), {"x": "x"}, name=prefix, graph=base)
    for model in (base, written(base)):
        np.testing.assert_array_equal(served(model, x=X)["y"], dense_answer(X, 3))
        np.testing.assert_array_equal(served(model, "serving_default_1", x=X)["y"], dense_answer(X, -5))
    assert functions_of(load("out")) == ["other", "serve"]


def test_shared_state_has_the_destinations_value():
    base = dense_model("a", 3)
    import_graph_def(dense_model("b", -5), graph=base, share_state=True)
    np.testing.assert_array_equal(served(written(base), "serving_default_1", x=X)["y"], dense_answer(X, 3))
    assert len(graphtool.list_variables("out")) == 3  # Two variables and the object graph.


def test_state_of_another_shape_cannot_be_shared():
    base, other = dense_model("a", 3), dense_model("b", 1)
    other.update_node(other["spare"], attrs=other["spare"].attrs.updated({"shape": (7,)}, {"shape": "shape"}))
    with pytest.raises(GraphError, match=r"\[7\].*\[2\]"):
        import_graph_def(other, graph=base, share_state=True)


def test_each_table_reads_its_own_asset():
    base = word_model("a", ["x", "y"])
    import_graph_def(word_model("b", ["y", "x"]), graph=base)
    for model in (base, written(base)):
        assert served(model, word=["x"])["index"].tolist() == [0]
        assert served(model, "serving_default_1", word=["x"])["index"].tolist() == [1]
    assert sorted(path.name for path in Path("out/assets").iterdir()) == ["words.txt", "words_1.txt"]


def test_a_shared_table_is_filled_once():
    base = word_model("a", ["x", "y"])
    import_graph_def(word_model("b", ["y", "x"]), graph=base, share_state=True)
    assert served(written(base), "serving_default_1", word=["x"])["index"].tolist() == [0]


def test_sharing_state_leaves_each_asset_its_own_path(tmp_path):
    other = load(folder := copied("lookup", tmp_path))
    (folder / "assets/greeting.txt").write_text("goodbye")
    import_graph_def(other, graph=(base := load_model("lookup")), share_state=True)
    model = written(base)
    assert (served(model, "greet"), served(model, "greet_1")) == ({"text": b"hello"}, {"text": b"goodbye"})
    keepers = [resource_of(node.inputs[0].node) for node in path_keepers(model)]
    assert len(set(keepers)) == len(keepers) > 1


def test_a_model_with_saved_tables_and_assets_can_stand_beside_itself():
    base, (answer, *_) = load_model("lookup"), ANSWERS["lookup"]
    import_graph_def(load_model("lookup"), graph=base)
    model = written(base)
    for key, value in served(model, "serving_default_1", **answer["feeds"]).items():
        np.testing.assert_allclose(value, answer["results"][key])
    assert served(model, "greet_1") == {"text": b"hello"}
    assert sorted(path.name for path in Path("out/assets").iterdir()) == ["greeting.txt", "words.txt"]


def test_two_stateful_models_count_apart():
    base, (answer, *_) = load_model("flow"), ANSWERS["flow"]
    import_graph_def(load_model("flow"), graph=base)
    model = written(base)
    handles = [node for node in model if node.op == "VarHandleOp"]
    assert len({node.attrs["shared_name"] for node in handles}) == len(handles)
    for key, value in served(model, "serving_default_1", **answer["feeds"]).items():
        np.testing.assert_allclose(value, answer["results"][key], rtol=1e-5)


def test_a_prefix_alone_keeps_the_objects_functions():
    graph = Graph()
    import_graph_def(dense_model("a", 3), name="net", graph=graph)
    model = written(graph)
    assert functions_of(model) == ["other", "serve"]
    assert model["net/hidden/kernel"].attrs["shared_name"] == "net/hidden/kernel"


def test_a_mapped_signature_takes_the_placeholders_in_front():
    front = Graph()
    placeholder(front, "raw", (None, 2))
    add(front, "negated", "Neg", "raw", T="float32")
    import_graph_def(dense_model("a", 3), {"x": "negated"}, graph=front)
    np.testing.assert_array_equal(served(written(front), raw=X)["y"], dense_answer(-X, 3))


def test_a_map_may_name_a_layer_inside_either_model():
    base = dense_model("a", 3)
    import_graph_def(dense_model("b", 7), {"hidden/Mul": "hidden/Mul"}, graph=base)
    np.testing.assert_array_equal(served(written(base), "serving_default_1", x=X)["y"], dense_answer(X, 3))


def test_a_failed_import_leaves_the_destination_as_it_was():
    base = dense_model("a", 3)
    before, contents = base.as_graph_def(), base.contents
    with pytest.raises(GraphError):
        import_graph_def(word_model("b", ["x"]), {"word": "hidden/Mul"}, graph=base)
    assert (base.as_graph_def(), base.contents) == (before, contents)


@pytest.mark.parametrize("name", ["ref", "resource"])
def test_values_travel_through_meta_files(name):
    (answer, *_), graph = ANSWERS[name], Graph()
    graph.add_node("front", "NoOp")
    for prefix in ("m0", "m1"):
        import_graph_def(load_model(name), name=prefix, graph=graph)
        save(graph, f"{prefix}.meta")
        graph = load(f"{prefix}.meta")
    for prefix in ("m0", "m1"):
        feeds = {f"{prefix}/{key}": value for key, value in answer["feeds"].items()}
        for key, expected in answer["results"].items():
            np.testing.assert_allclose(Session(graph).run(graph.output(f"{prefix}/{key}"), feeds), expected, rtol=1e-5)


def test_a_bare_graph_shares_variables_with_a_warning():
    base = dense_model("a", 3)
    bare = Graph.from_graph_def(base.as_graph_def())
    assert [warning.code for warning in import_graph(bare, base, ImportOptions()).warnings] == ["shared-state"]
    assert base["import/spare"].attrs["shared_name"] == "spare"


@pytest.mark.parametrize(("words", "name"), [(["y", "x"], "import/words"), (["x", "y"], "words")])
def test_a_bare_table_gets_its_own_name_if_it_is_filled_otherwise(words, name):
    base, other = (
        Graph.from_graph_def(graphtool.freeze(word_model(path, each)).as_graph_def())
        for path, each in (("a", ["x", "y"]), ("b", words))
    )
    import_graph_def(other, graph=base)
    assert base["import/table"].attrs["shared_name"] == name


def test_the_variables_that_keep_assets_paths_are_never_shared():
    base, other, (answer, *_) = load_model("lookup"), load_model("lookup"), ANSWERS["lookup"]
    for table in (node for body in all_graphs(other) for node in body if node.op == "HashTableV2"):
        table.graph.update_node(table, attrs=table.attrs.updated({"shared_name": "other_words"}))
    import_graph_def(other, graph=base, share_state=True)
    model = written(base)
    assert model["import/Variable"].attrs["shared_name"] == "import/Variable"
    assert served(model, "serving_default_1", **answer["feeds"])["ids"].tolist() == answer["results"]["ids"]
    assert served(model, "greet_1") == {"text": b"hello"}


def test_an_imported_asset_that_was_replaced_is_not_passed_off_as_the_old_one():
    base = word_model("a", ["x", "y"])
    import_graph_def(word_model("b", ["y", "x"]), graph=base)
    save(base, "b")
    with pytest.raises(graphtool.FileError, match="changed or replaced"):
        save(base, "again")


def test_a_model_can_be_saved_again_after_it_replaced_its_own_files():
    base = dense_model("a", 3)
    import_graph_def(dense_model("b", -5), graph=base)
    save(base, "a")
    np.testing.assert_array_equal(served(written(base), "serving_default_1", x=X)["y"], dense_answer(X, -5))
    assert "variable values" in save(graphtool.chain([load("b"), load("b")]), "bare.pb")[0].message
