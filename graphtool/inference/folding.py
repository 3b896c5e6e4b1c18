"""Computing the small constants that shapes are made from, by calling the kernels."""

from collections.abc import Sequence

from graphtool.opdefs.spec import Signature
from graphtool.ops.binding import KERNEL_FAILURES, bind_kernel
from graphtool.ops.facts import Fact
from graphtool.ops.families.basic.sources import MAX_KNOWN_ELEMENTS
from graphtool.ops.registry import find_kernel
from graphtool.ops.traits import ELEMENTWISE, REDUCTIONS, RESHAPES, SELECTS, SPECIAL_FUNCTIONS
from graphtool.tensors.shapes import element_count

# Floats reach shapes only as scale factors.
_MAX_FLOAT_ELEMENTS = 16

# Their result's size follows from their inputs' values, but is bounded by their inputs' sizes.
_SIZED_BY_VALUES = frozenset({"BroadcastGradientArgs", "DynamicPartition", "ListDiff", "Unique", "Where"})

# What shape arithmetic uses. Each costs no more than the size of its inputs and outputs, whatever its attrs.
_OTHERS = """
    AddN ArgMax ArgMin BroadcastArgs BroadcastTo ClipByValue Concat ConcatOffset ConcatV2 Cumprod Cumsum
    DataFormatDimMap DataFormatVecPermute DynamicStitch Fill Gather GatherNd GatherV2 InvertPermutation OneHot Pack Pad
    PadV2 Range Reverse ReverseV2 Roll ScatterNd Slice SparseToDense Split SplitV StridedSlice TensorScatterUpdate Tile
    Transpose Unpack
"""
_FOLDED = (ELEMENTWISE - SPECIAL_FUNCTIONS).union(REDUCTIONS, RESHAPES, SELECTS, _SIZED_BY_VALUES, _OTHERS.split())


def folded(signature: Signature, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Sequence[Fact]:
    """Return the outputs with their values, if those are small and follow from known inputs."""
    op = signature.spec.name
    if op not in _FOLDED or any(fact.value is None for fact in inputs) or (kernel := find_kernel(op)) is None:
        return outputs
    if all(fact.value is not None for fact in outputs) or not all(_is_small(fact, op) for fact in outputs):
        return outputs
    try:
        values = bind_kernel(kernel, signature)(*(fact.value for fact in inputs))
    except KERNEL_FAILURES:  # TensorFlow too leaves a failing constant to fail when it runs.
        return outputs
    return [Fact(value.shape, dtype=fact.dtype, value=value) for fact, value in zip(outputs, values)]


def _is_small(fact: Fact, op: str) -> bool:
    count = element_count(fact.dims)
    if count is None:
        return op in _SIZED_BY_VALUES and len(fact.dims or ()) <= 2
    if fact.dtype.is_floating:
        return fact.dtype.size >= 4 and count <= _MAX_FLOAT_ELEMENTS
    return not fact.dtype.is_object and count <= MAX_KNOWN_ELEMENTS
