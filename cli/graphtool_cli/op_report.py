"""One op's signature, for people and as JSON."""

import json
from typing import Any

from graphtool import proto
from graphtool.opdefs.spec import Arg, OpSpec
from graphtool.opdefs.values import decode_value, kind_of
from graphtool.ops.registry import find_record
from graphtool.runtime.kernels import can_run
from graphtool.runtime.support import verdict
from graphtool.tensors import format_shape
from graphtool_cli.terminal import console, print_line, table


def op_document(spec: OpSpec) -> dict[str, Any]:
    return {
        "name": spec.name,
        "runs": can_run(spec.name),
        "stateful": spec.is_stateful,
        "traits": [trait.name for trait in find_record(spec.name).traits],
        "retired": spec.is_retired,
        "removed_in": spec.removed_in,
        "inputs": [{"name": arg.name, "type": _arg_type(arg)} for arg in spec.inputs],
        "outputs": [{"name": arg.name, "type": _arg_type(arg)} for arg in spec.outputs],
        "attrs": list(map(_attr_entry, spec.definition.attr)),
    }


def print_op(spec: OpSpec) -> None:
    document = op_document(spec)
    print_line(f"{spec.name} {verdict(spec.name)}.")
    if spec.is_stateful:
        print_line("It is stateful.")
    for trait in find_record(spec.name).traits:
        print_line(f"It {trait.meaning}.")
    if spec.is_retired:
        print_line("Only older TensorFlow releases have it.")
    elif spec.removed_in is not None:
        print_line(f"It was removed in GraphDef version {spec.removed_in}.")
    rows = [(role, arg["name"], arg["type"], "") for role in ("input", "output") for arg in document[f"{role}s"]]
    rows += [("attr", attr["name"], attr["type"], _constraints(attr)) for attr in document["attrs"]]
    if rows:
        console().print(table(("",) * 4, rows))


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


def _constraints(attr: dict[str, Any]) -> str:
    phrases = {"default": "default {}", "minimum": "at least {}", "allowed": "one of {}"}
    quote = "" if "type" in attr["type"] or "shape" in attr["type"] else '"'
    return "; ".join(
        text.format(json.dumps(attr[key]).replace('"', quote)) for key, text in phrases.items() if key in attr
    )
