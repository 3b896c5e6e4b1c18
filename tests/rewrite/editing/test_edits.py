import numpy as np
import pytest

from graphtool import GraphError, Session, edited, load, save
from graphtool.graph.meta.mentions import mentioned_nodes
from graphtool.model.signatures import SignatureTensors
from graphtool.tensors import dtypes
from tests.builders import add, constant
from tests.rewriting import define, inputs_of, run, starting
from tests.stored_models import assert_answers, load_model


def small():
    graph = starting((1, 2))
    add(graph, "net/a", "LeakyRelu", "x", _output_shapes=[(1, 2)], device="/gpu:0")
    add(graph, "net/b", "Mul", "net/a", constant(graph, "two", 2.0).name, _class=["loc:@net/a"])
    add(graph, "y", "Neg", "net/b", "^net/a", _output_shapes=[(1, 2)])
    return graph


def test_renames_are_simultaneous_and_every_mention_follows():
    graph = edited(small(), rename={"net/a": "net/b", "net/b:0": "net/a"})
    assert inputs_of(graph["y"]) == ["net/a:0", "^net/b"]
    assert graph["net/a"].attrs["_class"] == ("loc:@net/b",)
    assert edited(small(), rename={"net/": "model"}).names == {"x", "model/a", "two", "model/b", "y"}


def test_renames_reach_signatures_savers_and_collections(tmp_path):
    model = load_model("ref")
    save(edited(model, rename={"save/": "store/", "kernel": "weights"}), tmp_path / "new.meta")
    renamed = load(tmp_path / "new.meta")
    assert {"weights", "store/restore_all"} <= set(mentioned_nodes(renamed.meta)) <= renamed.names
    assert_answers("ref", renamed, Session(renamed).run)
    served = edited(load_model("flow"), rename={"serving_default_x": "x"})
    assert SignatureTensors(served, "serving_default").inputs["x"] == "x:0"


def test_a_new_shape_reaches_the_recorded_ones():
    graph = edited(small(), shapes={"x": (None, 2)})
    assert graph["y"].attrs["_output_shapes"] == ((None, 2),)
    assert run(graph, x=np.ones((3, 2))).shape == (3, 2)


def test_a_new_shape_reaches_signatures_and_a_fixed_input_leaves_them():
    model = edited(load_model("flow"), shapes={"serving_default_x": (4, 2)}, fix={"serving_default_steps": 0})
    signature = model.meta.signature_def["serving_default"]
    assert list(signature.inputs) == ["x"]
    assert [size.size for size in signature.inputs["x"].tensor_shape.dim] == [4, 2]
    assert Session(model).run(signature.outputs["y"].name, {"serving_default_x": np.ones((4, 2))}).sum() == 8


def test_attrs_constants_and_devices_change():
    graph = edited(small(), attrs={"net/a": {"alpha": 0.5}}, fix={"two": [1, 10]}, clear_devices=True)
    assert run(graph, x=[[-2, 3]]).tolist() == [[1, -30]]
    assert graph["net/a"].device == ""


def test_a_fixed_placeholder_loses_its_default():
    graph = starting()
    add(graph, "y", "PlaceholderWithDefault", constant(graph, "default", True).name, dtype="bool", shape=())
    fixed = edited(graph, fix={"y": False})
    assert (list(fixed.names), run(fixed)) == (["x", "y"], False)


def test_bypassed_nodes_go_with_what_only_they_needed():
    graph = edited(small(), bypass=["net/b", "y"])
    assert list(graph.names) == ["x", "net/a", "y"]
    assert run(graph, x=[[1, 2]]).tolist() == [[1, 2]]


def test_edits_reach_into_functions():
    graph = starting()

    def body(body):
        return [add(body, "out", "Neg", add(body, "leaky", "LeakyRelu", "v").name)]

    define(graph, "f", {"v": dtypes.float32}, body)
    add(graph, "y", "PartitionedCall", "x", f="f", Tin=["float32"], Tout=["float32"])
    changed = edited(graph, attrs={"leaky@f": {"alpha": 0.5}}, bypass="out", rename={"leaky": "last"})
    assert [node.name for node in changed.library.definition("f").node_def] == ["last"]
    assert run(changed, x=[-2, 2]).tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"rename": {"net/c": "z"}}, "did you mean 'net/"),
        ({"rename": {"nets/": "z/"}}, "did you mean 'net/'"),
        ({"rename": {"y": "x"}}, "exists already"),
        ({"rename": {"y": "a b"}}, "not a legal node name"),
        ({"rename": {"net/b": "z"}, "bypass": "net/b"}, "another edit removes it"),
        ({"shapes": {"y": (1,)}}, "only a placeholder's shape"),
        ({"attrs": {"net/a": {"alfa": 1.0}}}, "did you mean 'alpha'"),
        ({"attrs": {"net/a": {"alpha": "big"}}}, "expected a value of kind float"),
        ({"attrs": {"y": {"T": "int32"}}}, "the result would not be"),
        ({"bypass": "x"}, "no data input"),
        ({"fix": {"x": [1.0]}}, r"has shape \[1\], but it takes \[1,2\]"),
        ({"fix": {"two": "text"}}, "float32"),
        ({"fix": {"two": [1, 2, 3]}}, "the result would not be"),
        ({"fix": {"y": 1}}, "only a placeholder or a constant"),
    ],
)
def test_bad_edits_are_refused(edits, message):
    with pytest.raises(GraphError, match=message):
        edited(small(), **edits)
