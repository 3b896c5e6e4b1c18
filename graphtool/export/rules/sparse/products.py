"""The product of a sparse and a dense matrix, as graph networks and sparse inputs use it."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import filled_rows, zero
from graphtool.export.rules.array.indices import checked_indices
from graphtool.export.rules.array.scatter import combine_rows
from graphtool.export.rules.array.sizes import entry
from graphtool.export.rules.math.unary import in_float32
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


@onnx_rule("SparseTensorDenseMatMul")
def mat_mul(
    b: Translator, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor, *, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    b.skips_check()  # That the inner sizes agree.
    indices, dense = checked_indices(b, indices), dense.transposed([1, 0] if adjoint_b else [0, 1])
    rows, columns = (b.op("Gather", indices, int(at), axis=1).with_dims((None,)) for at in (adjoint_a, not adjoint_a))
    terms = in_float32(b.op("Gather", dense, columns)) * b.op("Unsqueeze", in_float32(values), [1])
    start = filled_rows(b, entry(b, shape, int(adjoint_a)), dense, zero(b, terms.dtype))
    return combine_rows(b, start, rows, terms.with_dims((None, dense.known_dims()[1])), "add")
