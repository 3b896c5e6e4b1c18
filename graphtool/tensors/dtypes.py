"""TensorFlow's element types, and the NumPy types that hold them.

Strings are object arrays of `bytes`; resources and variants are object arrays of their Python objects; a quantized
type is held by the integer type of its width.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError, did_you_mean

_REF_OFFSET = 100


class DType:
    """An element type. There is one object per type, so `is` and `==` agree."""

    def __init__(self, enum: int, name: str, kind: str, storage: str | None, base: "DType | None" = None) -> None:
        self.enum = enum
        self.name = name
        self.kind = kind
        self.is_ref = base is not None
        self.base: DType = base or self
        self.ref: DType = self if base else DType(enum + _REF_OFFSET, f"{name}_ref", kind, storage, self)
        self.is_floating = kind == "float"
        self.is_complex = kind == "complex"
        self.is_integer = kind == "int"
        self.is_quantized = kind == "quantized"
        self.is_object = storage == "O"
        self._storage = storage

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy type of this type's arrays."""
        if self._storage is None:
            raise GraphError("bad-dtype", f"{self.name} is not a type that a tensor can have")
        if self._storage != "ml_dtypes":
            return np.dtype(self._storage)
        import ml_dtypes  # Slow to import, and few graphs need it.

        return np.dtype(getattr(ml_dtypes, self.base.name))  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        """Bytes per element; 0 where elements have no fixed size."""
        if self._storage == "ml_dtypes":
            return 2 if self.base is bfloat16 else 1
        return 0 if self.is_object or self._storage is None else self.numpy.itemsize

    @property
    def base_dtype(self) -> "DType":
        """TensorFlow's name for `base`: the type without `_ref`."""
        return self.base

    @property
    def as_numpy_dtype(self) -> Any:
        """The NumPy scalar type, as TensorFlow gives it."""
        return self.numpy.type

    def __reduce__(self) -> tuple[Any, ...]:
        return from_enum, (self.enum,)

    def __repr__(self) -> str:
        return self.name


_BY_ENUM: dict[int, DType] = {}


def _define(enum: int, name: str, kind: str, storage: str | None = "") -> DType:
    dtype = DType(enum, name, kind, name if storage == "" else storage)
    _BY_ENUM[dtype.enum], _BY_ENUM[dtype.ref.enum] = dtype, dtype.ref
    return dtype


invalid = _define(0, "invalid", "invalid", None)
float32 = _define(1, "float32", "float")
float64 = _define(2, "float64", "float")
int32 = _define(3, "int32", "int")
uint8 = _define(4, "uint8", "int")
int16 = _define(5, "int16", "int")
int8 = _define(6, "int8", "int")
string = _define(7, "string", "string", "O")
complex64 = _define(8, "complex64", "complex")
int64 = _define(9, "int64", "int")
bool_ = _define(10, "bool", "bool")
qint8 = _define(11, "qint8", "quantized", "int8")
quint8 = _define(12, "quint8", "quantized", "uint8")
qint32 = _define(13, "qint32", "quantized", "int32")
bfloat16 = _define(14, "bfloat16", "float", "ml_dtypes")
qint16 = _define(15, "qint16", "quantized", "int16")
quint16 = _define(16, "quint16", "quantized", "uint16")
uint16 = _define(17, "uint16", "int")
complex128 = _define(18, "complex128", "complex")
float16 = _define(19, "float16", "float")
resource = _define(20, "resource", "resource", "O")
variant = _define(21, "variant", "variant", "O")
uint32 = _define(22, "uint32", "int")
uint64 = _define(23, "uint64", "int")
float8_e5m2 = _define(24, "float8_e5m2", "float", "ml_dtypes")
float8_e4m3fn = _define(25, "float8_e4m3fn", "float", "ml_dtypes")
float8_e4m3fnuz = _define(26, "float8_e4m3fnuz", "float", "ml_dtypes")
float8_e4m3b11fnuz = _define(27, "float8_e4m3b11fnuz", "float", "ml_dtypes")
float8_e5m2fnuz = _define(28, "float8_e5m2fnuz", "float", "ml_dtypes")
int4 = _define(29, "int4", "int", "ml_dtypes")
uint4 = _define(30, "uint4", "int", "ml_dtypes")
int2 = _define(31, "int2", "int", "ml_dtypes")
uint2 = _define(32, "uint2", "int", "ml_dtypes")
float4_e2m1fn = _define(33, "float4_e2m1fn", "float", "ml_dtypes")

_BY_NAME = {dtype.name: dtype for dtype in _BY_ENUM.values() if dtype.kind != "invalid"}
_BY_NAME |= {"float": float32, "double": float64, "half": float16}


def from_enum(enum: int) -> DType:
    """Return the type with this number. A number from a newer TensorFlow gives a type that no array can have."""
    return _BY_ENUM.get(enum) or _unknown(enum)


@cache
def _unknown(enum: int) -> DType:
    return DType(enum, f"dtype#{enum}", "invalid", None)


def as_dtype(value: Any) -> DType:
    """Return the type meant by a DType, its number, a name ("float32", "DT_FLOAT"), or a NumPy or Python type."""
    if isinstance(value, DType):
        return value
    if value is None or isinstance(value, bool):  # They would pass for float64, and for a type's number.
        raise GraphError("bad-dtype", f"{value} is not a dtype")
    if isinstance(value, int):
        return from_enum(value)
    if isinstance(value, str):
        name = value.lower().removeprefix("dt_")
    elif value is float or value is int:
        name = f"{value.__name__}32"
    else:
        try:
            numpy = np.dtype(value)
        except (TypeError, ValueError):
            raise GraphError("bad-dtype", f"{value!r} is not a dtype") from None
        name = "string" if numpy.kind in "OSUT" else numpy.name
    if name not in _BY_NAME:
        raise GraphError("bad-dtype", f"{name!r} is not a dtype", hint=did_you_mean(name, _BY_NAME))
    return _BY_NAME[name]
