"""Ops that choose each element from one of two tensors."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import rank_of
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
    rank = otherwise.rank if then.rank is None else then.rank
    if condition.rank == 1 and rank is not None:
        condition = b.op("Unsqueeze", condition, list(range(1, rank))) if rank > 1 else condition
    elif condition.rank in (1, None):
        ones = b.op("Expand", b.constant(1), b.vector(rank_of(b, then) - rank_of(b, condition)))
        condition = b.op("Reshape", condition, b.vector(b.shape(condition), ones.with_dims((None,))), allowzero=1)
    return select_v2(b, condition, then, otherwise)
