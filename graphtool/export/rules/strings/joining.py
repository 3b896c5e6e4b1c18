"""Making one string of several."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.sizes import as_tensor, product, reshaped, sizes_of
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import to_bytes
from graphtool.tensors.shapes import normalize_axis


@onnx_rule("StringJoin")
def string_join(b: Translator, parts: list[Tensor], *, separator: str) -> Tensor:
    result, *others = parts or [b.constant(b"", dtypes.string)]
    for part in others:
        result = b.op("StringConcat", b.op("StringConcat", result, to_bytes(separator)) if separator else result, part)
    return result


@onnx_rule("ReduceJoin")
def reduce_join(b: Translator, texts: Tensor, listed_axes: Tensor, *, keep_dims: bool, separator: str) -> Tensor:
    """A loop appends one element to every group at a time. The axis that is listed first varies fastest."""
    sizes = sizes_of(b, texts)
    axes = [normalize_axis(axis, len(sizes)) for axis in listed_axes.known_value("axes").ravel().tolist()]
    if len(set(axes)) < len(axes):
        raise Refusal("it lists an axis twice")
    others = [axis for axis in range(len(sizes)) if axis not in axes]
    count, groups = (product(sizes[axis] for axis in each) for each in (axes, others))
    rows = reshaped(b, texts.transposed([*reversed(axes), *others]), [count, groups])
    blank, separators = b.constant(b"", dtypes.string), b.constant([b"", to_bytes(separator)], dtypes.string)
    starts = [as_tensor(b, count), b.constant(True), b.op("Expand", blank, b.vector(groups))]
    with b.within() as body:
        facts = Fact((), dtype=dtypes.int64), Fact((), dtype=dtypes.bool_), Fact((None,), dtype=dtypes.string)
        step, goes_on, joined = (b.add_input(b.unique_name(f"{b.prefix}/carried"), fact) for fact in facts)
        added = b.op("StringConcat", b.op("Gather", separators, b.op("Min", step, 1)), b.op("Gather", rows, step))
        for result in (goes_on, b.op("StringConcat", joined, added).with_dims((None,))):
            b.add_output(b.unique_name(f"{b.prefix}/next"), result)
    (value,) = b.emit("Loop", [b.value_of(each) for each in starts], 1, {"body": body})
    kept = [1 if axis in axes else size for axis, size in enumerate(sizes) if keep_dims or axis not in axes]
    return b.op("Reshape", b.wrapped(value, facts[2]), b.vector(*kept), allowzero=1)
