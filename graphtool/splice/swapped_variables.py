"""Copies that would read a variable, when the variable is swapped for a plain tensor."""

from collections.abc import Mapping

from graphtool.diagnostics import GraphError
from graphtool.graph.node import NewNode, Node, Output
from graphtool.ops.traits import FORWARDERS
from graphtool.splice.replacements import Replacements
from graphtool.splice.variable_reads import direct_read, needs_variable
from graphtool.tensors.dtypes import DType


def read_swapped_variables(copies: Mapping[Node, Node], swaps: Replacements) -> list[Node]:
    """Turn the copies that would use such a variable into uses of the tensor. Returns the constants that they need.

    The copies are not in their graph yet. Raises GraphError for one that needs a real variable, such as an update.
    """
    now_values = {old: new.dtype for old, new in swaps.tensors.items() if _is_variable(old) and not _is_variable(new)}
    constants: list[Node] = []
    for original, clone in copies.items() if now_values else ():
        slots = [slot for slot, output in enumerate(original.inputs) if output in now_values]
        signature = original.find_signature()
        if not slots or signature is None or not any(needs_variable(signature.input_dtypes[slot]) for slot in slots):
            continue
        dtype = now_values[original.inputs[slots[0]]]
        if original.op in FORWARDERS and original.op != "IdentityN":
            clone.op, clone.attrs = clone.op.replace("Ref", ""), clone.attrs.updated({"T": dtype})
            now_values |= {output: dtype for output in original.outputs if _is_variable(output)}
        else:
            constants += _read_directly(original, clone, dtype)
    return constants


def _is_variable(output: Output) -> bool:
    return needs_variable(output.dtype)


def _read_directly(original: Node, clone: Node, dtype: DType) -> list[Node]:
    read = direct_read(original, dtype)
    if read is None:
        hint = "swap it for another variable; if a function only reads it, `graphtool optimize` can inline the call"
        message = "it needs a variable, but that is swapped for a plain tensor"
        raise GraphError("type-mismatch", message, original.location, hint)
    private = {name: entry for name, entry in clone.attrs.entries.items() if name.startswith("_")}
    clone.op, clone.attrs, clone.extra = read.op, read.attrs.updated(private), b""
    if read.axis is None:
        return []
    axis = NewNode(clone.graph, f"{clone.name}/axis", "Const", read.axis)
    axis.control_inputs = (clone.inputs[1].node,)  # This puts it in the same loop frame.
    clone.inputs += (Output(axis),)
    return [axis]
