"""Making constants."""

from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import store_tensor
from graphtool.tensors.dtypes import DType


def constant_attrs(value: Array, dtype: DType) -> Attrs:
    return NO_ATTRS.updated({"dtype": dtype, "value": store_tensor(value, dtype)}, {"value": "tensor"})
