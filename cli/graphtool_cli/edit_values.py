"""The values of `edit`'s options, as users type them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import click

from graphtool import DType, Graph
from graphtool.diagnostics import UsageError
from graphtool.rewrite import ValueTypes
from graphtool.tensors import Shape, as_array, encode_tensor
from graphtool_cli.feed_values import feed_value

_UNKNOWN_SIZES = ("?", "-1", "none", "null")


def parsed_values(model: Graph, signature: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options whose texts stand for values. What a text means depends on the node that it is for."""
    types = ValueTypes(model, signature, options["rename"])
    attrs: dict[str, dict[str, Any]] = {}
    for path, text in options["attrs"].items():
        name, _, attr = path.rpartition(".")
        if not (name and attr):
            raise click.BadParameter(f"{path!r} is not of the form NODE.ATTR", param_hint="--set-attr")
        attrs.setdefault(name, {})[attr] = attr_value(name, text, *types.attr(name, attr))
    return {
        "attrs": attrs,
        "shapes": {name: shape_value(text) for name, text in options["shapes"].items()},
        "fix": {k: feed_value(k, text, *types.fixed(k)) for k, text in options["fix"].items()},
        "variables": {
            name: feed_value(name, text, *types.variable(name)) for name, text in options["variables"].items()
        },
        "decode_images": _image_ranges(options["decode_images"]),
    }


def _image_ranges(texts: Iterable[str]) -> dict[str, tuple[float, float] | None]:
    ranges: dict[str, tuple[float, float] | None] = {}
    for text in texts:
        name, has_range, ends = text.partition("=")
        scale = None
        if has_range:
            try:
                low, high = map(float, _items(ends))
            except ValueError:
                message = f"{ends!r} is not a range such as 0,1 or -1,1"
                raise click.BadParameter(message, param_hint="--decode-images") from None
            scale = low, high
        if ranges.setdefault(name, scale) != scale:
            raise click.BadParameter(f"{name!r} is given twice, with two ranges", param_hint="--decode-images")
    return ranges


def shape_value(text: str) -> Shape:
    """Take "1,?,3" with or without brackets, "[]" for a scalar, and "unknown" for an unknown rank."""
    text = text.strip().lower()
    if text == "unknown":
        return None
    sizes = _items(text.replace("x", ","))
    if not all(size in _UNKNOWN_SIZES or (size.isdecimal() and len(size) < 19) for size in sizes):
        raise UsageError(
            "bad-value", f"{text!r} is not a shape", hint="write it as in 1,224,224,3 or ?,10, [] or unknown"
        )
    return tuple(None if size in _UNKNOWN_SIZES else int(size) for size in sizes)


def attr_value(name: str, text: str, kind: str | None, dtype: DType, shape: Shape) -> Any:
    """Return what the text means for an attr of this kind. The library judges whether it fits."""
    kind = kind or ""
    if kind == "shape":
        return shape_value(text)
    if kind == "tensor":
        declared = None if dtype.kind == "invalid" else dtype
        return encode_tensor(as_array(feed_value(name, text, dtype, shape), declared), declared)
    if not kind.startswith("list("):
        return _item(text, kind)
    value = _item(text, "")
    items = value if isinstance(value, list) else [_item(item, kind[5:-1]) for item in _items(text)]
    if kind == "list(shape)" and all(isinstance(shape, list) for shape in items):
        return [shape_value(json.dumps(shape)) for shape in items]
    return items


def _items(text: str) -> list[str]:
    inner = text.strip().strip("[]()").strip().removesuffix(",")
    return [item.strip() for item in inner.split(",")] if inner else []


def _item(text: str, kind: str) -> Any:
    if kind in ("string", "type", "func") and not text.startswith('"'):
        return text
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return text
