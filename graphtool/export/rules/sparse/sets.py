"""Reading each innermost row of a tensor as a set."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.sparse._rows import longest
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("DenseToDenseSetOperation")
def combine_sets(b: Translator, first: Tensor, second: Tensor, *, set_operation: str) -> tuple[Tensor, Tensor, Tensor]:
    """Both rows are sorted together. Within a run of equal values, those of the first come before the second's."""
    if not first.dtype.is_integer:
        raise Refusal("ONNX cannot sort strings")
    axis = len(first.known_dims()) - 1
    both = b.op("Concat", first, second, axis=axis).cast(dtypes.int64)
    length = b.shape(both, [axis])
    values, origins = b.ops("TopK", both, length, count=2, largest=0)
    is_first = origins < b.shape(first, axis)

    def shifted(x: Tensor, step: int) -> Tensor:
        """Return each element's neighbour. At the end of a row, that is the element itself."""
        places = b.op("Range", step, b.op("Squeeze", length) + step, 1)
        return b.op("Gather", x, b.op("Min", b.op("Max", places, 0), length - 1), axis=axis)

    starts, ends = (origins.equals(shifted(origins, at)) | ~values.equals(shifted(values, at)) for at in (-1, 1))
    members = {
        "a-b": ends & is_first,
        "b-a": starts & ~is_first,
        "intersection": ~ends & is_first & ~shifted(is_first, 1),
        "union": starts,
    }
    if (kept := members.get(set_operation.lower())) is None:
        raise Refusal(f"its set_operation {set_operation!r} is unknown")
    found = b.op("NonZero", kept).transposed([1, 0])
    counts = b.op("CumSum", kept.cast(dtypes.int64), axis)
    columns = b.op("Unsqueeze", b.op("GatherND", counts, found), [1]) - 1
    indices = b.op("Concat", b.op("Slice", found, [0], [axis], [1]), columns, axis=1)
    shape = b.vector(b.shape(first, range(axis)), longest(b, columns + 1))
    return indices, b.op("GatherND", values, found), shape
