"""The few ops that have a function of their own. All the others are in `raw_ops`."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphtool.authoring.applying import raw_ops
from graphtool.authoring.conversion import convert_to_tensor, literal
from graphtool.authoring.emitting import building_in, constant_node, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorShape
from graphtool.authoring.structure import flatten
from graphtool.authoring.symbolic import Operation, SymbolicTensor
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.graph.scopes import active_graph
from graphtool.tensors.dtypes import as_dtype
from graphtool.tensors.limits import check_allocation


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Tensor:
    """Return a tensor of a Python or NumPy value. With `shape`, one element is repeated and several are reshaped.

    Without `dtype`, Python's floats and integers become float32 and int32.
    """
    own = value.dtype if isinstance(value, Tensor) else None
    tensor = literal(
        value.numpy() if isinstance(value, Tensor) else value, own if dtype is None else as_dtype(dtype).base
    )
    if shape is not None:
        array, wanted = tensor.array, TensorShape(shape)
        if wanted.num_elements() is None or array.size not in (1, wanted.num_elements()):
            raise BuildError("bad-value", f"a constant of shape {wanted} cannot be made from {array.size} values")
        sizes = [size or 0 for size in wanted]
        check_allocation(sizes, array.itemsize)
        array = np.broadcast_to(array.reshape(()), sizes).copy() if array.size == 1 else array.reshape(sizes)
        tensor = EagerTensor(array, tensor.dtype)
    return tensor if active_graph() is None else constant_node(tensor, name)


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SymbolicTensor:
    """Add a tensor that must be fed to the default graph."""
    tensor: SymbolicTensor = raw_ops.Placeholder(dtype=dtype, shape=shape, name=name)
    return tensor


def identity(input: Any, name: str | None = None) -> Tensor:
    """Return the same value as a new tensor, which has the current scopes' name and control dependencies."""
    tensor: Tensor = raw_ops.Identity(input=input, name=name)
    return tensor


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Return the values as another dtype."""
    tensor = convert_to_tensor(x)
    dtype = as_dtype(dtype).base
    return tensor if tensor.dtype.base is dtype else raw_ops.Cast(x=tensor, DstT=dtype, name=name)


def group(*inputs: Any, name: str | None = None) -> Operation | None:
    """Return an operation that waits for all these, which may be nested. Outside any graph they have run: None."""
    waited_for = [item for item in flatten(inputs) if item is not None]
    graph = graph_for(waited_for)
    if graph is None:
        return None
    with building_in(graph), graph.control_dependencies(waited_for):
        operation: Operation = raw_ops.NoOp(name=name or "group_deps")
        return operation
