"""Writing and removing a saver: the ops through which the C++ loader and TensorFlow 1 restore a checkpoint."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphtool import proto
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.slices import Slice
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import SAVERS_KEY, messages
from graphtool.graph.meta.mentions import mentioned_nodes
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.idle_functions import drop_functions
from graphtool.model.resources import add_read, resource_of
from graphtool.model.saved_state import SavedState
from graphtool.ops.traits import VARIABLES
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array, to_bytes
from graphtool.tensors.codec import encode_tensor


def saver_ops(graph: Graph, savers: Iterable[proto.SaverDef] | None = None) -> list[Node]:
    """Return the file name, save op and restore op of these savers, by default the model's own."""
    if savers is None:
        savers = [] if graph.meta is None else [graph.meta.saver_def]
    names = (
        name for each in savers for name in (each.filename_tensor_name, each.save_tensor_name, each.restore_op_name)
    )
    return [node for name in names if (node := graph.get(split_name(name)[0]))]


def remove_savers(graph: Graph) -> None:
    """Remove every saver with the nodes and functions that only it needs. The variables and tables stay."""
    meta = graph.meta
    if meta is None:
        return
    roots = saver_ops(graph, [meta.saver_def, *messages(meta, SAVERS_KEY)])
    meta.ClearField("saver_def")
    meta.collection_def.pop(SAVERS_KEY, None)
    candidates = ancestors(descendants(roots))
    mentioned = set(mentioned_nodes(meta))
    needed = ancestors(node for node in graph if node not in candidates or node.name in mentioned or resource_of(node))
    idle = [node for node in candidates if node not in needed]
    functions = graph.library.used_by(idle)
    graph.remove_nodes(idle)
    drop_functions(graph, functions)


def add_saver(graph: Graph, states: Sequence[SavedState], objects: proto.TrackableObjectGraph | None = None) -> None:
    """Give a graph without a saver one for these variables and tables. What it saves includes `objects`."""

    def add(name: str, op: str, inputs: Sequence[Output] = (), after: Sequence[Node] = (), **attrs: Any) -> Node:
        return graph.add_node(graph.unique_name(name), op, inputs, attrs, after)

    def texts(name: str, value: Any) -> Output:
        tensor = encode_tensor(as_array(value, dtypes.string), dtypes.string)
        return Output(add(f"save/{name}", "Const", value=tensor, dtype=dtypes.string))

    def keyed(pairs: Sequence[tuple[str, str]]) -> list[Output]:
        names, slices = ([to_bytes(text) for text in column] for column in zip(*pairs))
        return [prefix, texts("tensor_names", names), texts("shape_and_slices", slices)]

    prefix = Output(add("saver_filename", "Placeholder", dtype=dtypes.string, shape=()))
    keys = [(tensor.key, _slice_spec(tensor.part)) for state in states for tensor in state.tensors]
    values = [value for state in states for value in _contents(state.node)]
    assignments = []
    if states:
        restored = iter(add("save/RestoreV2", "RestoreV2", keyed(keys), dtypes=[x.dtype.base for x in values]).outputs)
        assignments = [_assign(state.node, [next(restored) for _ in state.tensors]) for state in states]
    if objects is not None:
        keys.append((OBJECT_GRAPH_KEY, ""))
        values.append(texts("objects", objects.SerializeToString(deterministic=True)))
    saving = (
        [add("save/SaveV2", "SaveV2", [*keyed(keys), *values], dtypes=[x.dtype.base for x in values])] if keys else []
    )
    graph.meta = graph.meta or proto.MetaGraphDef()
    saver = graph.meta.saver_def
    saver.filename_tensor_name, saver.version = prefix.name, saver.V2
    saver.save_tensor_name = Output(add("save/saved", "Identity", [prefix], saving, T=dtypes.string)).name
    saver.restore_op_name = add("save/restore_all", "NoOp", after=assignments).name


def _slice_spec(part: Slice | None) -> str:
    if part is None:
        return ""
    extents = ":".join("-" if length < 0 else f"{start},{length}" for start, length in part.extents)
    return " ".join([*map(str, part.full_shape), extents])


def _contents(handle: Node) -> list[Output]:
    if handle.op not in VARIABLES:
        return exported(Output(handle))
    return [add_read(Output(handle), "save/read") if handle.op == "VarHandleOp" else Output(handle)]


def _assign(handle: Node, values: list[Output]) -> Node:
    graph, dtype = handle.graph, values[0].dtype
    if handle.op not in VARIABLES:
        return imported(Output(handle), values)
    op, attrs = "AssignVariableOp", dict[str, Any](dtype=dtype)
    if handle.op != "VarHandleOp":  # The checkpoint was checked against the shape, which may be only partly known.
        op, attrs = "Assign", {"T": dtype, "validate_shape": False}
    return graph.add_node(graph.unique_name("save/assign"), op, [Output(handle), *values], attrs)


def exported(table: Output, like: Node | None = None) -> list[Output]:
    """Add the op that gives a table's keys and values. `like` is the table's own node, if the tensor is not of it."""
    graph, attrs = table.graph, (like or table.node).attrs
    op = "LookupTableExport" if table.dtype.is_ref else "LookupTableExportV2"
    types = {"Tkeys": attrs["key_dtype"], "Tvalues": attrs["value_dtype"]}
    return graph.add_node(graph.unique_name("save/export"), op, [table], types).outputs


def imported(table: Output, contents: Sequence[Output]) -> Node:
    """Add the op that replaces a table's keys and values."""
    graph, op = table.graph, "LookupTableImport" if table.dtype.is_ref else "LookupTableImportV2"
    types = {"Tin": contents[0].dtype, "Tout": contents[1].dtype}
    return graph.add_node(graph.unique_name("save/import"), op, [table, *contents], types)
