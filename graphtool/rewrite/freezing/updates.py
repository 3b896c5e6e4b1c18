"""The ops that update a variable, and the arithmetic that gives the same new value without one."""

from typing import Any

from graphtool.graph.node import Node, Output
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.traits import UPDATES
from graphtool.rewrite.constants import constant_attrs
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array

_WHOLE = {"Assign": "Identity", "AssignAdd": "Add", "AssignSub": "Sub"}
_SCATTERS = ("Update", "Add", "Sub", "Min", "Max")
_SLICE_ATTRS = ("Index", "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def is_update(node: Node) -> bool:
    """Whether a node changes the variables that it is given, and only then gives anything."""
    return node.op in UPDATES and node.find_signature() is not None


def whole_update(node: Node) -> str | None:
    """Return "Identity", "Add" or "Sub" for a node that assigns, adds to or subtracts from a whole variable."""
    return _WHOLE.get(node.op.removesuffix("VariableOp")) if len(node.inputs) == 2 else None


def silence(update: Node) -> None:
    """Make an update do nothing. One of a ref variable still hands that on."""
    if update.signature.output_dtypes:
        attrs = NO_ATTRS.updated({"T": update.attrs["T"]})
        update.graph.update_node(update, op="RefIdentity", inputs=update.inputs[:1], attrs=attrs)
    else:
        update.graph.update_node(update, op="NoOp", inputs=[], attrs=NO_ATTRS)


def add_beside(beside: Node, op: str, *inputs: Output, **attrs: Any) -> Output:
    """Add a node in another's scope."""
    graph = beside.graph
    return Output(graph.add_node(graph.unique_name(f"{beside.name}/{op}"), op, inputs, attrs, device=beside.device))


def compute_update(node: Node, old: Output) -> bool:
    """Make an update give the variable's new value, from its `old` one. Return False if there is no such op."""
    op, typed = node.op.removeprefix("Resource"), {"T": old.dtype}
    if arithmetic := whole_update(node):
        op, inputs, attrs = arithmetic, [old, node.inputs[1]][arithmetic == "Identity" :], typed
    elif op == "StridedSliceAssign":
        op, inputs = "TensorStridedSliceUpdate", [old, *node.inputs[1:]]
        attrs = typed | {name: node.signature.attrs[name] for name in _SLICE_ATTRS}
    elif (kind := op.removeprefix("Scatter").removeprefix("Nd")) in _SCATTERS:
        inputs = [old, *(node.inputs[1:] if op.startswith("ScatterNd") else _as_rows(node, old))]
        op, attrs = f"TensorScatter{kind}", typed | {"Tindices": node.signature.attrs["Tindices"]}
    else:
        return False
    node.graph.update_node(node, op=op, inputs=inputs, attrs=attrs)
    return True


def _as_rows(scatter: Node, old: Output) -> list[Output]:
    """Return a scatter's indices and updates as rows.

    A scatter's indices have any shape, and its updates may be one scalar. A TensorScatter takes a list of rows.
    """
    _, indices, updates = scatter.inputs
    data, index = old.dtype, indices.dtype.base

    def constant(value: Any) -> Output:
        return add_beside(scatter, "Const", **constant_attrs(as_array(value, dtypes.int32), dtypes.int32).entries)

    def shape_picked_by(rows: Output) -> Output:
        picked = add_beside(
            scatter, "GatherV2", old, rows, constant(0), Tparams=data, Tindices=index, Taxis=dtypes.int32
        )
        return add_beside(scatter, "Shape", picked, T=data)

    flat = add_beside(scatter, "Reshape", indices, constant([-1]), T=index)
    spread = add_beside(scatter, "BroadcastTo", updates, shape_picked_by(indices), T=data)
    return [
        add_beside(scatter, "Reshape", indices, constant([-1, 1]), T=index),
        add_beside(scatter, "Reshape", spread, shape_picked_by(flat), T=data),
    ]
