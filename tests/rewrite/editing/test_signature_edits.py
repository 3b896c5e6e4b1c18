import numpy as np
import pytest
from numpy.testing import assert_array_equal

from graphtool import GraphError, GraphToolError, edited
from graphtool.model.serving import add_signature
from graphtool.model.signatures import SignatureTensors, signature_keys
from graphtool.tensors.codec import encode_tensor
from tests.builders import add, counting_loop, placeholder
from tests.edited_models import A, X, call, checked, exported, has_own_function, rewritten, total
from tests.rewriting import starting


def negation():
    graph = starting()
    add(graph, "y", "Neg", "x")
    add_signature(graph, {"v": "x"}, {"v": "y"})
    return graph


def test_layers_variables_and_inputs_become_outputs(tmp_path):
    added = {"y": "scaled", "weights": "a", "echo": "x"}
    model = rewritten(tmp_path, exported(tmp_path), add_outputs=added, rename_keys={"y": "sum"})
    results = call(model, x=X)
    for key, expected in {"y": X * A, "weights": A, "echo": X, "sum": total(np.maximum(X * A, 0))}.items():
        assert_array_equal(results[key], expected)
    signature = SignatureTensors(model, "serving_default")
    assert signature.outputs["echo"] != signature.inputs["x"]  # The C++ loader fetches nothing that it feeds.
    assert list(call(model, "other", x=X)) == ["y"]


def test_an_edit_of_a_function_reaches_the_copy_that_an_output_inlines(tmp_path):
    edits = {"add_outputs": {"h": "hidden"}, "drop_outputs": "y", "bypass": "hidden", "rename": {"scaled": "product"}}
    model = rewritten(tmp_path, exported(tmp_path), **edits)
    assert {key: value.tolist() for key, value in call(model, x=X).items()} == {"h": (X * A).tolist()}
    assert any(name.endswith("/product") for name in model.names)


def test_an_output_brings_the_input_that_it_needs():
    graph = negation()
    add(graph, "sum", "AddV2", "x", placeholder(graph, "z", (2,)).name)
    assert call(edited(graph, add_outputs={"s": "sum"}), v=[1, 2], z=[1, 1])["s"].tolist() == [2, 3]
    assert checked(graph, add_outputs={"s": "sum"}).agreed == 1


def test_signatures_change_places_and_go(tmp_path):
    source = exported(tmp_path)
    exchange = {"other": "serving_default", "serving_default": "other"}
    model = rewritten(tmp_path, source, rename_signatures=exchange, rename_keys={"y": "z"})
    assert (list(call(model, x=X)), list(call(model, "other", x=X))) == (["y"], ["z"])
    assert has_own_function(model)
    assert signature_keys(edited(source, drop_signatures="serving_default")) == ["other"]


@pytest.mark.parametrize(("old", "keys"), [("v", "ww"), ("input:v", "wv"), ("output:v", "vw")])
def test_a_key_of_both_sides_is_renamed_with_its_default(old, keys):
    graph = negation()
    graph.meta.signature_def["serving_default"].defaults["v"].CopyFrom(encode_tensor(A))
    signature = edited(graph, rename_keys={old: "w"}).meta.signature_def["serving_default"]
    assert [*signature.defaults, *signature.inputs, *signature.outputs] == [keys[0], *keys]


def test_a_sparse_tensor_is_renamed_whole_and_checked_in_its_parts():
    graph = negation()
    add(graph, "indices", "Where", "x")
    add(graph, "shape", "Shape", "x", out_type="int64")
    sparse = graph.meta.signature_def["serving_default"].outputs["s"].coo_sparse
    sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name = (
        "indices:0",
        "y:0",
        "shape:0",
    )
    renamed = SignatureTensors(edited(graph, rename_keys={"s": "t"}), "serving_default")
    assert list(renamed.outputs) == ["t/indices", "t/values", "t/dense_shape", "v"]
    assert checked(graph, rename_keys={"s": "t"}).agreed == 4
    swapped = SignatureTensors(edited(graph, swap={"y": "x"}), "serving_default")
    assert swapped.outputs["s/values"] == swapped.outputs["v"] != "y:0"


def test_a_classifier_with_other_keys_is_for_predict():
    graph = negation()
    graph.meta.signature_def["serving_default"].method_name = "tensorflow/serving/classify"
    assert edited(graph, rename_keys={"v": "w"}).meta.signature_def["serving_default"].method_name.endswith("predict")


def test_the_check_goes_by_key(tmp_path):
    model = exported(tmp_path)
    assert checked(model, rename_keys={"x": "y", "y": "x"}, rename_signatures={"other": "more"}).agreed == 2
    assert checked(model, drop_signatures=["other"]).agreed == 1
    with pytest.raises(GraphError, match="no output in common"):
        checked(model, drop_signatures=["other"], drop_outputs=["y"], add_outputs={"h": "hidden"})


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"drop_signatures": "serving"}, "no signature 'serving'.*\n.*'serving_default'"),
        ({"rename_signatures": {"other": "serving_default"}}, "two signatures with the key"),
        ({"rename_signatures": {"other": "__saved_model_init_op"}}, "reserved"),
        ({"rename_signatures": {"other": "new"}, "drop_signatures": "other"}, "both renamed and dropped"),
        ({"rename_keys": {"z": "w"}}, "has no key 'z'.*\n.*'x'.*'y'"),
        ({"rename_keys": {"x": "w"}, "drop_signatures": "serving_default"}, "both changed and dropped"),
        ({"add_outputs": {"y": "hidden"}}, "two outputs with the key 'y'"),
        ({"drop_outputs": "x"}, "has no output 'x'"),
        ({"drop_outputs": "y"}, "would have no output"),
        ({"add_outputs": {"h": "hiden"}}, "did you mean 'hidden'"),
    ],
)
def test_bad_keys_are_refused(tmp_path, edits, message):
    with pytest.raises(GraphToolError, match=message):
        edited(exported(tmp_path), **edits)


def test_what_has_no_single_value_is_no_output():
    graph = negation()
    counting_loop(graph, "loop", placeholder(graph, "s", ()).name, "s", "s")
    with pytest.raises(GraphError, match="branch or a loop"):
        edited(graph, add_outputs={"o": "loop/add"})
    with pytest.raises(GraphError, match="no signature to change"):
        edited(starting(), add_outputs={"o": "x"})
