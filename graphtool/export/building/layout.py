"""Applying ops before a pending transpose instead of after it.

A convolution's rule transposes its input to channels-first and its result back. Since the ops between two layers are
applied in the order that the data already has, those transposes meet, cancel, and are never added.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphtool.export.building.folding import ELEMENTWISE
from graphtool.export.building.tensors import Permutation, Tensor, inverse

if TYPE_CHECKING:
    from graphtool.export.building.builder import Builder

Operands = list[Any]  # Tensors, and None for an optional input that is left out.
Attributes = dict[str, Any]
# The operands and attributes for the data's own order, and the transpose that the results then need.
Moved = tuple[Operands, Attributes, Sequence[int] | None]


def before_transpose(b: Builder, op: str, operands: Operands, attributes: Attributes) -> Moved | None:
    """Return how to apply an op to the sources of its transposed operands, or None if that does not work or pay."""
    joins = op in ELEMENTWISE or op == "Concat"
    pending = (x.permutation for x in (operands if joins else operands[:1]) if x is not None and x.value is None)
    if (order := next(filter(None, pending), None)) is None:
        return None
    if joins:
        return _joined(b, op, operands, attributes, order)
    move = _reduced if op.startswith("Reduce") else _MOVES.get(op)
    return move and move([operands[0].transposed(inverse(order)), *operands[1:], None, None], attributes, order)


def keeps_memory_order(x: Tensor) -> bool:
    """Whether a pending transpose only moves axes of size 1, so that a reshape does as well."""
    moved = [axis for axis, size in zip(x.permutation or (), x.known_dims()) if size != 1]
    return moved == sorted(moved)


def _joined(b: Builder, op: str, operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    rank = len(order)
    is_image = rank > 2 and order[0] == 0 and order[-1] == 1  # A later layer is likely to want the sources' order.
    moved = []
    for x in operands:
        if x is not None and x.dims not in ((), (1,)):
            if x.rank is None or x.rank > rank or not (is_image or x.value is not None or x.permutation == order):
                return None
            x = b.op("Unsqueeze", x, list(range(rank - x.rank))) if x.rank < rank else x
            x = x.transposed(inverse(order))
        moved.append(x)
    return moved, {**attributes, "axis": order[attributes["axis"]]} if op == "Concat" else attributes, order


def _listed(x: Tensor | None) -> list[int] | None:
    return None if x is None or x.value is None else list(x.value.ravel().tolist())


def _without(order: Permutation, gone: Sequence[int]) -> list[int]:
    kept = [axis for axis in order if axis not in gone]
    return [sorted(kept).index(axis) for axis in kept]


def _reduced(operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    if not (given := attributes.get("axes") or _listed(operands[1])):
        return None
    axes = sorted(order[axis] for axis in given)
    after = order if attributes.get("keepdims", 1) else _without(order, axes)
    if "axes" in attributes:
        return operands[:1], {**attributes, "axes": axes}, after
    return [operands[0], axes], attributes, after


def _along_axis(operands: Operands, attributes: Attributes, order: Permutation) -> Moved:
    return operands, {**attributes, "axis": order[attributes.get("axis", 0)]}, order


def _position(operands: Operands, attributes: Attributes, order: Permutation) -> Moved:
    operands, attributes, _ = _along_axis(operands, attributes, order)
    return operands, attributes, order if attributes.get("keepdims", 1) else _without(order, [attributes["axis"]])


def _gathered(operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    if operands[1].rank not in (0, 1):
        return None
    operands, attributes, _ = _along_axis(operands, attributes, order)
    return operands, attributes, order if operands[1].rank else _without(order, [attributes["axis"]])


def _quantized(operands: Operands, attributes: Attributes, order: Permutation) -> Moved:
    axis = {} if operands[1].rank == 0 else {"axis": order[attributes.get("axis", 1)]}
    return operands, attributes | axis, order


def _sliced(operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    if (axes := _listed(operands[3])) is None:
        return None
    return [*operands[:3], [order[axis] for axis in axes], *operands[4:]], attributes, order


def _by_axis(operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    """The second operand has an entry for each axis, or two runs of them."""
    x, entries, *rest = operands
    if any(each is not None for each in rest[1:]) or entries.rank != 1 or not entries.dims[0]:
        return None
    positions = np.arange(entries.dims[0]).reshape(-1, len(order))[:, inverse(order)].ravel()
    return [x, x.builder.op("Gather", entries, positions), *rest], attributes, order


def _squeezed(operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    if (given := _listed(operands[1])) is None:
        return None
    axes = sorted(order[axis] for axis in given)
    return [operands[0], axes], attributes, _without(order, axes)


def _unsqueezed(operands: Operands, attributes: Attributes, order: Permutation) -> Moved | None:
    """The new axis keeps its place among the spatial ones, so that a 1-D convolution stays channels-first."""
    if (given := _listed(operands[1])) is None or len(given) != 1:
        return None
    at = given[0] % (len(order) + 1)
    new = order[at] if at < len(order) - 1 else len(order)
    after = [axis + (axis >= new) for axis in order]
    return [operands[0], [new]], attributes, [*after[:at], new, *after[at:]]


_MOVES: dict[str, Callable[[Operands, Attributes, Permutation], Moved | None]] = {
    "ArgMax": _position,
    "ArgMin": _position,
    "DequantizeLinear": _quantized,
    "Gather": _gathered,
    "Pad": _by_axis,
    "QuantizeLinear": _quantized,
    "Slice": _sliced,
    "Split": _along_axis,
    "Squeeze": _squeezed,
    "Tile": _by_axis,
    "Unsqueeze": _unsqueezed,
}
