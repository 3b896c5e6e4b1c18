"""The ops that read a variable through its handle, and what reads a plain tensor in their place."""

from typing import NamedTuple

from graphtool.graph.node import Node, Output
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType


def needs_variable(dtype: DType) -> bool:
    return dtype.is_ref or dtype is dtypes.resource


def held_dtype(tensor: Output) -> DType:
    """Return the dtype of a tensor's or a variable's value."""
    dtype: DType = tensor.node.signature.attrs["dtype"] if tensor.node.op == "VarHandleOp" else tensor.dtype
    return dtype.base


class DirectRead(NamedTuple):
    """An op that takes the same inputs and then, where `axis` is set, a Const with those attrs."""

    op: str
    attrs: Attrs
    axis: Attrs | None = None


def direct_read(node: Node, dtype: DType) -> DirectRead | None:
    """Return what does this node's job when its first input is a tensor of `dtype`; None if it is no such read."""
    attrs = node.signature.attrs
    match node.op:
        case "ReadVariableOp":
            return DirectRead("Identity", NO_ATTRS.updated({"T": dtype}))
        case "VariableShape":
            return DirectRead("Shape", NO_ATTRS.updated({"T": dtype, "out_type": attrs["out_type"]}))
        case "ResourceGatherNd":
            return DirectRead("GatherNd", NO_ATTRS.updated({"Tparams": dtype, "Tindices": attrs["Tindices"]}))
        case "ResourceGather":
            values = {"Tparams": dtype, "Tindices": attrs["Tindices"], "Taxis": dtypes.int32}
            axis = NO_ATTRS.updated({"dtype": dtypes.int32, "value": attrs["batch_dims"]}, {"value": "tensor"})
            return DirectRead("GatherV2", NO_ATTRS.updated({**values, "batch_dims": attrs["batch_dims"]}), axis)
    return None
