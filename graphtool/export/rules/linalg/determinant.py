"""Determinants. ONNX has no decompositions or solvers."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


@onnx_rule("MatrixDeterminant")
def determinant(b: Translator, x: Tensor) -> Tensor:
    return b.op("Det", x)
