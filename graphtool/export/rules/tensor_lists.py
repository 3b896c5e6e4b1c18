"""The ops on tensor lists. A loop that writes one element an iteration does without them; see `loops`."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules import _lists
from graphtool.export.rules._lists import Items, items_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape


def _scalar(x: Tensor) -> Tensor:
    x = x.cast(dtypes.int64)
    return x if x.dims == () else x.builder.op("Reshape", x, [])


def _flat(x: Tensor) -> Tensor:
    x = x.cast(dtypes.int64)
    return x if x.rank == 1 else x.builder.op("Reshape", x, [-1])


def _range(b: Translator, count: Tensor) -> Tensor:
    return b.op("Range", 0, count, 1).with_dims((_lists.known(count),))


def _largest(b: Translator, vector: Tensor, least: int) -> Tensor:
    return b.reduce("ReduceMax", b.vector(vector, least), [0])


@onnx_rule("TensorListReserve")
def reserve(b: Translator, element_shape: Tensor, length: Tensor, *, element_dtype: DType) -> Tensor:
    return b.handle(Items(element_dtype, element_shape, _scalar(length)))


@onnx_rule("EmptyTensorList")
def empty(b: Translator, element_shape: Tensor, max_length: Tensor, *, element_dtype: DType) -> Tensor:
    return reserve(b, element_shape, b.constant(0), element_dtype=element_dtype)


@onnx_rule("TensorListFromTensor")
def from_tensor(b: Translator, tensor: Tensor, element_shape: Tensor, *, element_dtype: DType) -> Tensor:
    items = Items(element_dtype, element_shape, b.constant(0))
    return b.handle(items.with_rows(_lists.as_elements(items, tensor)))


@onnx_rule("TensorListScatter", "TensorListScatterV2")
def scatter(
    b: Translator,
    tensor: Tensor,
    indices: Tensor,
    element_shape: Tensor,
    length: Tensor | None = None,
    *,
    element_dtype: DType,
) -> Tensor:
    count = b.constant(0) if length is None else b.op("Max", _scalar(length), 0)
    return scatter_into(b, reserve(b, element_shape, count, element_dtype=element_dtype), tensor, indices)


@onnx_rule("TensorListScatterIntoExistingList")
def scatter_into(b: Translator, handle: Tensor, tensor: Tensor, indices: Tensor) -> Tensor:
    b.skips_check()
    items, places = items_of(handle), _flat(indices)
    tensor = _lists.as_elements(items, tensor)
    length = b.op("Max", items.length, _largest(b, places, -1) + 1)
    if places.value is not None:
        length = b.op("Max", items.length, int(places.value.max(initial=-1)) + 1)
    if _may_repeat(indices):  # The last row for an index wins, so each takes that one.
        is_same = b.op("Reshape", places, [-1, 1]).equals(places).cast(dtypes.int64)
        last = b.reduce("ReduceMax", (is_same * _range(b, b.shape(places, 0))).with_dims((None, None)), [1])
        tensor = b.op("Gather", tensor, last).with_dims(tensor.dims)
    return b.handle(_lists.scattered(_lists.resized(items, length, shrinks=False), places, tensor))


def _may_repeat(indices: Tensor) -> bool:
    if indices.value is not None:
        return len(np.unique(indices.value)) < indices.value.size
    made = None if indices.source.value is None else indices.source.value.producer()
    return made is None or made.op_type != "Range"


@onnx_rule("TensorListSplit")
def split(b: Translator, tensor: Tensor, element_shape: Tensor, lengths: Tensor, *, element_dtype: DType) -> Tensor:
    b.skips_check()
    rest, counts = tensor.known_dims()[1:], b.op("Reshape", _flat(lengths), [-1, 1])
    places = b.op("CumSum", counts, 0, exclusive=1) + _range(b, _largest(b, _flat(lengths), 0))
    rows = b.op("Gather", tensor, b.op("Min", places, b.shape(tensor, 0) - 1))
    others = b.op("Expand", _lists.element_shape(tensor), b.vector(b.shape(counts, 0), len(rest)))
    sizes = (b.op("Concat", counts, others, axis=1) if rest else counts).with_dims((None, len(rest) + 1))
    items = Items(element_dtype, element_shape, b.constant(0))
    return b.handle(items.with_rows(rows.with_dims((_flat(lengths).known_dims()[0], None, *rest)), sizes))


@onnx_rule("TensorListSetItem")
def set_item(
    b: Translator, handle: Tensor, index: Tensor, item: Tensor, *, resize_if_index_out_of_bounds: bool
) -> Tensor:
    b.skips_check()
    items, place = items_of(handle), _scalar(index)
    if resize_if_index_out_of_bounds:
        items = _lists.resized(items, b.op("Max", items.length, place + 1), shrinks=False)
    return b.handle(_lists.scattered(items, place, b.op("Unsqueeze", item, [0])))


@onnx_rule("TensorListPushBack")
def push_back(b: Translator, handle: Tensor, item: Tensor) -> Tensor:
    return set_item(b, handle, items_of(handle).length, item, resize_if_index_out_of_bounds=True)


@onnx_rule("TensorListPopBack")
def pop_back(b: Translator, handle: Tensor, element_shape: Tensor) -> tuple[Tensor, Tensor]:
    items = items_of(handle)
    last = items.length - 1
    return b.handle(_lists.resized(items, last, grows=False)), _lists.element(items, last, element_shape)


@onnx_rule("TensorListResize")
def resize(b: Translator, handle: Tensor, size: Tensor) -> Tensor:
    b.skips_check()
    return b.handle(_lists.resized(items_of(handle), _scalar(size)))


@onnx_rule("TensorListGetItem")
def get_item(b: Translator, handle: Tensor, index: Tensor, element_shape: Tensor) -> Tensor:
    b.skips_check()
    return _lists.element(items_of(handle), index if index.dims == () else _scalar(index), element_shape)


@onnx_rule("TensorListGather")
def gather(b: Translator, handle: Tensor, indices: Tensor, element_shape: Tensor) -> Tensor:
    b.skips_check()
    (items, rows), places = _lists.rows_of(items_of(handle), element_shape), _flat(indices)

    def taken(x: Tensor) -> Tensor:
        return b.op("Gather", x, places).with_dims((*places.known_dims(), *x.known_dims()[1:]))

    chosen = items.with_rows(taken(rows), None if items.sizes is None else taken(items.sizes))
    return _lists.stacked(chosen, element_shape)


@onnx_rule("TensorListStack")
def stack(b: Translator, handle: Tensor, element_shape: Tensor) -> Tensor:
    b.skips_check()
    return _lists.stacked(items_of(handle), element_shape)


@onnx_rule("TensorListConcat")
def concat(b: Translator, handle: Tensor, *, element_shape: Shape) -> tuple[Tensor, Tensor]:
    sizes = -1 if element_shape is None else [-1 if size is None else size for size in element_shape]
    return concat_v2(b, handle, b.constant(sizes, dtypes.int64), b.constant([], dtypes.int64))


@onnx_rule("TensorListConcatV2")
def concat_v2(b: Translator, handle: Tensor, element_shape: Tensor, leading_dims: Tensor) -> tuple[Tensor, Tensor]:
    b.skips_check()
    items, rows = _lists.rows_of(items_of(handle), element_shape)
    dims = rows.known_dims()
    if len(dims) < 2:
        raise Refusal("the elements of its list are scalars")
    if _lists.is_plain(items, rows, element_shape):
        return _joined(b, rows), b.op("Expand", b.shape(rows, 1), b.vector(items.length)).with_dims(dims[:1])
    if leading_dims.dims != (0,):
        raise Refusal("its leading_dims must be empty, for its list's elements may differ in shape")
    common = _lists.common_shape(items, rows, element_shape)
    own = b.op("Gather", _lists.sizes_of(items, rows), 0, axis=1)
    rows = _lists.fitted(rows, b.vector(items.length, common), dims)
    lengths = b.op("Where", own < 0, b.op("Gather", common, 0), own).with_dims(dims[:1])
    is_part = _range(b, b.shape(rows, 1)) < b.op("Unsqueeze", lengths, [1])
    places = b.op("Reshape", b.op("NonZero", b.op("Reshape", is_part, [-1])), [-1])
    return b.op("Gather", _joined(b, rows), places).with_dims((None, *dims[2:])), lengths


def _joined(b: Translator, rows: Tensor) -> Tensor:
    dims = rows.known_dims()
    shape = b.vector(b.shape(rows, 0) * b.shape(rows, 1), b.shape(rows, range(2, len(dims))))
    return b.op("Reshape", rows, shape, allowzero=1).with_dims((None, *dims[2:]))


@onnx_rule("TensorListLength")
def length(b: Translator, handle: Tensor) -> Tensor:
    return items_of(handle).length


@onnx_rule("TensorListElementShape")
def element_shape_of(b: Translator, handle: Tensor) -> Tensor:
    return items_of(handle).stated
