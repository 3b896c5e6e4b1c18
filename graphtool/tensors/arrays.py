"""Python values as arrays of a TensorFlow type."""

from numbers import Complex, Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphtool.diagnostics import GraphError
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

Array = NDArray[Any]

# A value converts to the kinds after its own. Bool stands apart, as in TensorFlow.
_WIDER_KINDS = {
    "bool": {"bool"},
    "int": {"int", "quantized", "float", "complex"},
    "float": {"float", "complex"},
    "complex": {"complex"},
}
_ITEM_KINDS: dict[Any, str] = {
    bool | np.bool_: "bool",
    Integral: "int",
    Real: "float",
    Complex: "complex",
    str | bytes: "string",
}


def boxed(value: object) -> Array:
    """Return a scalar that holds one string, resource or variant; `scalar[()]` gives it back."""
    scalar = np.empty((), object)
    scalar[()] = value
    return scalar


def to_bytes(text: str | bytes) -> bytes:
    """Return the bytes of a string attr or Python string; the inverse of `to_text`."""
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else bytes(text)


def to_text(data: bytes) -> str:
    """Return bytes as a string from which `to_bytes` restores them, whether or not they are UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def natural_dtype(value: Any) -> DType:
    """Return the type that TensorFlow gives a value: an array's own, else float32, int32, bool or string."""
    array = _as_numpy(value)
    dtype = dtypes.as_dtype(array.dtype)
    if hasattr(value, "__array__"):
        return dtype
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if dtype is dtypes.float64 and isinstance(first, np.ndarray) and first.dtype == np.float64:
        return dtype
    if dtype is dtypes.int64 and _fits(array, dtypes.int32):
        return dtypes.int32
    return dtypes.float32 if dtype is dtypes.float64 else dtype


def as_array(value: Any, dtype: DType | None = None) -> Array:
    """Return a number, string, nested list or array as an array of `dtype`, or of its natural type.

    Raises GraphError where the meaning would change: a float to an integer, an integer out of range, a number to a
    string. Floats may lose precision.
    """
    dtype = (dtype or natural_dtype(value)).base
    if dtype is dtypes.string:
        return _as_strings(value)
    array = _as_numpy(value)
    if array.dtype == dtype.numpy:
        return array
    if not array.size:
        return np.empty(array.shape, dtype.numpy)
    if dtype is dtypes.uint64 and array.dtype == np.float64 and isinstance(value, list | tuple):
        array = np.asarray(
            value, object
        )  # NumPy makes floats of [1, 2**63], since the two have no integer type in common.
    for kind in _kinds_in(array):
        if dtype.kind not in _WIDER_KINDS.get(kind, ()):
            raise GraphError("bad-value", f"cannot convert {kind} values to {dtype}")
    if (dtype.is_integer or dtype.is_quantized) and not _fits(array, dtype):
        raise GraphError("bad-value", f"values from {array.min()} to {array.max()} do not fit in {dtype}")
    try:
        with np.errstate(over="ignore"):
            widest = np.complex128 if dtype.is_complex else np.float64
            return (array.astype(widest) if array.dtype == object and not dtype.is_integer else array).astype(
                dtype.numpy
            )
    except OverflowError:
        raise GraphError("bad-value", f"an integer is too large even for {dtype}") from None


def _kinds_in(array: Array) -> list[str]:
    """Return the kinds of an array's elements.

    NumPy holds as objects whatever has no type of its own, such as None or an integer of over 64 bits.
    """
    if array.dtype != object:
        return ["float" if array.dtype.kind == "f" else dtypes.as_dtype(array.dtype).kind]
    return [
        next((kind for base, kind in _ITEM_KINDS.items() if issubclass(item_type, base)), item_type.__name__)
        for item_type in dict.fromkeys(map(type, array.flat))
    ]


def _as_numpy(value: Any) -> Array:
    try:
        return np.asarray(value)
    except ValueError:
        raise GraphError("bad-value", "the rows of the value differ in length, so it is no tensor") from None


def _fits(array: Array, dtype: DType) -> bool:
    limits: Any
    if dtype.numpy.kind in "iu":
        limits = np.iinfo(dtype.numpy)
    else:
        import ml_dtypes

        limits = ml_dtypes.iinfo(dtype.numpy)  # type: ignore[no-untyped-call]
    return not array.size or (limits.min <= int(array.min()) and int(array.max()) <= limits.max)


def _as_strings(value: Any) -> Array:
    # Straight to objects: NumPy's own string types drop trailing zero bytes.
    items = np.asarray(value, dtype=object)
    for item in items.flat:
        if not isinstance(item, str | bytes):
            raise GraphError("bad-value", f"cannot convert {type(item).__name__} values to string")
    try:
        return np.array([to_bytes(item) for item in items.flat], dtype=object).reshape(items.shape)
    except UnicodeEncodeError as error:
        raise GraphError("bad-value", f"a string is not valid Unicode: {error.reason}") from None
