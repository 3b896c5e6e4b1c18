"""Matrix products."""

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType


def matrix_transposed(x: Tensor) -> Tensor:
    rank = len(x.known_dims())
    return x.transposed([*range(rank - 2), rank - 1, rank - 2])


@onnx_rule("MatMul", "SparseMatMul")
def mat_mul(b: Translator, x: Tensor, y: Tensor, *, op: str, transpose_a: bool, transpose_b: bool) -> Tensor:
    if op == "SparseMatMul":
        x, y = x.cast(dtypes.float32), y.cast(dtypes.float32)
    return b.op("MatMul", x.transposed([1, 0]) if transpose_a else x, y.transposed([1, 0]) if transpose_b else y)


@onnx_rule("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_mat_mul(
    b: Translator, x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool, Tout: DType | None = None
) -> Tensor:
    if Tout is not None:
        x, y = x.cast(Tout), y.cast(Tout)
    return b.op("MatMul", matrix_transposed(x) if adj_x else x, matrix_transposed(y) if adj_y else y)


@onnx_rule("Cross")
def cross(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    def turned(vectors: Tensor, by: int) -> Tensor:
        return b.op("Gather", vectors, np.roll([0, 1, 2], -by), axis=-1)

    return turned(x, 1) * turned(y, 2) - turned(x, 2) * turned(y, 1)
