"""Counting a model's parameters from their declared shapes. No weight is decoded."""

from collections.abc import Iterable, Iterator

from graphtool.graph.graph import Graph
from graphtool.inspection.tensors import Description
from graphtool.model.endpoints import Endpoints
from graphtool.ops.traits import VARIABLES
from graphtool.tensors import dtypes
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import MAX_RANK
from graphtool.tensors.shapes import Shape, element_count


def count_parameters(graph: Graph, endpoints: Endpoints) -> Description:
    """Count the variables, and the constants that look like weights: no scalars, indices or initial values."""
    variables = _totals(
        (node.attrs.of_kind("dtype", "type", dtypes.invalid), node.attrs.of_kind("shape", "shape"))
        for node in graph
        if node.op in VARIABLES
    )
    values = [
        node.attrs.of_kind("value", "tensor")
        for node in graph
        if node.op == "Const" and not endpoints.is_auxiliary(node)
    ]
    if not variables["tensors"]:  # Where there are variables, each trace of a function repeats the same few constants.
        values += _function_constants(graph)
    constants = _totals((value.dtype, value.shape) for value in values if value is not None and is_weight(value))
    totals = {key: variables[key] + constants[key] for key in ("count", "bytes")}
    return {**totals, "variables": variables, "constants": constants}


def _function_constants(graph: Graph) -> Iterator[StoredTensor]:
    for name in graph.library:
        for node in graph.library.definition(name).node_def:
            if node.op == "Const" and "value" in node.attr:
                yield StoredTensor(node.attr["value"].tensor)


def is_weight(value: StoredTensor) -> bool:
    dtype = value.dtype
    is_small_integer = dtype.is_integer and dtype.size == 1
    return bool(value.shape) and (dtype.is_floating or dtype.is_complex or dtype.is_quantized or is_small_integer)


def _totals(tensors: Iterable[tuple[DType, Shape]]) -> dict[str, int]:
    totals = {"tensors": 0, "count": 0, "bytes": 0}
    for dtype, shape in tensors:
        count = max(element_count(shape) or 0, 0) if shape is not None and len(shape) <= MAX_RANK else 0
        count = count if count < 2**63 else 0  # No tensor can have such a shape.
        totals["tensors"] += 1
        totals["count"] += count
        totals["bytes"] += count * dtype.size
    return totals
