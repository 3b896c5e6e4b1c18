"""Reshaping and filling sparse tensors, and making them dense."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import checked_indices, counting
from graphtool.export.rules.array.sizes import Size, as_tensor, entries, entry, product, reshaped, scalar
from graphtool.export.rules.sparse._rows import length_of, row_lengths
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


def _strides(b: Translator, sizes: list[Size]) -> Tensor:
    return b.vector(*(product(sizes[axis + 1 :]) for axis in range(len(sizes))))


def _flat_places(b: Translator, indices: Tensor, sizes: list[Size]) -> Tensor:
    places = b.constant(0) if sizes else b.op("Expand", 0, b.shape(indices, [0]))
    for axis, size in enumerate(sizes):  # ONNX Runtime sums integers as floats, which loses the bits of large ones.
        coordinates = b.vector(b.op("Gather", indices, axis, axis=1).with_dims((None,)))
        places = places * size + coordinates if axis else coordinates
    return places.with_dims((None,))


@onnx_rule("SparseToDense")
def to_dense(
    b: Translator, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor, *, validate_indices: bool
) -> Tensor:
    b.skips_check()  # Of the indices' range and order.
    sizes = entries(b, shape, "output_shape")
    places = _flat_places(b, indices, sizes) if len(indices.known_dims()) == 2 else b.vector(indices)
    values, count = b.op("Expand", values, b.shape(places)), b.vector(product(sizes))
    if validate_indices:
        return reshaped(b, b.op("ScatterElements", b.op("Expand", default, count), places, values), sizes)
    # An index may repeat, and then its last value counts. ONNX leaves that open, unless it is asked for a maximum.
    numbers = counting(b, length_of(b, places))
    sources = b.op("ScatterElements", b.op("Expand", -1, count), places, numbers, reduction="max")
    return reshaped(b, b.op("Gather", b.op("Concat", values, b.op("Reshape", default, [1]), axis=0), sources), sizes)


@onnx_rule("SparseReshape")
def reshape(b: Translator, indices: Tensor, shape: Tensor, new_shape: Tensor) -> tuple[Tensor, Tensor]:
    b.skips_check()  # That both shapes have as many elements.
    sizes, requested = entries(b, shape, "input_shape"), entries(b, new_shape, "new_shape")
    missing = as_tensor(b, product(sizes)) / b.op("Max", b.op("Abs", as_tensor(b, product(requested))), 1)
    new_shape = b.op("Where", new_shape < 0, missing, new_shape)
    strides = b.op("Max", _strides(b, [entry(b, new_shape, axis) for axis in range(len(requested))]), 1)
    places = b.op("Unsqueeze", _flat_places(b, indices, sizes), [1])
    return b.op("Mod", places / strides, b.op("Max", new_shape, 1)), new_shape


@onnx_rule("SparseFillEmptyRows")
def fill_empty_rows(
    b: Translator, indices: Tensor, values: Tensor, shape: Tensor, default: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    rows = b.op("Gather", indices, 0, axis=1).with_dims((None,))
    is_empty = row_lengths(b, checked_indices(b, rows), entry(b, shape, 0)).equals(0)
    empty_rows = b.vector(b.op("NonZero", is_empty))
    added = b.op("Pad", b.op("Unsqueeze", empty_rows, [1]), b.vector(0, 0, 0, length_of(b, shape) - 1))
    all_indices = b.op("Concat", indices, added, axis=0)
    all_values = b.op("Concat", values, b.op("Expand", scalar(b, default), b.shape(empty_rows)), axis=0)
    all_rows = b.vector(rows, empty_rows)
    _, order = b.ops("TopK", all_rows, b.shape(all_rows), count=2, largest=0)  # Equal rows keep their order.
    places = b.op("ScatterElements", order, order, counting(b, length_of(b, all_rows)))
    reverse = b.op("Slice", places, [0], b.shape(rows))
    return b.op("Gather", all_indices, order), b.op("Gather", all_values, order), is_empty, reverse
