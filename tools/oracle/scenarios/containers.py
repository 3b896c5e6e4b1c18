"""TensorArrays, stacks, tensor lists and optionals, op by op."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.oracle.scenario import Steps

raw = tf.raw_ops
ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)
FLOAT = {"element_dtype": tf.float32}


def hidden(value: Any) -> tf.Tensor:
    """Keep a value from shape inference, so that a mistake shows when the step runs."""
    return tf.compat.v1.placeholder_with_default(value, None)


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


SCENARIOS = {
    "arrays": arrays,
    "stacks": stacks,
    "lists-of-any-shape": partial(lists, -1),
    "lists-of-vectors": partial(lists, [-1]),
    "lists-of-pairs": partial(lists, [2]),
    "optionals": optionals,
}
