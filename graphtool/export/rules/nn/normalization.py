"""Batch norms, and local response normalization."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.nn._windows import channels_back, channels_first
from graphtool.export.translation import Translator
from graphtool.ops.families.nn._operands import channel_axis
from graphtool.ops.registry import onnx_rule


@onnx_rule("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    b: Translator,
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    op: str,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> tuple[Tensor | None, ...]:
    rank, first = len(data_format), channel_axis(data_format) == 1
    x, running = channels_first(x, rank, already=first).cast(scale.dtype), (mean, variance)
    if is_training:
        others = [0, *range(2, rank)]
        centred = x - b.reduce("ReduceMean", x, others, keep_dims=True)
        mean, variance = b.reduce("ReduceMean", x, others), b.reduce("ReduceMean", centred * centred, others)
        count = b.reduce("ReduceProd", b.shape(x, others), [0]).cast(x.dtype)
        latest, factor = (mean, variance * (count / b.op("Max", count - 1, 1))), exponential_avg_factor
        averaged = [new if factor == 1 else old * (1 - factor) + new * factor for old, new in zip(running, latest)]
        running = (averaged[0], averaged[1])
    result = b.op("BatchNormalization", x, scale, offset, mean, variance, epsilon=epsilon)
    reserved = [None] * (3 if op == "FusedBatchNormV3" else 2)  # What they hold is each device's own affair.
    return channels_back(result, rank, already=first), *running, *reserved


@onnx_rule("BatchNormWithGlobalNormalization")
def global_norm(
    b: Translator,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    offset: Tensor,
    scale: Tensor,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Tensor:
    normalized = (x - mean) / b.op("Sqrt", variance + variance_epsilon)
    return (normalized * scale if scale_after_normalization else normalized) + offset


@onnx_rule("LRN")
def local_response(b: Translator, x: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Tensor:
    if alpha <= 0 or beta <= 0 or depth_radius < 0:
        raise Refusal("ONNX Runtime's LRN needs a positive alpha and beta")
    size = 2 * depth_radius + 1  # ONNX divides alpha by it.
    return channels_back(b.op("LRN", channels_first(x, 4), size=size, alpha=alpha * size, beta=beta, bias=bias), 4)
