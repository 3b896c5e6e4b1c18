"""Making constants."""

from graphtool.matching.constants import SMALL_BYTES as SMALL_BYTES
from graphtool.matching.constants import constant_behind as constant_behind
from graphtool.matching.constants import declared_bytes as declared_bytes
from graphtool.matching.constants import elements_of as elements_of
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import encode_tensor
from graphtool.tensors.dtypes import DType


def constant_attrs(value: Array, dtype: DType) -> Attrs:
    return NO_ATTRS.updated({"dtype": dtype, "value": encode_tensor(value, dtype)}, {"value": "tensor"})
