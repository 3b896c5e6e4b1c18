"""TensorArrays, stacks, tensor lists and optionals, op by op."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.oracle.scenario import Steps
from tools.oracle.scenarios._building import hidden, written_by

raw = tf.raw_ops
ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)
FLOAT = {"element_dtype": tf.float32}


class Array:
    """The raw TensorArray ops, threading the flow through them."""

    def __init__(self, size: int, **attrs: Any) -> None:
        self.handle, self.flow = raw.TensorArrayV3(size=size, dtype=tf.float32, **attrs)

    def get(self, action: str, **inputs: Any) -> Any:
        return getattr(raw, f"TensorArray{action}V3")(handle=self.handle, flow_in=self.flow, **inputs)

    def put(self, action: str, value: Any, **inputs: Any) -> "Array":
        self.flow = self.get(action, value=hidden(value), **inputs)
        return self


def arrays() -> Steps:
    typed = {"dtype": tf.float32}
    for attrs in ({}, {"dynamic_size": True}, {"element_shape": [2]}, {"element_shape": [None, 2]}):
        for index in (1, 2, -1):
            array = Array(2, **attrs).put("Write", ROWS[0], index=index)
            yield from (array.get("Size"), array.get("Read", index=1, **typed), array.get("Read", index=0, **typed))
        scattered = Array(3, **attrs).put("Scatter", ROWS, indices=[2, 0, 1])
        yield from (scattered.get("Gather", indices=tf.constant(at, tf.int32), **typed) for at in ([1, 2], [0, 0], []))
        for lengths in ([1, 2], [3], [1, 0, 2], [1, 1]):
            yield Array(2, **attrs).put("Split", ROWS, lengths=np.array(lengths)).get("Concat", **typed)
    yield Array(1).put("Write", 1.0, index=0).put("Write", 2.0, index=0).flow
    yield from (Array(0).get("Concat", element_shape_except0=shape, **typed) for shape in (None, [2]))
    forward = Array(2).put("Write", ROWS, index=0).put("Write", ROWS[0], index=1)
    forward.handle, forward.flow = forward.get("Grad", source="g")
    forward.put("Write", ROWS, index=0).put("Write", ROWS, index=0)
    yield [forward.get("Read", index=index, **typed) for index in (0, 1)]


def stacks() -> Steps:
    for limit, pushes, pops in ((-1, 2, 2), (1, 2, 0), (5, 1, 2)):
        handle, done = raw.StackV2(max_size=limit, elem_type=tf.float32, stack_name=f"s{limit}"), []
        for index in range(pushes + pops):
            with tf.control_dependencies(done):
                push = partial(raw.StackPushV2, handle=handle, elem=ROWS[index % 3])
                done.append(push() if index < pushes else raw.StackPopV2(handle=handle, elem_type=tf.float32))
        yield done


def _views(items: tf.Tensor) -> Steps:
    yield [
        raw.TensorListLength(input_handle=items),
        raw.TensorListElementShape(input_handle=items, shape_type=tf.int32),
    ]
    for shape in (-1, [2]):
        inputs = {"input_handle": items, "element_shape": hidden(shape), **FLOAT}
        yield from (raw.TensorListStack(**inputs), raw.TensorListPopBack(**inputs)[1])
        yield from (raw.TensorListGetItem(index=index, **inputs) for index in (0, 2))
        yield raw.TensorListGather(indices=[1, 0], **inputs)
        yield raw.TensorListConcatV2(leading_dims=np.zeros(0, np.int64), **inputs)


def lists(shape: Any) -> Steps:
    typed = {"element_shape": shape, **FLOAT}
    blank = raw.TensorListReserve(num_elements=3, **typed)
    empty = raw.EmptyTensorList(max_num_elements=1, **typed)
    full = raw.TensorListFromTensor(tensor=ROWS, element_shape=shape)
    partly = raw.TensorListSetItem(input_handle=blank, index=1, item=ROWS[2])
    pushed = raw.TensorListPushBack(input_handle=empty, tensor=ROWS[1])
    batch = raw.TensorListPushBackBatch(input_handles=tf.stack([full, partly]), tensor=ROWS[:2])
    for items in (
        *(blank, empty, full, partly, pushed, tf.gather(batch, 1)),
        raw.TensorListPushBack(input_handle=pushed, tensor=ROWS[1]),
        raw.TensorListSetItem(input_handle=full, index=4, item=ROWS[0], resize_if_index_out_of_bounds=True),
        raw.TensorListSetItem(input_handle=full, index=0, item=hidden([1.0, 2.0, 3.0])),
        raw.TensorListResize(input_handle=raw.TensorListResize(input_handle=full, size=1), size=3),
        raw.TensorListScatterV2(tensor=ROWS, indices=[4, 0, 1], element_shape=shape, num_elements=-1),
        raw.TensorListScatterIntoExistingList(input_handle=partly, tensor=ROWS[:1], indices=[3]),
        raw.TensorListSplit(tensor=ROWS.ravel(), element_shape=shape, lengths=np.array([2, 2, 2])),
        raw.TensorListConcatLists(input_a=partly, input_b=full, **FLOAT),
        tf.add_n([partly, full, partly]),
        raw.ZerosLike(x=partly),
    ):
        yield from _views(items)


def optionals() -> Steps:
    some, none = raw.OptionalFromValue(components=[ROWS, 3]), raw.OptionalNone()
    for optional in (some, none, tf.add_n([some, some]), tf.add_n([some, none]), raw.ZerosLike(x=some)):
        yield raw.OptionalHasValue(optional=optional)
        yield raw.OptionalGetValue(optional=optional, output_types=[tf.float32, tf.int32], output_shapes=[[3, 2], []])


def older_arrays(version: str) -> Steps:
    written_by(15)

    def op(action: str, **inputs: Any) -> Any:
        return getattr(raw, f"TensorArray{action}{version}")(**inputs)

    typed = {"dtype": tf.float32}
    fills = [
        ("Scatter", {"indices": [2, 0, 1], "value": ROWS}),
        ("Split", {"value": ROWS, "lengths": np.array([1, 1, 1])}),
        ("Write", {"index": 1, "value": ROWS[0]}),
        ("Write", {"index": 3, "value": hidden(ROWS[0])}),
        *([] if version else [("Unpack", {"value": ROWS})]),
    ]
    for action, inputs in fills:
        handle = op("", size=3, **typed)
        filled = {"handle": handle, "flow_in": op(action, handle=handle, flow_in=0.0, **inputs)}
        yield from (op("Size", **filled), op("Read", index=1, **filled, **typed), op("Concat", **filled, **typed))
        yield op("Gather", indices=[1, 0], **filled, **typed)
        if not version:
            yield op("Pack", **filled, **typed)
        gradient = {"handle": op("Grad", source="g", **filled)}
        if version:  # The first version gives a gradient array that none of its ops takes.
            flow = op("Write", index=1, value=op("Read", index=1, **filled, **typed), flow_in=0.0, **gradient)
            yield op("Read", index=1, flow_in=flow, **gradient, **typed)
        else:
            yield raw.TensorArraySizeV2(flow_in=0.0, **gradient)
        with tf.control_dependencies([filled["flow_in"]]):
            closed = op("Close", handle=handle)
        with tf.control_dependencies([closed]):
            yield from (closed, op("Size", **filled))


def closing() -> Steps:
    array = Array(2).put("Write", ROWS[0], index=0)
    handle, flow = raw.TensorArrayGradWithShape(
        handle=array.handle, flow_in=array.flow, shape_to_prepend=[3], source="g"
    )
    yield raw.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=tf.float32)
    with tf.control_dependencies([array.flow]):
        closed = raw.TensorArrayCloseV3(handle=array.handle)
    with tf.control_dependencies([closed]):
        yield from (closed, array.get("Size"))
    for version, handle in (
        ("", raw.Stack(elem_type=tf.float32)),
        ("V2", raw.StackV2(max_size=2, elem_type=tf.float32)),
    ):
        push, pop, close = (getattr(raw, f"Stack{action}{version}") for action in ("Push", "Pop", "Close"))
        with tf.control_dependencies([push(handle=handle, elem=ROWS)]):
            popped, closed = pop(handle=handle, elem_type=tf.float32), close(handle=handle)
        with tf.control_dependencies([closed]):
            late = pop(handle=handle, elem_type=tf.float32)
        yield from (popped, closed, late)


def older_lists() -> Steps:
    for indices, shape in (([2, 0, 1], [2]), ([4, 0, 1], [2]), ([4, 0, 1], [-1]), ([0, 1], [2]), ([0, -1, 1], [2])):
        items = raw.TensorListScatter(tensor=hidden(ROWS), indices=hidden(indices), element_shape=shape)
        yield raw.TensorListStack(input_handle=items, element_shape=[2], **FLOAT)
    full = raw.TensorListFromTensor(tensor=ROWS, element_shape=[-1])
    yield from (raw.TensorListConcat(input_handle=full, element_shape=shape, **FLOAT) for shape in (None, [2]))
    empty = raw.EmptyTensorList(max_num_elements=-1, element_shape=-1, **FLOAT)
    yield from (raw.TensorListConcat(input_handle=empty, element_shape=shape, **FLOAT) for shape in (None, [None, 2]))


def sparse_maps() -> Steps:
    indices, values, shape = np.array([[0, 1], [2, 0], [2, 3]]), [1.0, 2.0, 3.0], np.array([3, 4])
    take = partial(raw.TakeManySparseFromTensorsMap, dtype=tf.float32)
    many = raw.AddManySparseToTensorsMap(
        sparse_indices=indices, sparse_values=values, sparse_shape=shape, shared_name="a"
    )
    ones = [
        raw.AddSparseToTensorsMap(
            sparse_indices=indices[:n], sparse_values=values[:n], sparse_shape=shape + n, shared_name="b"
        )
        for n in (3, 1, 0)
    ]
    yield from (take(sparse_handles=many[::-1], shared_name="a"), take(sparse_handles=tf.stack(ones), shared_name="b"))
    yield from (tf.size(many), take(sparse_handles=np.array([99]), shared_name="a"))
    for out_type in (tf.string, tf.variant):
        rows = raw.SerializeManySparse(
            sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=out_type
        )
        for serialized in (rows, rows[2], tf.stack([rows, rows]), rows[:0]):
            yield from (raw.DeserializeSparse(serialized_sparse=serialized, dtype=t) for t in (tf.float32, tf.int32))
        if out_type == tf.string:
            yield from (
                raw.DeserializeManySparse(serialized_sparse=part, dtype=tf.float32) for part in (rows, rows[:1])
            )


def ragged_variants() -> Steps:
    splits = [np.array([0, 2, 2, 3]), np.array([0, 1, 1, 3])]
    for rank, is_batched in ((2, True), (2, False), (1, True), (1, False), (0, False)):
        encoded = raw.RaggedTensorToVariant(
            rt_nested_splits=splits[2 - rank :],
            rt_dense_values=ROWS,
            batched_input=is_batched,
        )
        for given, inner in ((encoded, rank - is_batched), (encoded, -1), (tf.stack([encoded] * 2), -1)):
            outer = rank + (given is not encoded)
            yield raw.RaggedTensorFromVariant(
                encoded_ragged=given, input_ragged_rank=inner, output_ragged_rank=outer, Tvalues=tf.float32
            )
        if rank:
            yield raw.RaggedTensorToVariantGradient(
                encoded_ragged_grad=encoded, row_splits=splits[-1], dense_values_shape=[3, 2], Tvalues=tf.float32
            )


SCENARIOS = {
    "arrays-v1": partial(older_arrays, ""),
    "arrays-v2": partial(older_arrays, "V2"),
    "closing": closing,
    "older-lists": older_lists,
    "sparse-maps": sparse_maps,
    "ragged-variants": ragged_variants,
    "arrays": arrays,
    "stacks": stacks,
    "lists-of-any-shape": partial(lists, -1),
    "lists-of-vectors": partial(lists, [-1]),
    "lists-of-pairs": partial(lists, [2]),
    "optionals": optionals,
}
