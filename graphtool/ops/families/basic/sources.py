"""Constants and placeholders."""

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule
from graphtool.ops.traits import CONSTANTS
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, element_count, merge

# Larger constants are weights, which shape inference has no use for.
MAX_KNOWN_ELEMENTS = 1024
_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21


@kernel(*CONSTANTS)
def constant(*, value: StoredTensor, dtype: DType) -> Array:
    if value.dtype is not dtype:
        raise OpError(f"type mismatch between value ({value.dtype}) and dtype ({dtype})", code="bad-constant")
    return value.array


@shape_rule(*CONSTANTS)
def constant_shape(*, value: StoredTensor, dtype: DType) -> Fact:
    count = element_count(value.shape)
    if count is None or any(size is not None and size < 0 for size in value.shape or ()):
        value.check()
    if count is None or count > MAX_KNOWN_ELEMENTS or value.dtype is not dtype or dtype.kind in ("variant", "resource"):
        return Fact(value.shape)
    try:
        return Fact(value.shape, value=value.array)
    except OpError:  # TensorFlow imports a malformed constant, and fails only when it runs.
        return Fact(value.shape)


@shape_rule("Placeholder")
def placeholder_shape(*, shape: Shape, producer: int) -> Shape:
    return None if shape == () and producer <= _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS else shape


@shape_rule("PlaceholderV2")
def placeholder_v2_shape(*, shape: Shape) -> Shape:
    return shape


@kernel("PlaceholderWithDefault")
def placeholder_with_default(default: Array) -> Array:
    return default


@shape_rule("PlaceholderWithDefault")
def placeholder_with_default_shape(default: Fact, *, shape: Shape) -> Shape:
    merge(default.dims, shape, "the shapes of the default and the placeholder")
    return shape
