"""Summary ops. They let a training graph run, but record nothing: each summary is empty and no file is written."""

from graphtool.ops.common_rules import scalar
from graphtool.ops.families.state.handles import no_outputs
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed

_SUMMARIES = (
    "AudioSummary",
    "AudioSummaryV2",
    "HistogramSummary",
    "ImageSummary",
    "MergeSummary",
    "ScalarSummary",
    "TensorSummary",
    "TensorSummaryV2",
)
_WRITER_ACTIONS = (
    "CloseSummaryWriter",
    "CreateSummaryDbWriter",
    "CreateSummaryFileWriter",
    "FlushSummaryWriter",
    "ImportEvent",
    "WriteAudioSummary",
    "WriteGraphSummary",
    "WriteHistogramSummary",
    "WriteImageSummary",
    "WriteRawProtoSummary",
    "WriteScalarSummary",
    "WriteSummary",
)


@kernel(*_SUMMARIES)
def empty_summary(*_inputs: Array | list[Array]) -> bytes:
    return b""


@kernel("SummaryWriter")
def writer() -> Array:
    return boxed(None)


kernel(*_WRITER_ACTIONS)(no_outputs)
shape_rule(*_WRITER_ACTIONS)(no_outputs)
shape_rule(*_SUMMARIES, "SummaryWriter")(scalar)
