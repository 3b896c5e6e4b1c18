"""The one walk over every place where a MetaGraph names a node."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from graphtool import proto
from graphtool.diagnostics import plural
from graphtool.graph.meta import collections
from graphtool.graph.names import CONTROL, split_name

NewName = Callable[[str], str | None]

# For each message, the fields that it is useless without, and then those that it can lose.
_NAME_FIELDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "SaverDef": (("filename_tensor_name", "save_tensor_name", "restore_op_name"), ()),
    "VariableDef": (("variable_name", "initializer_name", "snapshot_name"), ("initial_value_name",)),
    "QueueRunnerDef": (("queue_name", "close_op_name", "cancel_op_name"), ("enqueue_op_name",)),
    "CondContextDef": (("pred_name", "pivot_name"), ()),
    "WhileContextDef": (
        ("pivot_name", "pivot_for_pred_name", "pivot_for_body_name"),
        ("loop_exit_names", "loop_enter_names", "maximum_iterations_name"),
    ),
    "CooSparse": (("values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name"), ()),
}
# These fields mean a value, wherever it now comes from. The others mean a particular node.
_VALUE_FIELDS = frozenset(
    {
        "filename_tensor_name",
        "initial_value_name",
        "pred_name",
        "maximum_iterations_name",
        *_NAME_FIELDS["CooSparse"][0],
    }
)


def renamed(mention: str, new_name: NewName) -> str | None:
    """Return "a", "a:1" or "^a" with the node's new name, or None if it has none."""
    name, port = split_name(mention)
    new = new_name(name)
    if new is None:
        return None
    return f"^{new}" if port == CONTROL else new + mention[len(name) :]


class MentionWalk:
    """Asks `new_name` about each mentioned node, and changes only what has another answer than its name."""

    def __init__(self, new_name: NewName, tensors: Mapping[str, str] = {}, frames: Mapping[str, str] = {}) -> None:
        self._new_name = new_name
        self._tensors = tensors
        self._frames = frames

    def visit(self, meta: proto.MetaGraphDef) -> list[str]:
        """Update a MetaGraph, and return a phrase for each thing that was dropped."""
        dropped = [*self._signatures(meta), *self._collections(meta)]
        if meta.HasField("saver_def") and not self.keeps(meta.saver_def):
            meta.ClearField("saver_def")
            dropped.append("saver")
        lost_assets = _retain(meta.asset_file_def, self.keeps)
        if lost_assets:
            dropped.append(plural(lost_assets, "asset"))
        if not self._keeps_objects(meta.object_graph_def, assets_moved=bool(lost_assets)):
            collections.drop_object_graph(meta)
            dropped.append("object graph")
        return dropped

    def keeps(self, message: Any) -> bool:
        """Update one message that names nodes, and return whether all that it needs is still there."""
        if isinstance(message, proto.AssetFileDef):
            return self._keeps_tensor(message.tensor_info)
        needed, optional = _NAME_FIELDS[message.DESCRIPTOR.name]
        for field in optional:
            self._keeps_field(message, field)
        if isinstance(message, proto.CondContextDef | proto.WhileContextDef):
            self._update_context(message)
        return all(self._keeps_field(message, field) for field in needed)

    def _node(self, mention: str) -> str | None:
        return renamed(mention, self._new_name) if mention else mention

    def _value(self, mention: str) -> str | None:
        return self._tensors.get(mention) or self._node(mention)

    def _keeps_field(self, message: Any, field: str) -> bool:
        follow = self._value if field in _VALUE_FIELDS else self._node
        old = getattr(message, field)
        if not isinstance(old, str):
            return not _rename_all(old, follow)
        new = follow(old)
        if new != old:
            setattr(message, field, new or "")
        return new is not None

    def _keeps_tensor(self, info: proto.TensorInfo) -> bool:
        if info.HasField("coo_sparse"):
            return self.keeps(info.coo_sparse)
        if info.HasField("composite_tensor"):
            return all(map(self._keeps_tensor, info.composite_tensor.components))
        # A bare name is a first output if it has a dtype, and else a node, such as the init op.
        new = (self._tensors.get(f"{info.name}:0") if info.dtype else None) or self._value(info.name)
        if new and new != info.name:
            info.name = new
        return new is not None

    def _update_context(self, context: proto.CondContextDef | proto.WhileContextDef) -> None:
        context.context_name = self._frames.get(context.context_name, context.context_name)
        values = context.values_def
        _rename_all(values.values, self._node)
        pairs = {self._node(outer): self._node(inner) for outer, inner in sorted(values.external_values.items())}
        if pairs != dict(values.external_values):
            values.external_values.clear()
            values.external_values.update({outer: inner for outer, inner in pairs.items() if outer and inner})
        _retain(context.nested_contexts, self._keeps_nested)

    def _keeps_nested(self, nested: proto.ControlFlowContextDef) -> bool:
        kind = nested.WhichOneof("ctxt")
        return kind is None or self.keeps(getattr(nested, kind))

    def _signatures(self, meta: proto.MetaGraphDef) -> Iterator[str]:
        for key, signature in sorted(meta.signature_def.items()):
            outputs = self._drop_tensors(signature.outputs)
            inputs = self._drop_tensors(signature.inputs)
            if outputs and not signature.outputs:
                del meta.signature_def[key]
                yield f"signature {key!r}"
                continue
            for name in inputs:
                if name in signature.defaults:
                    del signature.defaults[name]
            yield from (f"input {name!r} of signature {key!r}" for name in inputs)
            yield from (f"output {name!r} of signature {key!r}" for name in outputs)

    def _drop_tensors(self, infos: Any) -> list[str]:
        gone = [key for key in sorted(infos) if not self._keeps_tensor(infos[key])]
        for key in gone:
            del infos[key]
        return gone

    def _collections(self, meta: proto.MetaGraphDef) -> Iterator[str]:
        for key, collection in sorted(meta.collection_def.items()):
            if collection.HasField("node_list"):
                lost = _rename_all(
                    collection.node_list.value, self._node if key in collections.VARIABLE_KEYS else self._value
                )
            else:
                lost = self._update_encoded(key, collection)
            if lost and collections.entries(collection):
                yield f"{lost:,} of the entries of collection {key!r}"
            elif lost:
                del meta.collection_def[key]
                yield f"collection {key!r}"

    def _update_encoded(self, key: str, collection: proto.CollectionDef) -> int:
        def updated(entry: Any, data: bytes) -> bytes | None:
            message = collections.decode_entry(key, entry)
            if message is None:
                return data
            before = message.SerializeToString(deterministic=True)
            if not self.keeps(message):
                return None
            after = message.SerializeToString(deterministic=True)
            return data if after == before else after

        def keeps_any(entry: Any) -> bool:
            data = updated(entry, entry.value)
            entry.value = data or b""
            return data is not None

        lost = _rename_all(collection.bytes_list.value, lambda entry: updated(entry, entry))
        return lost + _retain(collection.any_list.value, keeps_any)

    def _keeps_objects(self, objects: proto.SavedObjectGraph, *, assets_moved: bool) -> bool:
        """Objects refer to one another, and to assets, by position, so one cannot go without all."""
        if assets_moved and any(item.HasField("asset") for item in objects.nodes):
            return False
        constants = [item.constant for item in objects.nodes if item.HasField("constant")]
        return all(self._keeps_field(constant, "operation") for constant in constants)


def _rename_all(entries: Any, follow: Callable[[Any], Any]) -> int:
    """Replace each entry of a repeated scalar field, and return how many had no replacement."""
    old = list(entries)
    new = [entry for entry in map(follow, old) if entry is not None]
    if new != old:
        entries[:] = new
    return len(old) - len(new)


def _retain(messages: Any, keeps: Callable[[Any], bool]) -> int:
    """Delete the entries of a repeated message field that are not kept, and return how many."""
    gone = [index for index, message in enumerate(messages) if not keeps(message)]
    for index in reversed(gone):
        del messages[index]
    return len(gone)
