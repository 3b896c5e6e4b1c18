"""A matrix product with the reshapes and transposes that TensorFlow puts around it."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.fusions import fusion
from graphtool.export.rules.math.products import matrix_transposed
from graphtool.export.translation import Translator
from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import op


def _operands(b: Translator, product: Node) -> list[Tensor]:
    attrs = product.signature.attrs
    flags = ("transpose_a", "transpose_b") if product.op == "MatMul" else ("adj_x", "adj_y")
    operands = map(b.tensor, product.inputs)
    return [matrix_transposed(x) if attrs[flag] else x for x, flag in zip(operands, flags)]


@fusion("Reshape(MatMul(Reshape, *), *)")
def dense_layer(b: Translator, match: Match) -> Tensor | None:
    """`tensordot` flattens the leading axes of its input and restores them afterwards. ONNX's MatMul takes them all."""
    flat, shape = match.root.inputs
    source = flat.node.inputs[0].node.inputs[0]
    x, weights = b.tensor(source), _operands(b, flat.node)[1]
    if flat.node.signature.attrs["transpose_a"] or len(x.dims or ()) < 2 or weights.rank != 2:
        return None
    (*leading, depth), (rows, columns) = x.known_dims(), weights.known_dims()
    if not (depth and columns) or depth != rows:
        return None
    sizes, count = b.tensor(shape).fact.entries(), len(leading)
    if sizes is None or sizes[count:] != (columns,):
        return None
    # Where only one size is unknown, it is what the others leave.
    is_evident = all(size == (-1 if known is None else known) != 0 for size, known in zip(sizes, leading))
    if (is_evident and leading.count(None) < 2) or _starts_with_sizes(b, shape, source, count):
        return b.op("MatMul", x, weights)
    return None


def _starts_with_sizes(b: Translator, shape: Output, x: Output, count: int) -> bool:
    """Whether a vector begins with so many sizes of `x`."""
    if shape.node.op != "ConcatV2" or (gather := shape.node.inputs[0].node).op != "GatherV2":
        return False
    sizes, axes = gather.inputs[0].node, b.tensor(gather.inputs[1]).value
    if sizes.op != "Shape" or axes is None or axes.tolist() != list(range(count)):
        return False
    measured, taken = b.tensor(sizes.inputs[0]), b.tensor(x)
    return measured.source is taken.source and measured.permutation == taken.permutation


@fusion(op("Transpose", op({"BatchMatMul", "BatchMatMulV2"}, exclusive=True), "*"))
def transposed_product(b: Translator, match: Match) -> Tensor | None:
    """Keras 3 transposes attention scores. Its operands are transposed anyway, so they can change places for free."""
    product, order = match.root.inputs
    x, y = _operands(b, product.node)
    result = b.tensor(product).transposed(b.tensor(order).known_value("permutation").tolist())
    if not (x.permutation and y.permutation) or matrix_transposed(result).permutation:
        return None
    return b.op("MatMul", matrix_transposed(y), matrix_transposed(x))
