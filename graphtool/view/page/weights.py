"""The values of constants and variables: the first few, and for many numbers their statistics and a histogram."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphToolError, printable
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.model.resources import resource_of
from graphtool.model.weights import Weights, own_weights
from graphtool.ops.traits import CONSTANTS, VARIABLES
from graphtool.tensors.arrays import Array, to_text
from graphtool.tensors.shapes import element_count

MOST_BYTES_READ = 2**30
_MOST_VALUES, _FIRST_VALUES = 32, 8
_BINS = 32
_LONGEST_STRING = 60
_BLOCK = 2**20


class WeightTable:
    """Nodes with one value share an entry. One that cannot be read has a `problem` instead of values."""

    def __init__(self, graph: Graph) -> None:
        self.entries: list[dict[str, Any]] = []
        self._graph = graph
        self._positions: dict[Hashable, int | None] = {}
        self._room = MOST_BYTES_READ

    def position(self, node: Node) -> int | None:
        if node.op not in CONSTANTS and node.op not in VARIABLES:
            return None
        key = node.attrs.entries.get("value") if node.op in CONSTANTS else resource_of(node)
        if key not in self._positions:
            try:
                entry = self._constant(node) if node.op in CONSTANTS else self._variable(node)
            except GraphToolError as error:
                entry = {"problem": printable(error.diagnostics[0].message)}
            self._positions[key] = None if entry is None else len(self.entries)
            self.entries += [] if entry is None else [entry]
        return self._positions[key]

    def _constant(self, node: Node) -> dict[str, Any] | None:
        tensor = node.attrs.of_kind("value", "tensor")
        if tensor is None or (tensor.dtype.is_object and tensor.dtype.name != "string"):
            return None
        size = (element_count(tensor.shape) or 0) * (tensor.dtype.size or 8)
        return self._refusal(size) or _summary(tensor.array)

    def _variable(self, node: Node) -> dict[str, Any] | None:
        resource, weights = resource_of(node), self._weights
        if isinstance(weights, GraphToolError):
            raise weights
        if resource is None or weights is None or not weights.has(resource):
            return {"problem": "no checkpoint of this model holds its value"}
        return self._refusal(weights.nbytes(resource)) or _summary(dict(weights.read([resource]))[resource][0])

    @cached_property
    def _weights(self) -> Weights | GraphToolError | None:
        try:
            return own_weights(self._graph)
        except GraphToolError as error:
            return error

    def _refusal(self, size: int) -> dict[str, Any] | None:
        if size > self._room:
            return {"problem": "not read, since a page reads at most 1 GiB of weights"}
        self._room -= max(size, 0)
        return None


def _summary(array: Array) -> dict[str, Any]:
    flat = array.reshape(-1)
    first = flat[: _MOST_VALUES if flat.size <= _MOST_VALUES else _FIRST_VALUES]
    summary: dict[str, Any] = {"values": list(map(_text, first.tolist())), "size": flat.size}
    if flat.size > _MOST_VALUES and np.can_cast(flat.dtype, np.float64):
        with np.errstate(all="ignore"):
            summary |= _statistics(flat)
    return summary


def _statistics(flat: Array) -> dict[str, Any]:
    """It goes block by block, so that a large weight is never held as float64."""

    def finite_blocks() -> Any:
        blocks = (flat[start : start + _BLOCK].astype(np.float64) for start in range(0, flat.size, _BLOCK))
        return (finite for block in blocks if (finite := block[np.isfinite(block)]).size)

    rows = np.array([(x.size, np.count_nonzero(x), x.min(), x.max(), x.mean(), x.var()) for x in finite_blocks()])
    sizes, nonzero, lows, highs, means, variances = rows.reshape(-1, 6).T
    figures = {"not finite": f"{flat.size - int(sizes.sum()):,}"} if sizes.sum() < flat.size else {}
    if not sizes.size:
        return {"figures": figures}
    low, high, mean = lows.min(), highs.max(), np.average(means, weights=sizes)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, weights=sizes))
    figures |= {"min": _text(low), "max": _text(high), "mean": _text(mean), "std": _text(deviation)}
    figures["zeros"] = f"{int(sizes.sum() - nonzero.sum()):,}"
    if not 0 < high - low < np.inf:
        return {"figures": figures}
    bins = (np.minimum((x - low) / (high - low) * _BINS, _BINS - 1).astype(np.intp) for x in finite_blocks())
    return {"figures": figures, "bins": np.sum([np.bincount(x, minlength=_BINS) for x in bins], axis=0).tolist()}


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return f'"{printable(to_text(value[:_LONGEST_STRING]))}{"…" * (len(value) > _LONGEST_STRING)}"'
    return f"{value:.6g}" if isinstance(value, float | complex) else printable(str(value))
