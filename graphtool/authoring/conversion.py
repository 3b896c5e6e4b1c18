"""Whatever a user passes for a tensor, as a tensor."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from graphtool.authoring.emitting import building_in, constant_node, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.specs import TensorShape
from graphtool.authoring.symbolic import SymbolicTensor
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.diagnostics import GraphError
from graphtool.graph.node import Output
from graphtool.graph.scopes import active_graph
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array, natural_dtype
from graphtool.tensors.dtypes import DType

_PLAIN = frozenset({int, float, bool, str, bytes})


def own_dtype(value: Any) -> DType | None:
    """Return the dtype of a tensor, or of the first one in a nested list. Python and NumPy values have none yet."""
    if isinstance(value, TensorLike | Output):
        return value.dtype.base
    if isinstance(value, list | tuple) and not _PLAIN.issuperset(map(type, value)):
        return next(filter(None, map(own_dtype, value)), None)
    return None


def literal(value: Any, dtype: DType | None = None) -> EagerTensor:
    """Return a Python or NumPy value as a tensor that shares no memory with it."""
    if isinstance(value, TensorShape):
        value, dtype = value.as_list(), dtype or dtypes.int32
    is_guessed = dtype is None
    try:
        dtype = dtype or natural_dtype(value)
        array = np.array(as_array(value, dtype))
    except GraphError as error:
        if is_guessed and dtype is dtypes.string:  # NumPy calls whatever it cannot hold an object.
            problem = "a tensor holds only strings, or only numbers of up to 64 bits"
            raise BuildError("bad-value", f"cannot convert {reprlib.repr(value)} to a tensor: {problem}") from None
        raise BuildError.of(error.diagnostics) from None
    if dtype.kind in ("resource", "variant"):
        raise BuildError("bad-value", f"cannot convert a {type(value).__name__} to {dtype}")
    array.setflags(write=False)
    return EagerTensor(array, dtype)


def as_tensor(value: Any, dtype: DType | None = None, name: str | None = None) -> Tensor:
    """Convert a value as `convert_to_tensor` does, within the graph that the caller has made active."""
    found = own_dtype(value)
    if found is None:
        tensor = literal(value, dtype)
        return tensor if active_graph() is None else constant_node(tensor, name)
    if dtype is not None and found is not dtype:
        raise BuildError("type-mismatch", f"expected a tensor of {dtype}, but it has type {found}", hint="Cast it")
    if isinstance(value, TensorLike):
        return value.value()
    if isinstance(value, Output):
        return SymbolicTensor.of(value)
    from graphtool.authoring.applying import apply_op  # Packing is an op, whose inputs are converted in turn.

    packed: Tensor = apply_op("Pack", name or "packed", values=value)
    return packed


def convert_to_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Return a tensor as it is, a variable's value, a list that holds tensors packed, and anything else as a constant.

    Raises GraphError if a tensor has another `dtype`, or a value would change its meaning in it.
    """
    with building_in(graph_for([value])):
        return as_tensor(value, None if dtype is None else dtypes.as_dtype(dtype).base, name)
