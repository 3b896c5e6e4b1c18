"""The ops on tensor lists, which v2 loops use in place of TensorArrays and stacks."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import scalar
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.state import elements
from graphtool.ops.families.state.elements import with_leading, without_leading
from graphtool.ops.families.state.handles import held, held_shape
from graphtool.ops.families.state.tensor_list import ListType, TensorList, shape_in
from graphtool.ops.operands import scalar_of, vector_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, merge, with_rank, with_rank_at_least


def _list_of(handle: Array, dtype: DType) -> TensorList:
    items = held(handle, TensorList)
    if items.type.dtype is not dtype:
        raise OpError(f"invalid data types: the list holds {items.type.dtype}, but the op has {dtype}")
    return items


def _list_fact(dtype: DType, element_dims: Shape) -> Fact:
    return Fact((), handle=(Content(dtype, element_dims),))


def _element_dims(handle: Fact, dtype: DType, stated: Shape = None) -> Shape:
    """Return all that is known of a list's elements, which must have this dtype and fit the stated shape."""
    if handle.handle and handle.handle[0].dtype is not dtype:
        raise OpError(f"expected a list with element dtype {dtype}, but it holds {handle.handle[0].dtype}")
    return merge(held_shape(handle), stated, "the element shapes of the list and the op")


@kernel("EmptyTensorList")
def empty(element_shape: Array, max_length: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(ListType(element_dtype, shape_in(element_shape), scalar_of(max_length, "max_num_elements")), 0)


@kernel("TensorListReserve")
def reserve(element_shape: Array, length: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(ListType(element_dtype, shape_in(element_shape)), scalar_of(length, "num_elements"))


@shape_rule("EmptyTensorList", "TensorListReserve")
def new_list_shape(element_shape: Fact, _length: Fact, *, element_dtype: DType) -> Fact:
    return _list_fact(element_dtype, element_shape.as_shape())


@kernel("TensorListFromTensor")
def from_tensor(tensor: Array, element_shape: Array, *, element_dtype: DType) -> TensorList:
    items, shape = elements.rows(tensor), shape_in(element_shape)
    merge(shape, tensor.shape[1:], "the shapes of the list's elements and the tensor's rows")
    return TensorList.of(ListType(element_dtype, shape), len(items), dict(enumerate(items)))


@shape_rule("TensorListFromTensor")
def from_tensor_shape(tensor: Fact, element_shape: Fact, *, element_dtype: DType) -> Fact:
    row = without_leading(with_rank_at_least(tensor.dims, 1, "the tensor"))
    merge(element_shape.as_shape(), row, "the shapes of the list's elements and the tensor's rows")
    return _list_fact(element_dtype, element_shape.as_shape())


@kernel("TensorListScatter", "TensorListScatterV2")
def scatter(
    tensor: Array, indices: Array, element_shape: Array, length: Array | None = None, *, element_dtype: DType
) -> TensorList:
    stated = -1 if length is None else scalar_of(length, "num_elements")
    if stated != -1 and indices.max(initial=-1) >= stated:
        raise OpError(f"trying to scatter at index {indices.max(initial=-1)} in a list of size {stated}")
    blank = TensorList(ListType(element_dtype, shape_in(element_shape)), max(stated, 0))
    return scatter_into(boxed(blank), tensor, indices, element_dtype=element_dtype)


@shape_rule("TensorListScatter", "TensorListScatterV2")
def scatter_shape(_tensor: Fact, _indices: Fact, element_shape: Fact, *_length: Fact, element_dtype: DType) -> Fact:
    return _list_fact(element_dtype, element_shape.as_shape())


@kernel("TensorListScatterIntoExistingList")
def scatter_into(handle: Array, tensor: Array, indices: Array, *, element_dtype: DType) -> TensorList:
    places = vector_of(indices, "the indices")
    return _list_of(handle, element_dtype).with_items(places, elements.rows(tensor, len(places)))


@shape_rule("TensorListScatterIntoExistingList")
def scatter_into_shape(handle: Fact, tensor: Fact, indices: Fact, *, element_dtype: DType) -> Fact:
    with_rank_at_least(tensor.dims, 1, "the tensor")
    with_rank(indices.dims, 1, "the indices")
    return _list_fact(element_dtype, _element_dims(handle, element_dtype))


@kernel("TensorListSplit")
def split(tensor: Array, element_shape: Array, lengths: Array, *, element_dtype: DType) -> TensorList:
    items, shape = elements.pieces(tensor, vector_of(lengths, "the lengths")), shape_in(element_shape)
    merge(shape, (None, *tensor.shape[1:]), "the shapes of the list's elements and the tensor's pieces")
    return TensorList.of(ListType(element_dtype, shape), len(items), dict(enumerate(items)))


@shape_rule("TensorListSplit")
def split_shape(tensor: Fact, element_shape: Fact, lengths: Fact, *, element_dtype: DType) -> Fact:
    with_rank(lengths.dims, 1, "the lengths")
    piece = with_leading(None, without_leading(with_rank_at_least(tensor.dims, 1, "the tensor")))
    merge(element_shape.as_shape(), piece, "the shapes of the list's elements and the tensor's pieces")
    return _list_fact(element_dtype, element_shape.as_shape())


@kernel("TensorListPushBack")
def push_back(handle: Array, item: Array, *, element_dtype: DType) -> TensorList:
    items = _list_of(handle, element_dtype)
    if items.type.max_length != -1 and items.length >= items.type.max_length:
        raise OpError(f"tried to push an item into a full list, whose max_num_elements is {items.type.max_length}")
    return items.with_item(items.length, item)


@kernel("TensorListSetItem")
def set_item(
    handle: Array, index: Array, item: Array, *, element_dtype: DType, resize_if_index_out_of_bounds: bool
) -> TensorList:
    items, place = _list_of(handle, element_dtype), index.item()
    if place >= items.length and not resize_if_index_out_of_bounds:
        raise OpError(f"trying to modify element {place} in a list with {items.length} elements")
    return items.with_item(place, item)


@shape_rule("TensorListPushBack", "TensorListSetItem")
def put_shape(handle: Fact, *index_and_item: Fact, element_dtype: DType) -> Fact:
    _element_dims(handle, element_dtype, index_and_item[-1].dims)
    return Fact((), handle=handle.handle or (Content(element_dtype, None),))


@kernel("TensorListPushBackBatch")
def push_back_batch(handles: Array, tensor: Array, *, element_dtype: DType) -> Array:
    pairs = zip(elements.rows(handles), elements.rows(tensor, len(handles)))
    return np.fromiter((push_back(handle, item, element_dtype=element_dtype) for handle, item in pairs), object)


@shape_rule("TensorListPushBackBatch")
def push_back_batch_shape(handles: Fact, _tensor: Fact) -> Fact:
    return Fact(with_rank(handles.dims, 1, "the lists"), handle=handles.handle)


@kernel("TensorListPopBack")
def pop_back(handle: Array, element_shape: Array, *, element_dtype: DType) -> tuple[TensorList, Array]:
    items = _list_of(handle, element_dtype)
    if not items.length:
        raise OpError("trying to pop from an empty list")
    last = items.item(items.length - 1, element_shape)
    return items.resized(items.length - 1), last


@shape_rule("TensorListPopBack")
def pop_back_shape(handle: Fact, _element_shape: Fact, *, element_dtype: DType) -> tuple[Fact, Shape]:
    return Fact((), handle=handle.handle), _element_dims(handle, element_dtype)


@kernel("TensorListGetItem")
def get_item(handle: Array, index: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    return _list_of(handle, element_dtype).item(index.item(), element_shape, like_others=True)


@shape_rule("TensorListGetItem")
def get_item_shape(handle: Fact, _index: Fact, element_shape: Fact, *, element_dtype: DType) -> Shape:
    return _element_dims(handle, element_dtype, element_shape.as_shape())


@kernel("TensorListGather")
def gather(handle: Array, indices: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    return _list_of(handle, element_dtype).gather(indices.ravel().tolist(), element_shape)


@shape_rule("TensorListGather")
def gather_shape(handle: Fact, indices: Fact, element_shape: Fact, *, element_dtype: DType) -> Shape:
    count = indices.dims[0] if indices.dims and indices.rank == 1 else None
    return with_leading(count, _element_dims(handle, element_dtype, element_shape.as_shape()))


@kernel("TensorListStack")
def stack(handle: Array, element_shape: Array, *, element_dtype: DType, num_elements: int) -> Array:
    items = _list_of(handle, element_dtype)
    if num_elements not in (-1, items.length):
        raise OpError(f"expected a list with {num_elements} elements but got a list with {items.length} elements")
    return items.gather(range(items.length), element_shape)


@shape_rule("TensorListStack")
def stack_shape(handle: Fact, element_shape: Fact, *, element_dtype: DType, num_elements: int) -> Shape:
    count = None if num_elements < 0 else num_elements
    return with_leading(count, _element_dims(handle, element_dtype, element_shape.as_shape()))


@kernel("TensorListConcat")
def concat(handle: Array, *, element_dtype: DType, element_shape: Shape) -> tuple[Array, Array]:
    return _concatenated(_list_of(handle, element_dtype), element_shape, [])


@kernel("TensorListConcatV2")
def concat_v2(handle: Array, element_shape: Array, lengths: Array, *, element_dtype: DType) -> tuple[Array, Array]:
    return _concatenated(_list_of(handle, element_dtype), shape_in(element_shape), lengths.ravel().tolist())


def _concatenated(items: TensorList, stated: Shape, lengths: list[int]) -> tuple[Array, Array]:
    """`lengths` are those of the unset elements, where the element shape leaves them open."""
    shape = with_rank_at_least(merge(items.type.element_shape, stated), 1, "each element")
    present, row = items.set_items(), without_leading(shape)
    for item in present.values():
        merge(stated, item.shape, "the shapes of the op's and the list's elements")
        row = merge(row, item.shape[1:], "the elements' shapes after axis 0")
    sizes = elements.known_sizes(row, "concatenating no elements, or only unset ones,")
    if not items.length:
        return zeros((0, *sizes), items.type.dtype.numpy), np.zeros(0, np.int64)
    if len(present) < items.length:
        check_allocation([items.length], np.dtype(object).itemsize)
        lengths = _lengths_of_unset(shape, lengths, present, items.length)
        check_allocation((sum(lengths), *sizes), items.type.dtype.numpy.itemsize)
    return elements.concatenated(
        [
            present[index] if index in present else zeros((lengths[index], *sizes), items.type.dtype.numpy)
            for index in range(items.length)
        ]
    )


def _lengths_of_unset(shape: Shape, stated: list[int], present: dict[int, Array], count: int) -> list[int]:
    if shape and shape[0] is not None:
        return [shape[0]] * count
    seen = {len(item) for item in present.values() if item.ndim}
    if len(stated) >= count:
        return stated
    if len(seen) != 1:
        raise OpError("the list has unset elements, and neither its element shape nor leading_dims gives their length")
    return [*seen] * count


@shape_rule("TensorListConcat", "TensorListConcatV2")
def concat_shape(
    handle: Fact, *shape_and_lengths: Fact, element_dtype: DType, element_shape: Shape = None
) -> tuple[Shape, Shape]:
    stated = shape_and_lengths[0].as_shape() if shape_and_lengths else element_shape
    return with_leading(None, without_leading(_element_dims(handle, element_dtype, stated))), (None,)


@kernel("TensorListConcatLists")
def concat_lists(firsts: Array, seconds: Array, *, element_dtype: DType) -> Array:
    joined = np.empty(firsts.shape, object)
    merge(firsts.shape, seconds.shape, "the shapes of the two tensors of lists")
    for at in np.ndindex(firsts.shape):
        first, second = (_list_of(lists[(*at, ...)], element_dtype) for lists in (firsts, seconds))
        merge(first.type.element_shape, second.type.element_shape, "the element shapes of the lists")
        moved = {first.length + index: item for index, item in second.set_items().items()}
        joined[at] = TensorList.of(first.type, first.length + second.length, first.set_items() | moved)
    return joined


@shape_rule("TensorListConcatLists")
def concat_lists_shape(first: Fact, second: Fact, *, element_dtype: DType) -> Fact:
    dims = _element_dims(first, element_dtype, _element_dims(second, element_dtype))
    return Fact(merge(first.dims, second.dims), handle=(Content(element_dtype, dims),))


@kernel("TensorListResize")
def resize(handle: Array, size: Array) -> TensorList:
    return held(handle, TensorList).resized(scalar_of(size, "the size"))


@shape_rule("TensorListResize")
def resize_shape(handle: Fact, size: Fact) -> Fact:
    return Fact(with_rank(size.dims, 0, "the size"), handle=handle.handle)


@kernel("TensorListLength")
def length(handle: Array) -> int:
    return held(handle, TensorList).length


@kernel("TensorListElementShape")
def element_shape_of(handle: Array) -> int | list[int]:
    shape = held(handle, TensorList).type.element_shape
    return -1 if shape is None else [-1 if size is None else size for size in shape]


@shape_rule("TensorListElementShape")
def element_shape_shape(handle: Fact) -> Shape:
    dims = held_shape(handle)
    return None if dims is None else (len(dims),)


shape_rule("TensorListLength")(scalar)
