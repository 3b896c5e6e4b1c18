"""Einsum of one or two tensors. A contraction becomes a single batched matrix product."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Dims, Shape, broadcast, merge_dim

_ELLIPSIS = "..."
Label = str | int  # A letter, or one of the axes that an ellipsis stands for, counted from its end.
Labels = tuple[Label, ...]


class _Equation(NamedTuple):
    inputs: tuple[str, ...]
    output: str


def _parse(equation: str, operand_count: int) -> _Equation:
    sides = equation.replace(" ", "").split("->")
    if len(sides) != 2:
        raise OpError(f"expected exactly one '->' in einsum equation {equation!r}")
    inputs, output = tuple(sides[0].split(",")), sides[1]
    if len(inputs) != operand_count or operand_count > 2:
        raise OpError(f"expected 1 or 2 inputs, one for each subscript of {equation!r}, but found {operand_count}")
    for subscript in (*inputs, output):
        if "." in subscript.replace(_ELLIPSIS, "", 1):
            raise OpError(f"periods found outside of one ellipsis in subscript {subscript!r}")
    if unbound := sorted(set(output) - set(sides[0]) - {"."}):
        raise OpError(f"output label {unbound[0]!r} does not appear in any input of {equation!r}")
    return _Equation(inputs, output)


def _labels(subscript: str, ellipsis_rank: int) -> Labels:
    before, ellipsis, after = subscript.partition(_ELLIPSIS)
    return (*before, *range(-ellipsis_rank if ellipsis else 0, 0), *after)


def _input_labels(subscript: str, rank: int) -> Labels:
    labels = _labels(subscript, rank - len(subscript.replace(_ELLIPSIS, "")))
    if len(labels) != rank:
        raise OpError(f"subscript {subscript!r} names {len(labels)} axes, but its input has rank {rank}")
    return labels


def _label_sizes(equation: _Equation, shapes: Sequence[Shape]) -> tuple[dict[Label, Dim], Shape]:
    """Return the size of each letter, and the shape that the ellipses broadcast to."""
    sizes: dict[Label, Dim] = {}
    batch: Shape = ()
    for subscript, dims in zip(equation.inputs, shapes):
        if dims is None:
            batch = None if _ELLIPSIS in subscript else batch
            continue
        axes = list(zip(_input_labels(subscript, len(dims)), dims))
        batch = broadcast(batch, tuple([size for label, size in axes if isinstance(label, int)]))
        for label, size in axes:
            if isinstance(label, str):
                sizes[label] = merge_dim(sizes.get(label), size, f"the dimensions labelled {label!r}")
    if batch and _ELLIPSIS not in equation.output:
        raise OpError(f"the inputs have {len(batch)} broadcasting dimensions, but the output has no ellipsis")
    return sizes, batch


def _output_dims(output: str, sizes: dict[Label, Dim], batch: Dims) -> Dims:
    return tuple(
        [batch[label] if isinstance(label, int) else sizes.get(label) for label in _labels(output, len(batch))]
    )


@shape_rule("Einsum")
def einsum_shape(inputs: list[Fact], *, equation: str) -> Shape:
    parsed = _parse(equation, len(inputs))
    sizes, batch = _label_sizes(parsed, [fact.dims for fact in inputs])
    return None if batch is None and _ELLIPSIS in parsed.output else _output_dims(parsed.output, sizes, batch or ())


def labels_of(equation: str, ranks: Sequence[int | None]) -> tuple[list[Labels], Labels] | None:
    """Return the labels of the inputs' axes and of the output's, or None if an ellipsis has an unknown length."""
    parsed = _parse(equation, len(ranks))
    if any(rank is None and _ELLIPSIS in subscript for subscript, rank in zip(parsed.inputs, ranks)):
        return None
    inputs = [_input_labels(text, len(text) if rank is None else rank) for text, rank in zip(parsed.inputs, ranks)]
    return inputs, _labels(parsed.output, max(sum(isinstance(label, int) for label in each) for each in inputs))


@lru_cache(maxsize=256)
def resolve(equation: str, shapes: tuple[tuple[int, ...], ...]) -> tuple[list[Labels], Labels, list[int]]:
    """Return the labels of the inputs' axes, those of the output's, and the output's shape."""
    parsed = _parse(equation, len(shapes))
    sizes, batch = _label_sizes(parsed, shapes)
    inputs = [_input_labels(subscript, len(shape)) for subscript, shape in zip(parsed.inputs, shapes)]
    shape = [size or 0 for size in _output_dims(parsed.output, sizes, batch or ())]
    return inputs, _labels(parsed.output, len(batch or ())), shape


def _arranged(x: Array, labels: Sequence[Label], wanted: Sequence[Label]) -> Array:
    """Return the wanted axes in order, after taking diagonals and summing the rest. It is a view unless it sums."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return np.asarray(np.einsum(x, [numbers[label] for label in labels], [numbers[label] for label in wanted]))


def _contracted(x: Array, y: Array, x_labels: Labels, y_labels: Labels, output: Labels) -> tuple[Array, Labels]:
    batch = [label for label in output if label in x_labels and label in y_labels]
    rows = [label for label in output if label not in y_labels]
    columns = [label for label in output if label not in x_labels]
    inner = [label for label in dict.fromkeys(x_labels) if label in y_labels and label not in output]
    x, y = _arranged(x, x_labels, batch + rows + inner), _arranged(y, y_labels, batch + inner + columns)
    row_sizes, column_sizes = x.shape[len(batch) : x.ndim - len(inner)], y.shape[len(batch) + len(inner) :]
    depth = prod(x.shape[x.ndim - len(inner) :])
    x = x.reshape(*x.shape[: len(batch)], prod(row_sizes), depth)
    y = y.reshape(*y.shape[: len(batch)], depth, prod(column_sizes))
    product = x * y if depth == 1 else x @ y
    return product.reshape(product.shape[:-2] + row_sizes + column_sizes), (*batch, *rows, *columns)


@kernel("Einsum")
def einsum(inputs: list[Array], *, equation: str) -> Array:
    input_labels, output, shape = resolve(equation, tuple([x.shape for x in inputs]))
    check_allocation(shape, inputs[0].itemsize)
    distinct = tuple(dict.fromkeys(output))
    result, labels = widened(inputs[0]), input_labels[0]
    if len(inputs) == 2:
        result, labels = _contracted(result, widened(inputs[1]), labels, input_labels[1], distinct)
    result = _arranged(result, labels, distinct)
    if distinct == output:
        return result
    inflated = np.zeros(shape, result.dtype)  # A label repeated in the output puts the values on a diagonal.
    _arranged(inflated, output, distinct)[...] = result
    return inflated
