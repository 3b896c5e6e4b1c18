"""Python values as arrays of a TensorFlow type."""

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
    if isinstance(value, np.ndarray | np.generic):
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
    source = dtypes.as_dtype(array.dtype)
    if array.size and dtype.kind not in _WIDER_KINDS.get(source.kind, ()):
        raise GraphError("bad-value", f"cannot convert {source.kind} values to {dtype}")
    if dtype.numpy.kind in "iu" and not _fits(array, dtype):
        raise GraphError("bad-value", f"values from {array.min()} to {array.max()} do not fit in {dtype}")
    with np.errstate(over="ignore"):
        return array.astype(dtype.numpy)


def _as_numpy(value: Any) -> Array:
    try:
        return np.asarray(value)
    except ValueError:
        raise GraphError("bad-value", "the rows of the value differ in length, so it is no tensor") from None


def _fits(array: Array, dtype: DType) -> bool:
    limits = np.iinfo(dtype.numpy)
    return not array.size or (limits.min <= int(array.min()) and int(array.max()) <= limits.max)


def _as_strings(value: Any) -> Array:
    # Straight to objects: NumPy's own string types drop trailing zero bytes.
    items = np.asarray(value, dtype=object)
    for item in items.flat:
        if not isinstance(item, str | bytes):
            raise GraphError("bad-value", f"cannot convert {type(item).__name__} values to string")
    return np.array([to_bytes(item) for item in items.flat], dtype=object).reshape(items.shape)
