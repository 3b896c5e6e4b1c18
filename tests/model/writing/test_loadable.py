"""What `save` makes of a model, and that `validate` finds, and `repair` mends, each way of getting that wrong."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphtool
from graphtool import Graph, GraphError, Output, load, proto, raw_ops, repair, save
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.graph.library import all_graphs
from graphtool.model.names import Names
from graphtool.model.object_graph.reader import children, signature_objects
from graphtool.model.state import set_variable
from graphtool.validate import validate
from tests.builders import add, placeholder
from tests.stored_models import ANSWERS, METAS, MODELS, assert_answers, copied, load_model
from tests.whole_models import X, dense_answer, dense_model, functions_of, served, word_model, written

WARM_UP = Path("assets.extra/tf_serving_warmup_requests")


@pytest.fixture
def model():
    dense_model("model", 3)
    Path("model/keras_metadata.pb").write_bytes(b"layers")
    Path("model/assets.extra").mkdir()
    Path("model", WARM_UP).write_bytes(b"requests")
    return load("model")


def extras(folder="out"):
    return [Path(folder, name).exists() for name in ("keras_metadata.pb", WARM_UP)]


@pytest.mark.parametrize("name", ["flow", "lookup"])
def test_a_model_that_fits_is_written_as_it_is(name):
    assert save(load_model(name), "out") == []
    old, new = (
        proto.SavedModel.FromString(Path(each, "saved_model.pb").read_bytes()) for each in (MODELS / name, "out")
    )
    assert old == new
    assert (
        Path("out/variables/variables.index").read_bytes() == (MODELS / name / "variables/variables.index").read_bytes()
    )


def test_a_new_signature_joins_the_objects_and_leaves_their_functions(model):
    graphtool.add_signature(model, {"x": "x"}, {"h": "hidden/Mul"}, "inner")
    result = written(model)
    assert set(signature_objects(result.meta.object_graph_def)) == {"inner", "serving_default"}
    assert (functions_of(result), extras()) == (["other", "serve"], [True, True])
    np.testing.assert_array_equal(served(result, "inner", x=X)["h"], 3 * X)


def test_a_signature_may_start_behind_what_another_result_of_the_call_needs():
    def layers(x):
        hidden = raw_ops.Neg(x=x, name="hidden")
        return {"early": hidden * 5, "late": raw_ops.Abs(x=hidden, name="cut") * 2}

    module = graphtool.Module()
    module.serve = graphtool.function(layers, input_signature=[graphtool.TensorSpec((None, 2), "float32", "x")])
    graphtool.saved_model.save(module, "model", signatures=module.serve)
    model = load("model")
    with pytest.raises(GraphError, match="not among the inputs"):
        graphtool.add_signature(model, {"h": "cut"}, {"early": "early"}, "tail")
    graphtool.add_signature(model, {"h": "cut"}, {"late": "late"}, "tail")
    result = written(model)
    np.testing.assert_array_equal(served(result, "tail", h=X)["late"], 2 * X)
    np.testing.assert_equal(served(result, x=X), {"early": -5 * X, "late": 2 * abs(X)})
    assert functions_of(result) == ["serve"]


def test_a_branch_elsewhere_does_not_tie_a_cut_to_the_reads_before_it():
    module = graphtool.Module()
    module.rows = graphtool.Variable(X)

    def layers(ids):
        rows = raw_ops.ResourceGather(resource=module.rows.handle, indices=ids, dtype="float32")
        return {"y": raw_ops.Abs(x=rows, name="cut") * 2}

    module.serve = graphtool.function(layers, input_signature=[graphtool.TensorSpec((None,), "int32", "ids")])
    graphtool.saved_model.save(module, "model", signatures=module.serve)
    model = load("model")
    placeholder(model, "flag", (), "bool")
    add(model, "switch", "Switch", "flag", "flag", T="bool")
    graphtool.add_signature(model, {"h": "cut"}, {"y": "y"}, "tail")
    np.testing.assert_array_equal(served(model, "tail", h=X)["y"], 2 * X)


def test_the_list_of_variables_has_no_gap_where_one_was_dropped(cli):
    graph = Graph()
    placeholder(graph, "x", (None, 2))
    for name in "ab":
        add(graph, name, "VarHandleOp", dtype="float32", shape=(), shared_name=name)
    add(graph, "read", "ReadVariableOp", "b", dtype="float32")
    add(graph, "y", "Mul", "x", "read")
    save(graph, "bare.pb")
    values = write_checkpoint("values", {"a": np.float32(1), "b": np.float32(2)})
    cli("convert", "bare.pb", "--checkpoint", values, "--input", "x=x", "--output", "y=y", "-o", "both")
    cli("optimize", "both", "--pass", "drop-unused-variables", "-o", "one")
    for folder, indices in (("both", ["0", "1"]), ("one", ["0"])):
        objects = load(folder).meta.object_graph_def
        assert list(children(objects, children(objects, 0)["variables"])) == indices


def test_a_renamed_signature_takes_the_warm_up_requests_with_it(model):
    model.meta.signature_def["predict"].CopyFrom(model.meta.signature_def["serving_default"])
    del model.meta.signature_def["serving_default"]
    assert (functions_of(written(model)), extras()) == (["other", "serve"], [True, False])


def test_an_edit_inside_a_function_keeps_only_the_functions_that_share_it(model):
    relu = Names(model).place("hidden/Relu").node
    relu.graph.update_node(relu, op="Abs")
    (warning, *_) = save(model, "out")
    assert "'other'" in warning.message
    result = written(model)
    assert (functions_of(result), extras()) == (["serve"], [False, False])
    np.testing.assert_array_equal(served(result, x=X)["y"], 6 * abs(X))


def test_an_edit_at_the_top_level_keeps_none(model):
    call = Names(model).place("y").node
    negated = model.add_node("negated", "Neg", [call.inputs[0]], {"T": "float32"})
    model.update_node(call, inputs=[Output(negated), *call.inputs[1:]])
    result = written(model)
    assert (functions_of(result), extras()) == ([], [False, False])
    np.testing.assert_array_equal(served(result, x=X)["y"], dense_answer(-X, 3))
    assert graphtool.load_checkpoint("out")["spare/.ATTRIBUTES/VARIABLE_VALUE"].tolist() == [10, 10]


def test_a_stale_function_does_not_come_back_through_a_meta_file(model):
    relu = Names(model).place("hidden/Relu").node
    relu.graph.update_node(relu, op="Abs")
    save(model, "step.meta")
    assert functions_of(written(load("step.meta"))) == ["serve"]


def test_saving_twice_changes_nothing_more(model):
    graphtool.add_signature(model, {"x": "x"}, {"h": "hidden/Mul"}, "inner")
    written(written(model, "once"), "twice")
    assert Path("once/saved_model.pb").read_bytes() == Path("twice/saved_model.pb").read_bytes()


def test_another_value_leaves_all_functions(model):
    set_variable(model, model["hidden/kernel"], np.float32([5, 5]))
    result = written(pickle.loads(pickle.dumps(model)))
    assert (functions_of(result), extras()) == (["other", "serve"], [True, True])
    np.testing.assert_array_equal(served(result, x=X)["y"], dense_answer(X, 5))


def test_values_come_from_another_checkpoint_by_key_or_by_name(model):
    dense_model("later", 7)
    by_name = graphtool.write_checkpoint("named", {"hidden/kernel": np.float32([4, 4])})
    for checkpoint, scale, kept in (("later", 7, []), (by_name, 4, ["spare"])):
        assert graphtool.use_checkpoint(model, checkpoint) == kept
        np.testing.assert_array_equal(served(written(model), x=X)["y"], dense_answer(X, scale))
    with pytest.raises(GraphError, match=r"float32 \[2\], but 'hidden/kernel' is float32 \[3\]"):
        graphtool.use_checkpoint(model, graphtool.write_checkpoint("wide", {"hidden/kernel": np.float32([1, 2, 3])}))


@pytest.mark.parametrize("name", METAS)
def test_a_training_graph_becomes_a_model_with_an_object_graph_unless_it_has_refs(name):
    graph, (answer, *_) = load_model(name), ANSWERS[name]
    graphtool.add_signature(graph, {key: key for key in answer["feeds"]}, {key: key for key in answer["results"]})
    save(graph, "out")
    result = load("out")
    assert [finding.code for finding in validate(result) if finding.severity == "error"] == []
    has_refs = any(node.op == "VariableV2" for node in result)
    assert (
        result.meta.HasField("object_graph_def") == (OBJECT_GRAPH_KEY in graphtool.load_checkpoint("out")) != has_refs
    )
    assert_answers(name, result, graphtool.Session(result).run)


def test_a_model_whose_signature_reads_variables_without_values_is_refused(model):
    shutil.rmtree("model/variables")
    with pytest.raises(GraphError, match="1 variable without a value: 'hidden/kernel'"):
        save(load("model"), "out")
    assert not Path("out").exists()


def test_a_table_file_beside_the_model_becomes_an_asset_and_no_other():
    model = word_model("words", ["a", "b"], init=False)
    assert Path("words/assets/words.txt").read_text() == "a\nb\n"
    assert served(model, word=["b"])["index"].tolist() == [1]
    Path("apart").mkdir()
    Path("words.txt").write_text("secret\n")
    shutil.copy("words_files/model.meta", "apart")
    with pytest.raises(GraphError, match="not in the model's folder"):
        save(load("apart/model.meta"), "out")


def damaged(folder, change):
    """Change a SavedModel's file behind `save`'s back."""
    path = Path(folder, "saved_model.pb")
    message = proto.SavedModel.FromString(path.read_bytes())
    change(message.meta_graphs[0])
    path.write_bytes(message.SerializeToString())
    return load(folder)


def rename_signature(meta):
    meta.signature_def["predict"].CopyFrom(meta.signature_def["serving_default"])


def swap_handles(meta):
    call = next(node for node in meta.graph_def.node if node.op == "StatefulPartitionedCall")
    call.input[1] = "spare"


def add_negation(meta):
    output = meta.signature_def["serving_default"].outputs["y"]
    meta.graph_def.node.add(name="negated", op="Neg", input=[output.name], attr={"T": {"type": "DT_FLOAT"}})
    output.name = "negated:0"


def empty_saver(meta):
    next(node for node in meta.graph_def.node if node.name == meta.saver_def.restore_op_name).ClearField("input")


def hollow_init_op(meta):
    meta.signature_def["__saved_model_init_op"].method_name = "init"


@pytest.mark.parametrize(
    ("change", "code", "answer"),
    [
        (rename_signature, "stale-objects", dense_answer(X, 3)),
        (swap_handles, "stale-objects", dense_answer(X, 10)),
        (add_negation, "stale-objects", -dense_answer(X, 3)),
        (empty_saver, "uninitialized", dense_answer(X, 3)),
        (lambda meta: meta.ClearField("saver_def"), "uninitialized", dense_answer(X, 3)),
        (lambda meta: meta.ClearField("object_graph_def"), "stale-objects", dense_answer(X, 3)),
        (hollow_init_op, "bad-init-op", dense_answer(X, 3)),
    ],
)
def test_validate_finds_and_repair_mends(model, change, code, answer):
    broken = damaged("model", change)
    assert code in {finding.code for finding in validate(broken)}
    np.testing.assert_array_equal(served(written(repair(broken)), x=X)["y"], answer)


def test_repair_drops_the_functions_of_an_object_graph_that_serves_another_model(model):
    assert functions_of(written(repair(damaged("model", add_negation)))) == []


def test_a_checkpoint_without_its_object_graph_is_found_and_mended(model):
    tensors = {key: value for key, value in graphtool.load_checkpoint("model").items() if key != OBJECT_GRAPH_KEY}
    graphtool.write_checkpoint("bare", tensors)
    for file in Path().glob("bare.*"):
        file.replace(f"model/variables/variables{file.suffix}")
    assert [finding.code for finding in validate(load("model"))] == ["stale-objects"]
    np.testing.assert_array_equal(served(written(repair(load("model"))), x=X)["y"], dense_answer(X, 3))


def drop_init_op(meta):
    del meta.signature_def["__saved_model_init_op"], meta.collection_def["saved_model_main_op"]


def two_init_ops(meta):
    del meta.signature_def["__saved_model_init_op"]
    meta.collection_def["saved_model_main_op"].node_list.value.append(meta.saver_def.restore_op_name)


@pytest.mark.parametrize(("change", "code"), [(drop_init_op, "uninitialized"), (two_init_ops, "bad-init-op")])
def test_a_table_that_loading_does_not_fill_is_found_and_mended(tmp_path, change, code):
    broken = damaged(copied("lookup", tmp_path), change)
    assert code in {finding.code for finding in validate(broken)}
    result = written(repair(broken))
    assert_answers("lookup", result, graphtool.Session(result).run)
    assert served(result, "greet") == {"text": b"hello"}


def test_a_graph_def_under_a_saved_models_name_is_an_error():
    Path("folder").mkdir()
    Path("folder/saved_model.pb").write_bytes(load_model("flow").as_graph_def().SerializeToString())
    assert "not-a-saved-model" in {finding.code for finding in validate(load("folder"))}


def test_a_failed_signature_leaves_the_calls_closed(model):
    before = model.as_graph_def()
    with pytest.raises(GraphError, match="not among the inputs"):
        graphtool.add_signature(model, {}, {"h": "hidden/Relu"}, "inner")
    assert model.as_graph_def() == before


def test_forgetting_recorded_shapes_and_colocations_is_no_edit(model):
    relu = Names(model).place("hidden/Relu").node
    relu.graph.update_node(relu, attrs=relu.attrs.updated({"_output_shapes": [None], "_class": ["loc:@x"]}))
    assert (functions_of(written(model)), extras()) == (["other", "serve"], [True, True])


def test_signatures_are_written_so_that_both_loaders_can_call_them():
    graph = Graph()
    graph.add_node("x", "Placeholder", attrs={"dtype": "float32"})
    graphtool.add_signature(graph, {"in": "x"}, {"same": "x"})
    result = written(graph)
    assert result.meta.signature_def["serving_default"].outputs["same"].name == "x/value:0"
    assert list(signature_objects(result.meta.object_graph_def)) == ["serving_default"]


def test_an_edit_of_every_traced_copy_keeps_the_functions_but_not_the_keras_layers(model):
    for relu in [node for body in all_graphs(model) for node in body if node.op == "Relu"]:
        relu.graph.update_node(relu, op="Abs")
    assert (functions_of(written(model)), extras()) == (["other", "serve"], [False, False])


def test_nothing_waits_for_a_node_that_a_signature_feeds():
    graph = Graph()
    placeholder(graph, "x")
    add(graph, "middle", "Neg", "x", T="float32")
    add(graph, "y", "Neg", "middle", "^middle", T="float32")
    graphtool.add_signature(graph, {"middle": "middle"}, {"y": "y"})
    assert [node.name for node in written(graph)["y"].control_inputs] == ["middle/fed"]


@pytest.mark.parametrize("name", ["ref", "resource"])
def test_a_partitioned_variable_is_set_as_a_whole(cli, name):
    whole, graph = np.arange(12, dtype=np.float32).reshape(6, 2), Graph()
    np.save("whole.npy", whole)
    graphtool.import_graph_def(load_model(name), name="net", graph=graph)
    graphtool.add_signature(graph, {}, {"part": "net/embedding/part_1"})
    save(graph, "model")
    cli("checkpoint", "set", "model", "net/embedding=whole.npy", "-o", "values")
    cli("convert", "model", "--checkpoint", "values", "-o", "by_checkpoint")
    cli("edit", "model", "--set-variable", "net/embedding=whole.npy", "-o", "by_edit")
    for folder in ("by_checkpoint", "by_edit"):
        np.testing.assert_array_equal(served(load(folder))["part"], whole[3:])


def test_a_table_that_no_object_fills_is_found_and_mended(tmp_path):
    def drop_initializers(meta):
        for child in (child for item in meta.object_graph_def.nodes for child in item.children):
            child.local_name = child.local_name.replace("_initialize", "_idle")

    broken = damaged(copied("lookup", tmp_path), drop_initializers)
    assert [finding.location.node for finding in validate(broken)] == ["hash_table"]
    written(repair(broken))


def test_a_swap_that_no_way_of_calling_the_model_would_see_is_refused(model):
    del model.meta.signature_def["serving_default"]
    with pytest.raises(GraphError, match="no signature reads 'hidden/kernel'"):
        graphtool.edited(model, swap={"hidden/kernel": "spare"})


def test_a_signature_that_begins_before_a_call_gets_placeholders_of_its_own(model):
    chained = graphtool.chain([model, model])
    graphtool.add_signature(chained, {"middle": "model/StatefulPartitionedCall"}, {"y": "y"}, "late")
    result = written(chained)
    assert result.node(result.meta.signature_def["late"].inputs["middle"].name).op == "Placeholder"
    np.testing.assert_array_equal(served(result, "late", middle=X)["y"], dense_answer(X, 3))


def test_a_partitioned_model_takes_its_values_back_from_its_saved_model():
    graph = load_model("resource")
    graphtool.add_signature(graph, {}, {"part": "embedding/part_1"})
    expected = served(graph)["part"]
    save(graph, "model")
    graphtool.use_checkpoint(graph, "model")
    np.testing.assert_array_equal(served(graph)["part"], expected)


def test_statistics_that_were_traced_as_constants_cannot_be_set():
    root = graphtool.Module()
    root.mean = graphtool.Variable(np.float32([1, 2]), name="mean")
    spec = graphtool.TensorSpec((None, 2), "float32")
    root.serve = graphtool.function(lambda x: x - np.float32([1, 2]), input_signature=[spec])
    graphtool.saved_model.save(root, "model")
    assert graphtool.use_checkpoint(load("model"), "model") == []
    with pytest.raises(GraphError, match="statistics as constants"):
        graphtool.edited(load("model"), variables={"mean": [0, 0]})
    with pytest.raises(GraphError, match="statistics as constants"):
        graphtool.use_checkpoint(load("model"), graphtool.write_checkpoint("other", {"mean": np.float32([0, 0])}))


def test_the_own_functions_go_when_a_copy_replaces_the_default_signature(model):
    graphtool.copy("y", {"hidden/Relu": "hidden/Mul"}, graph=model, as_signature="linear")
    both = written(model, "both")
    assert functions_of(both) == ["other", "serve"]
    moved = graphtool.edited(both, drop_signatures=["serving_default"], rename_signatures={"linear": "serving_default"})
    assert functions_of(written(moved)) == []
    assert extras() == [False, False]


def test_input_keys_that_python_cannot_tell_apart_are_refused():
    graph = Graph()
    first, second = placeholder(graph, "first"), placeholder(graph, "second")
    graphtool.add_signature(graph, {"a-b": first, "a_b": second}, {"y": add(graph, "sum", "AddV2", "first", "second")})
    with pytest.raises(GraphError, match="are both 'a_b'"):
        save(graph, "out")


def test_a_returned_variable_is_read_after_all_that_may_update_it(model):
    result = written(graphtool.edited(model, add_outputs={"kernel": "hidden/kernel"}))
    outputs = result.meta.signature_def["serving_default"].outputs
    assert list(result.node(outputs["kernel"].name).control_inputs) == [result.node(outputs["y"].name)]
    np.testing.assert_array_equal(served(result, x=X)["kernel"], [3, 3])


def test_an_anonymous_table_is_not_moved_into_new_objects(model):
    table = model.add_node("table", "AnonymousHashTable", attrs={"key_dtype": "int64", "value_dtype": "int64"})
    graphtool.add_signature(model, {}, {"n": model.add_node("n", "LookupTableSizeV2", [Output(table)])}, "size")
    with pytest.raises(GraphError, match="anonymous table"):
        save(model, "out")


def test_imported_models_do_not_share_a_batching_queue(model):
    attrs = {"shared_name": "batch/", "f": proto.AttrValue(func={"name": next(iter(model.library))})}
    attrs |= {"Tin": ["float32"], "Tcaptured": [], "Tout": ["float32"], "num_batch_threads": 1}
    model.add_node(
        "batched",
        "BatchFunction",
        [Output(placeholder(model, "rows"))],
        attrs | {"max_batch_size": 2, "batch_timeout_micros": 1},
    )
    graphtool.import_graph_def(model.clone(), graph=model, name="second")
    assert [model[name].attrs["shared_name"] for name in ("batched", "second/batched")] == ["batch/", "second/batch/"]


def test_a_table_that_only_a_stray_saver_restores_is_not_served_empty(model):
    kinds = {"key_dtype": "int64", "value_dtype": "int64"}
    table = Output(model.add_node("table", "MutableHashTableV2", attrs=kinds))
    graphtool.add_signature(model, {}, {"n": model.add_node("n", "LookupTableSizeV2", [table])}, "size")
    assert served(written(model, "never_saved"), "size") == {"n": 0}
    with model.as_default():
        keys, values = raw_ops.RestoreV2(
            prefix="", tensor_names=["k", "v"], shape_and_slices=["", ""], dtypes=["int64"] * 2
        )
        raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values, name="stray/restore_all")
    with pytest.raises(GraphError, match="only a saver that no loader runs"):
        save(model, "out")


@pytest.mark.parametrize("prefix", [".ATTRIBUTES", "a.ATTRIBUTES", "a/.ATTRIBUTES"])
def test_a_prefix_does_not_change_where_the_loader_splits_a_key(cli, model, prefix):
    dense_model("second", 3)
    save(model, "first")
    assert cli("import", "second", "--into", "first", "--name", prefix, "-o", "out").exit_code == 0
    keys = set(graphtool.load_checkpoint("out").get_variable_to_shape_map()) - {OBJECT_GRAPH_KEY}
    assert [key.partition(".ATTRIBUTES")[2] for key in keys] == ["/VARIABLE_VALUE"] * 4
    np.testing.assert_array_equal(served(load("out"), "serving_default_1", x=X)["y"], dense_answer(X, 3))
