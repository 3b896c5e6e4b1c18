"""A MetaGraph's collections. Some hold encoded messages, and only the collection's key says of which kind."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError, Message

from graphtool import proto

VARIABLE_KEYS = frozenset(
    {
        "variables",
        "trainable_variables",
        "local_variables",
        "model_variables",
        "metric_variables",
        "moving_average_variables",
        "global_step",
    }
)
COND_KEY, WHILE_KEY, SAVERS_KEY, ASSETS_KEY = "cond_context", "while_context", "savers", "saved_model_assets"
MAIN_OP_KEY, INIT_SIGNATURE = "saved_model_main_op", "__saved_model_init_op"
# TensorFlow refuses a model in which one of these has two entries.
SINGLE_KEYS = frozenset({"legacy_init_op", MAIN_OP_KEY, "saved_model_train_op", "global_step"})
SETUP_KEYS = frozenset({"init_op", "local_init_op", "table_initializer", "asset_filepaths", "saveable_objects"})

_MESSAGE_NAMES = {
    **dict.fromkeys(VARIABLE_KEYS, "VariableDef"),
    COND_KEY: "CondContextDef",
    WHILE_KEY: "WhileContextDef",
    SAVERS_KEY: "SaverDef",
    "queue_runners": "QueueRunnerDef",
}


def entries(collection: proto.CollectionDef) -> Any:
    """Return the live list of a collection's entries, whatever their kind."""
    return getattr(collection, collection.WhichOneof("kind") or "node_list").value


def decode_entry(key: str, entry: Any) -> Message | None:
    """Return the message in an entry of a bytes or Any list, or None if it is of no kind that names nodes."""
    if isinstance(entry, bytes):
        name, data = _MESSAGE_NAMES.get(key), entry
    else:
        name, data = "AssetFileDef" if entry.TypeName() == "tensorflow.AssetFileDef" else None, entry.value
    try:
        return getattr(proto, name).FromString(data) if name else None
    except DecodeError:
        return None


def messages(meta: proto.MetaGraphDef, key: str) -> Iterator[Any]:
    """Yield decoded copies of the messages in a collection."""
    if key in meta.collection_def:
        collection = meta.collection_def[key]
        for entry in (*collection.bytes_list.value, *collection.any_list.value):
            if (message := decode_entry(key, entry)) is not None:
                yield message


def asset_files(meta: proto.MetaGraphDef) -> list[proto.AssetFileDef]:
    """Return the assets, from both places where TensorFlow has kept them."""
    return [*meta.asset_file_def, *messages(meta, ASSETS_KEY)]


def drop_object_graph(meta: proto.MetaGraphDef) -> bool:
    """Remove the object graph, and return whether there was one.

    Without it, TensorFlow takes the init op's signature for a real one, whose assets lack a feed. So that op moves to
    its older place, a collection.
    """
    if not meta.HasField("object_graph_def"):
        return False
    meta.ClearField("object_graph_def")
    if INIT_SIGNATURE in meta.signature_def and asset_files(meta):
        names = [info.name for info in meta.signature_def[INIT_SIGNATURE].outputs.values()]
        meta.collection_def[MAIN_OP_KEY].node_list.value[:] = names
        del meta.signature_def[INIT_SIGNATURE]
    return True


def signature_key_hint(meta: proto.MetaGraphDef | None, name: str) -> str | None:
    """Return which tensor a name stands for, if it is a signature's key. Callers of a model know only those."""
    signatures = (
        sorted(meta.signature_def.items(), key=lambda item: (item[0] != "serving_default", item[0])) if meta else []
    )
    for key, signature in signatures:
        for infos in (signature.inputs, signature.outputs):
            if name in infos and infos[name].name:
                return f"did you mean {infos[name].name!r}? Signature {key!r} calls that tensor {name!r}"
    return None
