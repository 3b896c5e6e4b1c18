"""Broadcasting arithmetic on two tensors, and sums of many."""

import operator
from functools import reduce

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import broadcasting
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.math._operands import Binary, binary_kernel, is_integer, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.shapes import Shape, broadcast, merge


def _checked_divisor(x: Array, y: Array) -> Array:
    if is_integer(y) and x.size and not y.all():
        raise OpError("integer division by zero")
    return y


def _truncated_remainder(x: Array, y: Array) -> Array:
    return np.asarray(np.fmod(x, _checked_divisor(x, y)))


def _floored_remainder(x: Array, y: Array) -> Array:
    return np.asarray(np.mod(x, _checked_divisor(x, y)))


def _divide(x: Array, y: Array) -> Array:
    """Integers round towards zero, as in C."""
    return (x - _truncated_remainder(x, y)) // y if is_integer(x) else x / y


def _truncated_divide(x: Array, y: Array) -> Array:
    return np.trunc(x / y) if x.dtype.kind == "f" else _divide(x, y)


def _floored_divide(x: Array, y: Array) -> Array:
    # TensorFlow floors the rounded quotient, so 1 // 0.1 is 10 where NumPy says 9.
    return x // _checked_divisor(x, y) if is_integer(x) else np.floor(x / y)


def _power(x: Array, y: Array) -> Array:
    if is_integer(y) and x.size and (y < 0).any():
        raise OpError("integers to negative integer powers are not allowed")
    if y.ndim == 0 and y.item() in (2, 3):  # Variances and GELU; far faster than pow.
        return x * x if y.item() == 2 else x * x * x
    return np.asarray(np.power(x, y))


def _squared_difference(x: Array, y: Array) -> Array:
    difference: Array = x - y
    difference *= difference.conj() if difference.dtype.kind == "c" else difference
    return difference


def _shift_count(y: Array) -> Array:
    return np.asarray(np.clip(y, 0, y.itemsize * 8 - 1))


# These also run on the known entries of a partly known vector, which is how graphs compute shapes.
_SHAPE_ARITHMETIC: dict[str, Binary] = {
    "Add": np.add,
    "AddV2": np.add,
    "Div": _divide,
    "FloorDiv": _floored_divide,
    "FloorMod": _floored_remainder,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mod": _truncated_remainder,
    "Mul": np.multiply,
    "RealDiv": _divide,
    "Sub": np.subtract,
    "TruncateDiv": _truncated_divide,
    "TruncateMod": _truncated_remainder,
}
_OTHER_ARITHMETIC: dict[str, Binary] = {
    "Atan2": np.arctan2,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Complex": lambda real, imag: np.stack(np.broadcast_arrays(real, imag), -1).view(np.result_type(real, 1j))[..., 0],
    "DivNoNan": lambda x, y: np.where(y == 0, 0, x / y),
    "LeftShift": lambda x, y: x << _shift_count(y),
    "MulNoNan": lambda x, y: np.where(y == 0, 0, x * y),
    "NextAfter": np.nextafter,
    "Pow": _power,
    "RightShift": lambda x, y: x >> _shift_count(y),
    "SquaredDifference": _squared_difference,
    "Xdivy": lambda x, y: np.where(x == 0, 0, x / y),
    "Xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
    "Xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
}

for _op, _function in (_SHAPE_ARITHMETIC | _OTHER_ARITHMETIC).items():
    kernel(_op)(binary_kernel(_function))
shape_rule(*_OTHER_ARITHMETIC)(broadcasting)


def _entries_and_mask(fact: Fact) -> tuple[Array, Array]:
    """Return an integer tensor's elements, with 1 for each unknown, and which of them are known."""
    entries = fact.entries() or (None,)
    values = np.array([1 if entry is None else entry for entry in entries]).astype(fact.dtype.numpy)
    return values, np.array([entry is not None for entry in entries])


@shape_rule(*_SHAPE_ARITHMETIC)
def arithmetic_shape(x: Fact, y: Fact, *, op: str) -> Fact | Shape:
    dims = broadcast(x.dims, y.dims)
    if (x.partial is None and y.partial is None) or dims is None or len(dims) != 1:
        return dims
    (left, left_known), (right, right_known) = _entries_and_mask(x), _entries_and_mask(y)
    try:
        with np.errstate(all="ignore"):
            results = _SHAPE_ARITHMETIC[op](left, right)
    except OpError:  # Dividing by zero is an error only if the node runs.
        return dims
    if results.shape != dims:
        return dims
    return Fact.of_vector(
        result if known else None for result, known in zip(results.tolist(), left_known & right_known)
    )


@kernel("AddN", "AccumulateNV2")
def add_n(terms: list[Array]) -> Array:
    first = terms[0]
    for term in terms:
        merge(first.shape, term.shape, "the shapes of all inputs")
    if len(terms) == 1:
        return first
    if first.dtype == object and first.ndim == 0:  # Tensor lists and optionals know how to add themselves.
        return boxed(reduce(operator.add, (term[()] for term in terms)))
    total: Array = widened(first) + terms[1]
    for term in terms[2:]:
        total += term
    return total


def _merged_contents(first: tuple[Content, ...], second: tuple[Content, ...]) -> tuple[Content, ...]:
    return tuple(Content(a.dtype, merge(a.dims, b.dims, "the shapes of the elements")) for a, b in zip(first, second))


@shape_rule("AddN", "AccumulateNV2")
def add_n_shape(terms: list[Fact], *, shape: Shape = None) -> Fact:
    for term in terms:
        shape = merge(shape, term.dims, "the shapes of all inputs")
    handles = [term.handle for term in terms if term.handle]
    return Fact(shape, handle=reduce(_merged_contents, handles) if handles else None)
