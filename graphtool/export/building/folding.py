"""Computing the ONNX ops that rules apply to constants, and the static shapes of the others."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.export.building.tensors import Tensor
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, broadcast

ELEMENTWISE = frozenset(
    """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Clip Cos
    Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu
    Less LessOrEqual Log Max Min Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus
    Softsign Sqrt Sub Sum Tan Tanh Where Xor
    """.split()  # noqa: SIM905
)
_MOST_NEW_ELEMENTS = 1024


def _divide(x: Array, y: Array) -> Array:
    if x.dtype.kind not in "iu":
        return np.asarray(x / y)
    if not y.all():
        raise ZeroDivisionError
    return np.asarray((x - np.fmod(x, y)) // y)


def _reshape(x: Array, sizes: Array, allowzero: int = 0) -> Array:
    return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(sizes.tolist())])


_FOLDS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": _divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reshape": _reshape,
    "Sign": np.sign,
    "Squeeze": lambda x, axes=None: np.squeeze(x, None if axes is None else tuple(axes.tolist())),
    "Sub": np.subtract,
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes.tolist())),
    "Where": np.where,
}


def folded(op: str, operands: Sequence[Tensor | None], attributes: Mapping[str, Any], most: int) -> Array | None:
    """Return the result of an op on constants, unless it would fail, or be much larger than they are or than `most`."""
    arrays = [each.value for each in operands if each is not None and each.value is not None]
    if op not in _FOLDS or len(arrays) < len(operands):
        return None
    try:
        given = sum({id(a): a.size for a in arrays}.values())
        if _result_size(op, arrays, attributes) > _MOST_NEW_ELEMENTS + min(given, max(most, 0)):
            return None
        with np.errstate(all="ignore"):
            return np.asarray(_FOLDS[op](*arrays, **attributes), object if arrays[0].dtype == object else None)
    except (ValueError, IndexError, ArithmeticError):
        return None


def _result_size(op: str, arrays: Sequence[Array], attributes: Mapping[str, Any]) -> int:
    if op in ELEMENTWISE:
        return prod(np.broadcast_shapes(*(array.shape for array in arrays)))
    if op == "Gather":
        return int(arrays[0].size // arrays[0].shape[attributes.get("axis", 0)] * arrays[1].size)
    return sum(array.size for array in arrays)


def result_dims(op: str, operands: Sequence[Tensor | None]) -> Shape:
    """Return what is plain to see of a result's shape. A rule that needs more says so with `with_dims`."""
    if not operands or (x := operands[0]) is None:
        return None
    if op in ELEMENTWISE:
        try:
            return reduce(broadcast, (each.dims for each in operands if each is not None))
        except OpError:
            return None
    if op == "Shape":
        return (x.rank,)
    axes = None if len(operands) < 2 or operands[1] is None else operands[1].value
    if op == "Reshape" and axes is not None:
        return tuple(size if size > 0 else None for size in axes.tolist())
    if op == "Unsqueeze" and axes is not None and x.dims is not None:
        rank, sizes = len(x.dims) + axes.size, iter(x.dims)
        return tuple(1 if axis in axes % rank else next(sizes, None) for axis in range(rank))
    if op == "Squeeze" and axes is not None and x.dims:
        return tuple(size for axis, size in enumerate(x.dims) if axis not in axes % len(x.dims))
    return None
