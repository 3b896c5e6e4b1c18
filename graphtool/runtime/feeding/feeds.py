"""Checking a fed value against the tensor that it replaces."""

from typing import TYPE_CHECKING, Any

import numpy as np

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.ops.binding import with_keywords
from graphtool.ops.families.basic.sources import placeholder_shape
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, as_array, natural_dtype
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, format_shape

if TYPE_CHECKING:
    from graphtool.inference.engine import Inference


class StaticShapes:
    """The shapes that feeds must fit, which are those that TensorFlow knows after importing the graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[Output, Shape] = {}
        self._inference: Inference | None = None

    def of(self, output: Output) -> Shape:
        if output not in self._known:
            self._known[output] = self._infer(output)
        return self._known[output]

    def _infer(self, output: Output) -> Shape:
        node, signature = output.node, output.node.find_signature()
        if signature is not None and node.op == "Placeholder" and "_output_shapes" not in node.attrs:
            shape: Shape = with_keywords(placeholder_shape, signature, producer=self._graph.versions.producer)()
            return shape
        if self._inference is None:
            from graphtool.inference.engine import Inference

            self._inference = Inference(self._graph, precise=False)
        return self._inference.fact(output).dims


def checked_feed(output: Output, value: Any, shape: Shape, dtype: DType | None = None) -> Array:
    """Return the value as an array of the tensor's type, or else of `dtype`, that shares no memory with it."""
    return np.array(borrowed_feed(output, value, shape, dtype), order="C")


def borrowed_feed(output: Output, value: Any, shape: Shape, dtype: DType | None = None) -> Array:
    """As `checked_feed`, but the array may be the value itself."""
    dtype = output.dtype.base if dtype is None else dtype
    try:
        array = as_array(value) if dtype is dtypes.invalid else _converted(value, dtype)
    except GraphError as error:
        message = f"cannot feed tensor {output.name!r} of dtype {dtype}: {error.diagnostics[0].message}"
        raise GraphError("bad-feed", message, output.node.location) from None
    if not compatible(shape, array.shape):
        found, expected = format_shape(array.shape), format_shape(shape)
        message = f"cannot feed value of shape {found} for tensor {output.name!r}, which has shape {expected}"
        raise GraphError("bad-feed", message, output.node.location, _missing_axes(shape, array.shape))
    return array


def _missing_axes(shape: Shape, found: tuple[int, ...]) -> str | None:
    """Return a hint for a value that only lacks axes of size 1."""
    if compatible(shape, (1, *found)):
        return "add a batch axis in front"
    if compatible(shape, (*found, 1)):
        return "add an axis of size 1 at the end"
    if shape and not found and compatible(shape, (1,) * len(shape)):
        return f"write one value as {'[' * len(shape)}VALUE{']' * len(shape)}"
    return None


def _converted(value: Any, dtype: DType) -> Array:
    """Beyond what `as_array` allows, take what changes no value: 1.0 for an integer, 0 or 1 for a bool, and back."""
    try:
        return as_array(value, dtype)
    except GraphError:
        if dtype.is_object or natural_dtype(value).kind not in ("bool", "int", "float"):
            raise
        given = np.asarray(value)
        if dtype.is_integer and given.dtype.kind == "f" and isinstance(value, list | tuple):
            items = np.asarray(value, object)  # One float in a list would have NumPy round its integers too.
            if not np.array_equal(given, np.trunc(given)) or not np.isfinite(given).all():
                raise
            return as_array(np.frompyfunc(int, 1, 1)(items), dtype)
        with np.errstate(all="ignore"):
            cast = given.astype(dtype.numpy)
        if not np.array_equal(cast, given):
            raise
        return cast
