"""Short ways through the small steps that every iteration of a loop takes: counting, and reaching TensorArrays.

Each covers the usual operands and leaves all others, and so the messages about them, to the plain kernel.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphtool.ops.families.state.tensor_array import TensorArray
from graphtool.runtime.planning.steps import Step
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

_Call = Callable[..., Sequence[Any]]

# NumPy's scalars are much quicker than its arrays, and wrap round as they do.
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "AddV2": operator.add,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
    "Mul": operator.mul,
    "Sub": operator.sub,
}


def shortcut(step: Step) -> Step | None:
    """Return a quicker form of the step, if it has one."""
    if step.operation is None or not step.operation.is_built_in:
        return None
    op, signature = step.operation.op, step.operation.signature
    if op in _OPERATORS and signature.input_dtypes[0].kind in ("bool", "int"):
        return replace(step, call=_on_scalars(_OPERATORS[op], step.call))
    if op == "TensorArrayReadV3":
        return replace(step, call=_reading(signature.output_dtypes[0], step.call))
    if op == "TensorArrayWriteV3":
        return replace(step, call=_writing(step.call))
    return None


def _on_scalars(function: Callable[[Any, Any], Any], plain: _Call) -> _Call:
    def call(x: Array, y: Array) -> Sequence[Array]:
        return plain(x, y) if x.ndim or y.ndim else (np.asarray(function(x[()], y[()])),)

    return call


def _reading(dtype: DType, plain: _Call) -> _Call:
    def call(handle: Array, index: Array, flow: Array) -> Sequence[Array]:
        array = handle.size and handle.item(-1)
        if isinstance(array, TensorArray) and array.dtype is dtype and not index.ndim:
            return (array.read(index.item()),)
        return plain(handle, index, flow)

    return call


def _writing(plain: _Call) -> _Call:
    def call(handle: Array, index: Array, value: Array, flow: Array) -> Sequence[Array]:
        array = handle.size and handle.item(-1)
        if isinstance(array, TensorArray) and not index.ndim:
            array.write(index.item(), value)
            return (flow,)
        return plain(handle, index, value, flow)

    return call
