"""Ops that permute axes, or the elements along them."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors.shapes import normalize_axis


@onnx_rule("Transpose", "ConjugateTranspose")
def transpose(b: Translator, x: Tensor, perm: Tensor) -> Tensor:
    given = perm.known_value("permutation").ravel().tolist()
    order = [normalize_axis(axis, len(given)) for axis in given]
    if len(set(order)) < len(order):
        raise Refusal(f"{given} is no permutation")
    return x.transposed(order)
