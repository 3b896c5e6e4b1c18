"""Making ragged tensors, picking their rows, and turning them into dense or sparse ones."""

from collections.abc import Sequence

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import checked_indices, counting
from graphtool.export.rules.array.sizes import Size, as_size, as_tensor, entry, product, sizes_of
from graphtool.export.rules.sparse._rows import (
    index_matrix,
    length_of,
    lengths_between,
    longest,
    row_lengths,
    rows_and_columns,
    splits_of,
)
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("RaggedRange")
def ragged_range(b: Translator, starts: Tensor, limits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor]:
    if starts.dtype.is_integer:
        starts, limits, deltas = (each.cast(dtypes.int64) for each in (starts, limits, deltas))
        lengths = (limits - starts + deltas - b.op("Where", deltas < 0, -1, 1)) / deltas
    else:
        lengths = b.op("Ceil", (limits - starts) / deltas)
    if deltas.value is None or not deltas.value.all():
        b.skips_check()
    lengths = b.op("Max", b.vector(lengths), 0)
    rows, steps = rows_and_columns(b, lengths)
    starts, deltas = (b.op("Gather", b.op("Expand", each, b.shape(lengths)), rows) for each in (starts, deltas))
    return splits_of(b, lengths), starts + steps.cast(deltas.dtype) * deltas


@onnx_rule("RaggedGather")
def gather(b: Translator, nested_splits: list[Tensor], values: Tensor, indices: Tensor) -> tuple[list[Tensor], Tensor]:
    b.skips_check()  # Of the splits.
    sizes = sizes_of(b, indices)
    results = [counting(b, product(sizes[:axis]) + 1) * sizes[axis] for axis in range(1, len(sizes))]
    taken = b.vector(checked_indices(b, indices))
    for splits in nested_splits:
        lengths = b.op("Gather", lengths_between(b, splits), taken)
        rows, columns = rows_and_columns(b, lengths)
        taken = b.op("Gather", b.op("Gather", splits.cast(dtypes.int64), taken), rows) + columns
        results.append(splits_of(b, lengths))
    return results[not sizes :], b.op("Gather", values, taken)


@onnx_rule("RaggedTensorToSparse")
def to_sparse(b: Translator, nested_splits: list[Tensor], values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    b.skips_check()  # Of the splits.
    levels = [lengths_between(b, splits) for splits in nested_splits]
    sizes = sizes_of(b, values)
    shape = b.vector(length_of(b, levels[0]), *(longest(b, lengths) for lengths in levels), *sizes[1:])
    levels += [b.op("Expand", as_tensor(b, sizes[at]), b.vector(product(sizes[:at]))) for at in range(1, len(sizes))]
    coordinates: list[Tensor] = []
    for lengths in levels:
        rows, columns = rows_and_columns(b, lengths)
        coordinates = [*([b.op("Gather", outer, rows) for outer in coordinates] or [rows]), columns]
    return index_matrix(b, *coordinates), b.op("Reshape", values, [-1]), shape


def _levels(b: Translator, partitions: list[Tensor], kinds: Sequence[str]) -> list[Tensor]:
    """Return the lengths of the rows on each ragged axis."""
    levels: list[Tensor] = []
    count: Size | None = None
    for partition, kind in zip(partitions, kinds):
        if kind == "FIRST_DIM_SIZE" and count is None:
            count = as_size(b, partition)
        elif kind == "ROW_SPLITS":
            levels.append(lengths_between(b, partition))
            count = b.op("Gather", partition, -1).with_dims(())
        elif kind == "VALUE_ROWIDS" and count is not None:
            levels.append(row_lengths(b, checked_indices(b, partition), count))
            count = length_of(b, partition)
        else:
            raise Refusal(f"its rows cannot be partitioned by {kind} there")
    if not levels:
        raise Refusal("it has no ragged axis")
    return levels


@onnx_rule("RaggedTensorToTensor")
def to_tensor(
    b: Translator,
    shape: Tensor,
    values: Tensor,
    default: Tensor,
    partitions: list[Tensor],
    *,
    row_partition_types: Sequence[str],
) -> Tensor:
    """Each axis gets a spare, empty row at its end. All padding leads there, and at last to the default."""
    b.skips_check()  # Of the partitions.

    def size_on(axis: int, needed: Tensor) -> Tensor:
        wanted = as_tensor(b, entry(b, shape, axis) if shape.known_dims() else -1)
        if wanted.value is None:
            return b.op("Where", wanted < 0, needed, wanted)
        return needed if wanted.value < 0 else wanted

    levels = _levels(b, partitions, row_partition_types)
    counts = [length_of(b, each) for each in (*levels, values)]
    places = b.op("Min", counting(b, size_on(0, counts[0])), counts[0])
    for axis, lengths in enumerate(levels, 1):
        columns, places = counting(b, size_on(axis, longest(b, lengths))), b.op("Unsqueeze", places, [axis])
        is_filled = columns < b.op("Gather", b.vector(lengths, 0), places)
        places = b.op("Where", is_filled, b.op("Gather", splits_of(b, lengths), places) + columns, counts[axis])
    spare = b.op("Expand", default, b.vector(1, *sizes_of(b, values)[1:]))
    return b.op("Gather", b.op("Concat", values, spare, axis=0), places)
