"""Ops' signatures, and whether they run."""

from fnmatch import fnmatchcase
from typing import Any

from graphtool import proto
from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.opdefs.registry import find_op, op_names
from graphtool.opdefs.spec import Arg
from graphtool.opdefs.values import decode_value, kind_of
from graphtool.ops import traits
from graphtool.ops.registry import find_record, ops_with_onnx_rule
from graphtool.runtime.kernels import can_run
from graphtool.runtime.support import running_ops, verdict
from graphtool.tensors.shapes import format_shape


def list_ops(pattern: str = "*") -> dict[str, bool]:
    """Return whether each op runs, for those whose names match a pattern such as "*Conv*" in any letter case."""
    return {op: runs for op, runs in running_ops().items() if fnmatchcase(op.lower(), pattern.lower())}


def exporting_ops() -> frozenset[str]:
    """Return the ops that can be exported to ONNX. A node is still refused if its attrs or dtypes cannot be."""
    # These have no rule of their own: they are inputs, are frozen or inlined, or are raised to If, While and lists.
    prepared = traits.PLACEHOLDERS | traits.VARIABLES | traits.CALLS | traits.V1_CONTROL_FLOW | {"ReadVariableOp"}
    return prepared.union(ops_with_onnx_rule())


def describe_op(name: str) -> dict[str, Any]:
    """Return an op's inputs, outputs and attrs, and whether it runs. Raises GraphError if it is not registered."""
    spec = find_op(name)
    if spec is None:
        hint = did_you_mean(name, op_names()) or "if it is a custom op, give its signature with `register_op`"
        raise GraphError("unknown-op", f"Op type not registered {name!r}", hint=hint)
    return {
        "name": spec.name,
        "runs": can_run(spec.name),
        "exports": spec.name in exporting_ops(),
        "support": verdict(spec.name),
        "stateful": spec.is_stateful,
        "traits": [trait.name for trait in find_record(spec.name).traits],
        "trait_meanings": [trait.meaning for trait in find_record(spec.name).traits],
        "retired": spec.is_retired,
        "removed_in": spec.removed_in,
        "inputs": [{"name": arg.name, "type": _arg_type(arg)} for arg in spec.inputs],
        "outputs": [{"name": arg.name, "type": _arg_type(arg)} for arg in spec.outputs],
        "attrs": list(map(_attr_entry, spec.definition.attr)),
    }


def _arg_type(arg: Arg) -> str:
    element = arg.type_list_attr or arg.type_attr or str(arg.dtype)
    element = f"Ref({element})" if arg.is_ref else element
    return f"{arg.number_attr} * {element}" if arg.number_attr else element


def _attr_entry(attr: proto.OpDef.AttrDef) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": attr.name, "type": attr.type}
    if attr.HasField("default_value"):
        entry["default"] = _plain(attr.default_value)
    if attr.has_minimum:
        entry["minimum"] = attr.minimum
    if attr.HasField("allowed_values"):
        entry["allowed"] = _plain(attr.allowed_values)
    return entry


def _plain(message: proto.AttrValue) -> Any:
    """Return an attr's value in JSON's types."""
    kind, value = kind_of(message), decode_value(message)
    return [_plain_item(item, kind) for item in value] if kind[:4] in ("list", "") else _plain_item(value, kind)


def _plain_item(value: Any, kind: str) -> Any:
    if "shape" in kind:
        return format_shape(value)
    if isinstance(value, float):
        return float(f"{value:.7g}") if value - value == 0 else str(value)
    return value if isinstance(value, int | str) else str(value)
