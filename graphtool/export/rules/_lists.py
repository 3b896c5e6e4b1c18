"""A tensor list as plain tensors. Few runtimes but ONNX Runtime take sequences, and none is quick with them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from graphtool.export.building.builder import Builder
from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Dims, Shape, compatible, merge

UNSET = -1


@dataclass(frozen=True, eq=False)
class Items:
    """The elements are the `rows` of one tensor, with zeros for the unset. It is None until one is set.

    Where their shapes differ, the rows are padded. `sizes` has each element's shape or UNSET, if either may matter.
    `stated` is the list's element_shape.
    Unless `is_sized`, the rows of a list in which nothing is set may have sizes of 0.
    """

    dtype: DType
    stated: Tensor
    length: Tensor  # An int64 scalar.
    rows: Tensor | None = None
    sizes: Tensor | None = None
    is_sized: bool = True

    def with_rows(self, rows: Tensor, sizes: Tensor | None = None) -> Items:
        return replace(self, length=rows.builder.shape(rows, 0), rows=rows, sizes=sizes)


def items_of(handle: Tensor) -> Items:
    if not isinstance(handle.content, Items):
        raise Refusal("its list comes from a node that cannot be exported")
    return handle.content


def stated_dims(shape: Tensor) -> Shape:
    """Return what is known of an element_shape before the model runs."""
    return shape.fact.as_shape() if shape.value is None else _dims_in(shape.value.tolist())


def _dims_in(sizes: int | list[int]) -> Shape:
    return None if isinstance(sizes, int) else tuple(None if size < 0 else size for size in sizes)


def as_elements(items: Items, rows: Tensor) -> Tensor:
    """Return rows that go into a list, with the sizes that the list demands of them."""
    if rows.dtype is dtypes.variant:
        raise Refusal("ONNX has no lists of lists")
    dims = stated_dims(items.stated)
    if dims is not None and compatible(rows.dims, (None, *dims)):
        rows = rows.with_dims(merge(rows.dims, (None, *dims)))
    rows.known_dims()
    return rows


def zeros(b: Builder, dtype: DType, shape: Tensor, dims: Shape) -> Tensor:
    zero = b.constant(np.array(b"", object) if dtype is dtypes.string else 0, dtype)
    return b.op("Expand", zero, shape).with_dims(dims)


def known(x: Tensor) -> int | None:
    return None if x.value is None else int(x.value)


def with_zero_rows(items: Items, dims: Dims) -> Items:
    """Give a list in which nothing is set its rows, for elements that will have these sizes."""
    b = items.length.builder
    shape = b.vector(items.length, *(size or 0 for size in dims))
    rows = zeros(b, items.dtype, shape, (known(items.length), *dims))
    if not dims:
        return replace(items, rows=rows)
    sizes = b.op("Expand", b.constant(UNSET, dtypes.int64), b.vector(items.length, len(dims)))
    return replace(items, rows=rows, sizes=sizes.with_dims((None, len(dims))))


def sizes_of(items: Items, rows: Tensor) -> Tensor:
    """Return the shape of each element."""
    if items.sizes is not None:
        return items.sizes
    b, rank = rows.builder, len(rows.known_dims()) - 1
    shape = element_shape(rows)
    if not items.is_sized:
        shape = b.op("Where", shape.equals(0), UNSET, shape)
    return b.op("Expand", shape, b.vector(b.shape(rows, 0), rank)).with_dims((None, rank))


def element_shape(rows: Tensor) -> Tensor:
    return rows.builder.shape(rows, range(1, len(rows.known_dims())))


def padded(x: Tensor, shape: Tensor, dims: Dims) -> Tensor:
    """Return a tensor with zeros appended on each axis, up to a shape that is no smaller."""
    b = x.builder
    return b.op("Pad", x, b.vector(*[0] * len(dims), shape - b.shape(x))).with_dims(dims)


def fitted(x: Tensor, shape: Tensor, dims: Dims) -> Tensor:
    """Return a tensor cut or padded to a shape."""
    return padded(x.builder.op("Slice", x, [0] * len(dims), shape).with_dims((None,) * len(dims)), shape, dims)


def resized(items: Items, length: Tensor, *, shrinks: bool = True, grows: bool = True) -> Items:
    b = length.builder
    if items.rows is None:
        return replace(items, length=length)
    if known(length) is not None and known(length) == known(items.length):
        return items

    def resize(x: Tensor, filler: object) -> Tensor:
        rest, whole = x.known_dims()[1:], x
        if shrinks:
            x = b.op("Slice", x, [0], b.vector(length), [0])
        if grows:
            missing = b.op("Max", length - items.length, 0)
            more = b.op("Expand", b.constant(filler, x.dtype), b.vector(missing, element_shape(whole)))
            x = b.op("Concat", x, more, axis=0)
        return x.with_dims((known(length), *rest))

    rows = resize(items.rows, np.array(b"", object) if items.dtype is dtypes.string else 0)
    sizes = sizes_of(items, items.rows) if grows and rows.rank != 1 else items.sizes
    return replace(items, length=length, rows=rows, sizes=None if sizes is None else resize(sizes, UNSET))


def scattered(items: Items, indices: Tensor, new: Tensor) -> Items:
    """Return a list with the rows of `new` at these int64 indices, which differ and lie inside it."""
    b, new = indices.builder, as_elements(items, new)
    dims = new.known_dims()[1:]
    if known(items.length) == 1 and new.known_dims()[0] == 1:
        return replace(items, rows=new, sizes=None, is_sized=True)
    items = with_zero_rows(items, dims) if items.rows is None else items
    rows, places = items.rows, b.op("Reshape", indices, [-1, 1])
    if rows is None or rows.rank != new.rank:
        raise Refusal("the elements of its list differ in rank")
    is_alike = None not in dims and rows.known_dims()[1:] == dims
    if is_alike and items.sizes is None:
        return replace(items, rows=b.op("ScatterND", rows, places, new).with_dims(rows.dims))
    # Padding makes the rows larger than some elements, so only sizes that all of them share are still known.
    common = tuple(size if size == other else None for size, other in zip(dims, rows.known_dims()[1:]))
    room, count = b.op("Max", element_shape(rows), element_shape(new)), b.shape(new, 0)
    own = b.op("Expand", element_shape(new), b.vector(count, len(dims)))
    sizes = b.op("ScatterND", sizes_of(items, rows), places, own).with_dims((None, len(dims)))
    if not is_alike:
        rows = padded(rows, b.vector(items.length, room), (rows.known_dims()[0], *common))
        new = padded(new, b.vector(count, room), (None, *common))
    return replace(items, rows=b.op("ScatterND", rows, places, new).with_dims(rows.dims), sizes=sizes, is_sized=True)


def wanted_shape(items: Items, asked: Tensor, rank: int) -> Tensor:
    """Return the element shape that a list and an op state together, with -1 for what both leave open."""
    b = asked.builder
    shape = b.constant([-1] * rank, dtypes.int64)
    for each in (items.stated, asked):
        if each.dims != ():
            shape = b.op("Max", shape, each.cast(dtypes.int64)).with_dims((rank,))
    return shape


def common_shape(items: Items, rows: Tensor, asked: Tensor) -> Tensor:
    """Return the shape of an unset element: as stated, and otherwise as those that are set."""
    b, rank = rows.builder, len(rows.known_dims()) - 1
    wanted = wanted_shape(items, asked, rank)
    if items.sizes is None:
        return b.op("Max", element_shape(rows), wanted)
    listed = b.op("Concat", items.sizes, np.zeros((1, rank), np.int64), axis=0).with_dims((None, rank))
    return b.op("Where", wanted < 0, b.reduce("ReduceMax", listed, [0]), wanted)


def rows_of(items: Items, asked: Tensor) -> tuple[Items, Tensor]:
    """Return a list that has rows, and those. If nothing is set, the stated shapes must tell their rank."""
    if items.rows is None:
        dims = merge(stated_dims(items.stated), stated_dims(asked), "the element shapes of the list and the op")
        if dims is None:
            raise Refusal("the rank of its list's elements is unknown")
        items = with_zero_rows(items, dims)
    assert items.rows is not None
    return items, items.rows


def is_plain(items: Items, rows: Tensor, asked: Tensor) -> bool:
    """Whether the rows are the elements just as they are, for an op that states this shape."""
    if None not in rows.known_dims()[1:]:
        return True
    if items.sizes is not None or items.is_sized:
        return items.sizes is None
    wanted = wanted_shape(items, asked, len(rows.known_dims()) - 1).value
    return wanted is not None and all(size is not None or want < 0 for size, want in zip(rows.known_dims()[1:], wanted))


def stacked(items: Items, asked: Tensor) -> Tensor:
    items, rows = rows_of(items, asked)
    if is_plain(items, rows, asked):
        return rows
    shape = rows.builder.vector(items.length, common_shape(items, rows, asked))
    return fitted(rows, shape, rows.known_dims())


def element(items: Items, index: Tensor, asked: Tensor) -> Tensor:
    b = index.builder
    items, rows = rows_of(items, asked)
    dims = rows.known_dims()[1:]
    row = b.op("Gather", rows, index).with_dims(dims)
    if is_plain(items, rows, asked):
        return row
    own = b.op("Gather", sizes_of(items, rows), index).with_dims((len(dims),))
    return fitted(row, b.op("Where", own < 0, common_shape(items, rows, asked), own), dims)
