"""Ops that choose each element from one of two tensors."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import along_axis, rank_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("SelectV2")
def select_v2(b: Translator, condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    if then.dtype is dtypes.uint64:  # ONNX Runtime has no Where for it, and the casts keep the bits.
        return b.op("Where", condition, then.cast(dtypes.int64), otherwise.cast(dtypes.int64)).cast(then.dtype)
    return b.op("Where", condition, then, otherwise)


@onnx_rule("Select")
def select(b: Translator, condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    """A vector picks rows, where broadcasting would have it pick columns."""
    if condition.rank in (1, None):
        condition = along_axis(b, condition, 0, rank_of(b, otherwise if then.rank is None else then))
    return select_v2(b, condition, then, otherwise)
