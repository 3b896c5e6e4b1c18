"""A MetaGraph mentions nodes and functions by name. These functions keep the mentions true when the graph changes.

Those that can lose something return a phrase for each loss, such as "signature 'predict'".
"""

from collections.abc import Iterator, Mapping
from typing import Any

from graphtool import proto
from graphtool.graph.meta import collections
from graphtool.graph.meta.mention_walk import MentionWalk, renamed
from graphtool.graph.names import free_name, split_name

# TensorFlow keeps a SavedModel's init op and train op as signatures whose keys start with this.
RESERVED_SIGNATURES = "__saved_model_"
_NEVER_JOINED = collections.VARIABLE_KEYS | collections.SINGLE_KEYS | collections.SETUP_KEYS | {collections.SAVERS_KEY}


def rename_mentions(
    meta: proto.MetaGraphDef,
    nodes: Mapping[str, str | None],
    tensors: Mapping[str, str] = {},
    frames: Mapping[str, str] = {},
) -> list[str]:
    """Follow, in place, the renaming of nodes (None for one that is gone), and return what had to be dropped.

    `tensors` ("a:0" to its final name, "b:1") overrides `nodes` wherever a tensor is meant for its value. `frames`
    holds new frame names, which while contexts are named after.
    """
    return MentionWalk(lambda name: nodes.get(name, name), tensors, frames).visit(meta)


def mentioned_nodes(meta: proto.MetaGraphDef) -> list[str]:
    """Return the names of the nodes that a MetaGraph mentions, each once."""
    names: dict[str, str] = {}
    MentionWalk(lambda name: names.setdefault(name, name)).visit(meta)
    return list(names)


def tensor_names(info: proto.TensorInfo) -> Iterator[str]:
    """Yield the tensors of a signature's input or output: one, or the parts of a sparse or composite tensor."""
    if info.HasField("coo_sparse"):
        sparse = info.coo_sparse
        yield from (sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name)
    elif info.HasField("composite_tensor"):
        for component in info.composite_tensor.components:
            yield from tensor_names(component)
    else:
        yield info.name


def rename_functions(meta: proto.MetaGraphDef, names: Mapping[str, str]) -> None:
    """Follow, in place, the renaming of library functions."""
    for by_function in (meta.meta_info_def.function_aliases, meta.object_graph_def.concrete_functions):
        _rename_keys(by_function, names)
    for item in meta.object_graph_def.nodes:
        if item.function.concrete_functions:
            item.function.concrete_functions[:] = [names.get(old, old) for old in item.function.concrete_functions]
        if (old := item.bare_concrete_function.concrete_function_name) in names:
            item.bare_concrete_function.concrete_function_name = names[old]
        if (old := item.captured_tensor.concrete_function) in names:
            item.captured_tensor.concrete_function = names[old]


def _rename_keys(mapping: Any, names: Mapping[str, str]) -> None:
    moved = {old: mapping[old] for old in mapping if old in names}
    values = {old: value if isinstance(value, str) else value.SerializeToString() for old, value in moved.items()}
    for old in moved:
        del mapping[old]
    for old, value in values.items():
        if isinstance(value, str):
            mapping[names[old]] = value
        else:
            mapping[names[old]].ParseFromString(value)


def extend_collections(meta: proto.MetaGraphDef, copies: Mapping[str, str], frames: Mapping[str, str] = {}) -> None:
    """Have each copy (by its original's name) join its original's collections, and give copied contexts entries.

    What sets the model up is not doubled: variables, savers and init ops. `frames` holds the copies' frame names.
    """
    for key, collection in meta.collection_def.items():
        if key not in _NEVER_JOINED and collection.HasField("node_list"):
            present = set(collection.node_list.value)
            joining = [renamed(name, copies.get) for name in collection.node_list.value]
            collection.node_list.value.extend(name for name in joining if name and name not in present)
    pending = [
        context for key in (collections.COND_KEY, collections.WHILE_KEY) for context in collections.messages(meta, key)
    ]
    for context in pending:
        if split_name(context.pivot_name)[0] not in copies:
            pending += [getattr(inner, kind) for inner in context.nested_contexts if (kind := inner.WhichOneof("ctxt"))]
            continue
        _copy_context(context, copies, frames)
        key = collections.COND_KEY if isinstance(context, proto.CondContextDef) else collections.WHILE_KEY
        meta.collection_def[key].bytes_list.value.append(context.SerializeToString(deterministic=True))


def _copy_context(context: Any, copies: Mapping[str, str], frames: Mapping[str, str]) -> None:
    """A node belongs to one context, so the copy's holds only copies. What it takes from outside may be shared."""
    pivot = split_name(context.pivot_name)[0]
    scope = copies[pivot].removesuffix(pivot) if copies[pivot].endswith(pivot) else f"{copies[pivot]}/"
    names: dict[str, str] = {}
    outside: set[str] = set()
    pending = [context]
    for each in pending:
        names[each.context_name] = frames.get(each.context_name, scope + each.context_name)
        taken = [
            *each.values_def.external_values,
            getattr(each, "pred_name", ""),
            getattr(each, "maximum_iterations_name", ""),
        ]
        outside.update(split_name(name)[0] for name in taken)
        pending += [getattr(inner, kind) for inner in each.nested_contexts if (kind := inner.WhichOneof("ctxt"))]
    MentionWalk(lambda name: copies.get(name, name if name in outside else None), frames=names).keeps(context)


def merge_meta(into: proto.MetaGraphDef, other: proto.MetaGraphDef) -> list[str]:
    """Add to `into` what `other` holds, whose mentions must already be the merged graph's. Return what was dropped.

    A signature whose key is taken gets a suffix. Where a model has only one, as with the init op, `into` keeps its
    own. An object graph describes a whole model, and is never merged.
    """
    if other.HasField("saver_def") and into.HasField("saver_def"):
        into.collection_def[collections.SAVERS_KEY].bytes_list.value.append(other.saver_def.SerializeToString())
    elif other.HasField("saver_def"):
        into.saver_def.CopyFrom(other.saver_def)
    into.asset_file_def.extend(other.asset_file_def)
    _merge_info(into, other)
    return [*_merge_signatures(into, other), *_merge_collections(into, other)]


def _merge_info(into: proto.MetaGraphDef, other: proto.MetaGraphDef) -> None:
    if not other.HasField("meta_info_def"):
        return
    own, added = into.meta_info_def, other.meta_info_def
    if not into.HasField("meta_info_def"):
        own.CopyFrom(added)
        return
    listed = {op.name for op in own.stripped_op_list.op}
    own.stripped_op_list.op.extend(op for op in added.stripped_op_list.op if op.name not in listed)
    own.function_aliases.update({**added.function_aliases, **own.function_aliases})
    own.stripped_default_attrs |= added.stripped_default_attrs


def _merge_signatures(into: proto.MetaGraphDef, other: proto.MetaGraphDef) -> Iterator[str]:
    for key, signature in sorted(other.signature_def.items()):
        if key in into.signature_def and key.startswith(RESERVED_SIGNATURES):
            yield f"signature {key!r}"
            continue
        free = free_name(key, into.signature_def, reserved=other.signature_def)
        into.signature_def[free].CopyFrom(signature)


def _merge_collections(into: proto.MetaGraphDef, other: proto.MetaGraphDef) -> Iterator[str]:
    for key, collection in sorted(other.collection_def.items()):
        own = into.collection_def[key]
        same_kind = own.WhichOneof("kind") == collection.WhichOneof("kind")
        if collections.entries(own) and (key in collections.SINGLE_KEYS or not same_kind):
            yield f"collection {key!r}"
        else:
            own.MergeFrom(collection)
