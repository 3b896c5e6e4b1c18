"""Tensors as the text that TensorFlow prints for them."""

import re
from typing import Any

import numpy as np

from graphtool.tensors.arrays import Array, to_text

_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "'": r"\'", "\\": r"\\"}
_NEEDS_ESCAPE = re.compile(r"""[\x00-\x1f\x7f"'\\]""")


def _escaped(text: bytes) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0], f"\\{ord(found[0]):03o}"), to_text(text))


def shortest_float(value: np.floating[Any]) -> str:
    """Return a float32 or float64 with the usual number of digits, or with more if those would change it."""
    usual, exact = (15, 17) if isinstance(value, np.float64) else (6, 9)
    text = f"{value:.{usual}g}"
    return text if type(value)(text) == value else f"{value:.{exact}g}"


def _element(value: Any) -> str:
    if isinstance(value, bytes):
        return _escaped(value)
    if not isinstance(value, np.generic):
        return repr(value)
    if isinstance(value, np.complexfloating):
        return f"({shortest_float(value.real)},{shortest_float(value.imag)})"
    if isinstance(value, np.integer | np.bool_):
        return str(int(value))
    return shortest_float(value if isinstance(value, np.float64) else value.astype(np.float32))


def first_elements(tensor: Array, count: int) -> str:
    """Return up to `count` elements in brackets, or all if it is negative."""
    shown = tensor.flat[: tensor.size if count < 0 else count]
    return f"[{' '.join(map(_element, shown))}{'...' if len(shown) < tensor.size else ''}]"


def nested_rows(tensor: Array, edge_items: int, depth: int = 0) -> str:
    """Return a tensor much as NumPy prints it, with `edge_items` at each end of an axis, or all if it is negative."""
    if tensor.ndim == 0:
        value = tensor[()]
        return f'"{_escaped(value)}"' if isinstance(value, bytes) else _element(value)
    count = len(tensor)
    is_cut = 0 <= 2 * edge_items < count
    shown = [*range(edge_items), None, *range(count - edge_items, count)] if is_cut else range(count)
    parts = ("..." if index is None else nested_rows(tensor[index, ...], edge_items, depth + 1) for index in shown)
    gap = " " if tensor.ndim == 1 else "\n" * (tensor.ndim - 1) + " " * (depth + 1)
    return f"[{gap.join(parts)}]"
