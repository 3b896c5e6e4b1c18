"""The ops that a region can hold: those whose result shapes follow from their input shapes."""

from collections.abc import Container

from graphtool.ops.traits import FUSED_BATCH_NORMS
from graphtool.runtime.planning.steps import Step, Value

MATRIX_PRODUCTS = frozenset({"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"})
CONVOLUTIONS = frozenset({"Conv2D", "DepthwiseConv2dNative"})
PRODUCTS = MATRIX_PRODUCTS | CONVOLUTIONS
SHAPE_READERS = frozenset({"Rank", "Shape", "ShapeN", "Size"})
# Their kernels never look at the elements, and return views where they can.
VIEWS = frozenset(
    {
        "EnsureShape",
        "ExpandDims",
        "Reshape",
        "Slice",
        "Split",
        "SplitV",
        "Squeeze",
        "StridedSlice",
        "Transpose",
        "Unpack",
    }
)

_ARITHMETIC = "Add AddN AddV2 BiasAdd Div FloorDiv FloorMod Maximum Minimum Mul Pow RealDiv SquaredDifference Sub"
_FUNCTIONS = "Abs Cast Ceil Cos Erf Erfc Exp Floor Log Log1p Neg Reciprocal Round Rsqrt Sign Sin Sqrt Square"
_ACTIVATIONS = "Elu LeakyRelu LogSoftmax Relu Relu6 Selu Sigmoid Softmax Softplus Softsign Tanh"
_LOGIC = "Equal Greater GreaterEqual Less LessEqual LogicalAnd LogicalNot LogicalOr NotEqual Select SelectV2"
_OTHERS = "AvgPool DepthToSpace Einsum LRN MaxPool OnesLike Pack SpaceToDepth ZerosLike"
_AFTER_THE_FIRST = "All Any ArgMax ArgMin Max Mean Min MirrorPad Pad Prod ResizeBilinear ResizeNearestNeighbor Sum Tile"

# For each op, the inputs whose values decide the result's shape.
SHAPING_INPUTS: dict[str, slice] = {
    **dict.fromkeys(" ".join((_ARITHMETIC, _FUNCTIONS, _ACTIVATIONS, _LOGIC, _OTHERS)).split(), slice(0)),
    **dict.fromkeys(PRODUCTS | FUSED_BATCH_NORMS | SHAPE_READERS, slice(0)),
    **dict.fromkeys((*_AFTER_THE_FIRST.split(), *VIEWS), slice(1, None)),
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
