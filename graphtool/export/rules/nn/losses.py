"""Cross-entropies, and the L2 loss."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.math.unary import in_float32
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(b: Translator, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    logits, labels = in_float32(logits), in_float32(labels)
    if logits.rank != 2 or logits.known_dims()[1] in (None, 1):  # One logit may stand for all classes.
        logits = b.op("Expand", logits, b.shape(labels)).with_dims((None, None))
    logs = b.op("LogSoftmax", logits, axis=-1).with_dims(logits.dims)
    return b.reduce("ReduceSum", labels * -logs, [1]), b.op("Exp", logs) - labels


@onnx_rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(b: Translator, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    logs = b.op("LogSoftmax", in_float32(logits), axis=-1).with_dims(logits.dims)
    classes, column = b.shape(logs, 1), b.op("Unsqueeze", labels.cast(dtypes.int64), [1])
    column = b.op("Where", column < 0, classes, column)  # So that it fails, and does not count from the end.
    loss = -b.op("Squeeze", b.op("GatherElements", logs, column, axis=1), [1])
    return loss, b.op("Exp", logs) - b.op("Range", 0, classes, 1).equals(column).cast(logs.dtype)


@onnx_rule("L2Loss")
def l2_loss(b: Translator, x: Tensor) -> Tensor:
    x = in_float32(x)
    return b.op("ReduceSum", x * x, keepdims=0) * 0.5
