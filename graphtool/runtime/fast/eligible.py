"""The ops that a region can hold: those whose result shapes follow from their input shapes."""

from collections.abc import Container

from graphtool.ops.traits import (
    CONVOLUTIONS,
    ELEMENTWISE,
    FUSED_BATCH_NORMS,
    MATRIX_PRODUCTS,
    REDUCTIONS,
    RESHAPES,
    SELECTS,
    SHAPE_READERS,
)
from graphtool.runtime.planning.steps import Step, Value

PRODUCTS = MATRIX_PRODUCTS | CONVOLUTIONS
# Their kernels never look at the elements, and return views where they can.
VIEWS = RESHAPES | {"Slice", "Split", "SplitV", "StridedSlice", "Transpose", "Unpack"}

_OTHERS = "AddN AvgPool BiasAdd DepthToSpace Einsum LogSoftmax LRN MaxPool Pack Softmax SpaceToDepth"
_AFTER_THE_FIRST = "ArgMax ArgMin MirrorPad Pad ResizeBilinear ResizeNearestNeighbor Tile"

# For each op, the inputs whose values decide the result's shape.
SHAPING_INPUTS: dict[str, slice] = {
    **dict.fromkeys((*_OTHERS.split(), *ELEMENTWISE, *SELECTS), slice(0)),
    **dict.fromkeys(PRODUCTS | FUSED_BATCH_NORMS | SHAPE_READERS, slice(0)),
    **dict.fromkeys((*_AFTER_THE_FIRST.split(), *REDUCTIONS, *VIEWS), slice(1, None)),
    "ConcatV2": slice(-1, None),
    "Split": slice(1),
}


def op_of(step: Step) -> str:
    return "" if step.operation is None else step.operation.op


def is_static(step: Step, static: Container[Value]) -> bool:
    """Whether a step's results are the same whenever the shapes are, given the values for which that holds."""
    return op_of(step) in SHAPE_READERS or all(value.constant is not None or value in static for value in step.inputs)


def can_join(step: Step, static: Container[Value]) -> bool:
    """Whether a step can be the next one of a region with these static values."""
    operation = step.operation
    if operation is None or not operation.is_pure or not operation.is_built_in:
        return False
    if any(dtype.is_object for dtype in (*operation.signature.input_dtypes, *operation.signature.output_dtypes)):
        return False
    shaping = step.inputs[SHAPING_INPUTS.get(operation.op, slice(None))]
    return all(value.constant is not None or value in static for value in shaping)
