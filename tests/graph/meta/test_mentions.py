import pytest
from google.protobuf import text_format

from graphtool import load, proto
from graphtool.graph.meta.collections import asset_files, drop_object_graph, messages
from graphtool.graph.meta.mentions import (
    extend_collections,
    mentioned_nodes,
    merge_meta,
    rename_functions,
    rename_mentions,
)
from tests.stored_models import MODELS

META = """
saver_def { filename_tensor_name: "file:0" save_tensor_name: "saved:0" restore_op_name: "restore" }
signature_def { key: "predict" value {
  inputs { key: "dense" value { name: "x:0" dtype: DT_FLOAT } }
  inputs { key: "sparse" value { coo_sparse {
    values_tensor_name: "values:0" indices_tensor_name: "indices:0" dense_shape_tensor_name: "size:0" } } }
  outputs { key: "score" value { name: "y:1" dtype: DT_FLOAT } }
  outputs { key: "ragged" value { composite_tensor { components { name: "rows:0" } } } }
  defaults { key: "dense" value { dtype: DT_FLOAT } }
} }
signature_def { key: "__saved_model_init_op" value { outputs { key: "__saved_model_init_op" value { name: "init" } } } }
asset_file_def { tensor_info { name: "vocabulary:0" } filename: "words.txt" }
collection_def { key: "losses" value { node_list { value: "y:1" value: "x:0" } } }
collection_def { key: "table_initializer" value { node_list { value: "init" } } }
collection_def { key: "notes" value { bytes_list { value: "x:0" } } }
collection_def { key: "saved_model_assets" value { any_list { value {
  [type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "labels:0" } filename: "labels.txt" } } } } }
object_graph_def {
  nodes { constant { operation: "table" } }
  nodes { asset {} }
  nodes { function { concrete_functions: "f" concrete_functions: "g" } }
  nodes { bare_concrete_function { concrete_function_name: "f" } }
  nodes { captured_tensor { name: "inner" concrete_function: "g" } }
  concrete_functions { key: "f" value { bound_inputs: 1 } }
  concrete_functions { key: "g" value { bound_inputs: 2 } }
}
"""
NAMES = """file saved restore x values indices size y rows init vocabulary labels table w w/Assign w/read w/start queue
enqueue close cancel loop/cond loop/merge loop/body loop/exit loop/enter loop/if/pred loop/if/pivot"""


def build_meta():
    meta = text_format.Parse(META, proto.MetaGraphDef(), descriptor_pool=proto.POOL)
    branch = {"context_name": "loop/if", "pred_name": "loop/if/pred:0", "pivot_name": "loop/if/pivot:0"}
    encoded = {
        "savers": meta.saver_def,
        "variables": proto.VariableDef(
            variable_name="w:0", initializer_name="w/Assign", snapshot_name="w/read:0", initial_value_name="w/start:0"
        ),
        "queue_runners": proto.QueueRunnerDef(
            queue_name="queue", enqueue_op_name=["enqueue"], close_op_name="close", cancel_op_name="cancel"
        ),
        "while_context": proto.WhileContextDef(
            context_name="loop",
            pivot_name="loop/cond:0",
            pivot_for_pred_name="loop/merge:0",
            pivot_for_body_name="loop/body:0",
            loop_exit_names=["loop/exit:0"],
            loop_enter_names=["loop/enter:0"],
            values_def={"values": ["loop/body:0", "x:0"], "external_values": {"x:0": "loop/enter:0"}},
            nested_contexts=[{"cond_ctxt": branch}],
        ),
    }
    for key, message in encoded.items():
        meta.collection_def[key].bytes_list.value.append(message.SerializeToString())
    return meta


@pytest.fixture
def meta():
    return build_meta()


def test_every_mention_is_found_and_nothing_changes(meta):
    assert sorted(mentioned_nodes(meta)) == sorted(NAMES.split())
    assert meta == build_meta()


def test_looking_at_an_empty_meta_graph_adds_no_fields():
    meta = proto.MetaGraphDef()
    rename_functions(meta, {"f": "g"})
    assert (mentioned_nodes(meta), meta.ByteSize()) == ([], 0)


def test_every_mention_follows_a_rename(meta):
    assert rename_mentions(meta, {name: f"a/{name}" for name in NAMES.split()}, frames={"loop": "a/loop"}) == []
    assert sorted(mentioned_nodes(meta)) == sorted(f"a/{name}" for name in NAMES.split())
    assert meta.signature_def["predict"].outputs["score"].name == "a/y:1"
    assert next(messages(meta, "while_context")).context_name == "a/loop"
    assert meta.collection_def["notes"].bytes_list.value == [b"x:0"]


def test_a_mapped_tensor_redirects_values_but_not_a_variable_or_a_context(meta):
    rename_mentions(meta, {"other": "wrong"}, {"x:0": "other:1", "w:0": "other:0"})
    assert meta.signature_def["predict"].inputs["dense"].name == "other:1"
    assert meta.collection_def["losses"].node_list.value == ["y:1", "other:1"]
    assert next(messages(meta, "variables")).variable_name == "w:0"
    assert "x:0" in next(messages(meta, "while_context")).values_def.external_values


@pytest.mark.parametrize(
    ("gone", "dropped"),
    [
        ("restore", ["collection 'savers'", "saver"]),
        ("x", ["input 'dense' of signature 'predict'", "1 of the entries of collection 'losses'"]),
        ("rows", ["output 'ragged' of signature 'predict'"]),
        ("init", ["signature '__saved_model_init_op'", "collection 'table_initializer'"]),
        ("w/Assign", ["collection 'variables'"]),
        ("w/start", []),
        ("loop/if/pivot", []),
        ("loop/cond", ["collection 'while_context'"]),
        ("labels", ["collection 'saved_model_assets'"]),
        ("vocabulary", ["1 asset", "object graph"]),
        ("table", ["object graph"]),
    ],
)
def test_what_needs_a_removed_node_is_dropped(meta, gone, dropped):
    assert rename_mentions(meta, {gone: None}) == dropped
    assert gone not in mentioned_nodes(meta)


def test_functions_can_swap_names(meta):
    meta.meta_info_def.function_aliases["f"] = "alias"
    rename_functions(meta, {"f": "g", "g": "f"})
    objects = meta.object_graph_def
    assert objects.concrete_functions["g"].bound_inputs == [1]
    assert objects.nodes[2].function.concrete_functions == ["g", "f"]
    assert objects.nodes[3].bare_concrete_function.concrete_function_name == "g"
    assert objects.nodes[4].captured_tensor.concrete_function == "f"
    assert dict(meta.meta_info_def.function_aliases) == {"g": "alias"}


def test_copies_join_collections_and_get_contexts(meta):
    copied = [name for name in NAMES.split() if name.startswith("loop/")] + ["y", "init", "w"]
    extend_collections(meta, {name: f"c/{name}" for name in copied})
    assert meta.collection_def["losses"].node_list.value == ["y:1", "x:0", "c/y:1"]
    assert meta.collection_def["table_initializer"].node_list.value == ["init"]
    assert len(list(messages(meta, "variables"))) == 1
    original, copy = messages(meta, "while_context")
    assert (original.context_name, copy.context_name) == ("loop", "c/loop")
    assert dict(copy.values_def.external_values) == {"x:0": "c/loop/enter:0"}
    assert copy.nested_contexts[0].cond_ctxt.pivot_name == "c/loop/if/pivot:0"


def test_a_context_copied_without_its_parent_gets_an_entry_of_its_own(meta):
    extend_collections(meta, {"loop/if/pivot": "c/loop/if/pivot"})
    assert [context.pred_name for context in messages(meta, "cond_context")] == ["loop/if/pred:0"]


def test_merging_into_nothing_gives_the_other(meta):
    merged = proto.MetaGraphDef()
    meta.ClearField("object_graph_def")
    assert merge_meta(merged, meta) == []
    assert merged == meta


def test_merging_keeps_both_where_a_model_can_have_two(meta):
    assert merge_meta(meta, build_meta()) == ["signature '__saved_model_init_op'"]
    assert (
        len(meta.collection_def["savers"].bytes_list.value)
        == len(build_meta().collection_def["savers"].bytes_list.value) * 2 + 1
    )
    assert sorted(meta.signature_def) == ["__saved_model_init_op", "predict", "predict_1"]
    assert len(asset_files(meta)) == len(meta.collection_def["losses"].node_list.value) == 4


def test_without_an_object_graph_the_init_op_of_a_model_with_assets_moves_to_a_collection():
    meta = load(MODELS / "lookup").meta
    (init,) = meta.signature_def["__saved_model_init_op"].outputs.values()
    name = init.name
    assert drop_object_graph(meta)
    assert "__saved_model_init_op" not in meta.signature_def
    assert meta.collection_def["saved_model_main_op"].node_list.value == [name]
    assert not drop_object_graph(meta)
