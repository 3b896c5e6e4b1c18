"""Queues and tables, through ref handles and resources."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.oracle.scenario import Steps

raw = tf.raw_ops
RANKS, WORDS = np.array([5, 2, 9, 1, 7]), np.array([b"e", b"b", b"i", b"a", b"g"], object)
TYPES = [tf.int64, tf.string]


def queue(kind: str, version: str, **attrs: Any) -> Steps:
    own_types = TYPES[1:] if kind == "PriorityQueue" else TYPES
    handle = getattr(raw, kind + version)(component_types=own_types, shapes=[[]] * len(own_types), capacity=8, **attrs)

    def op(action: str, **inputs: Any) -> Any:
        return getattr(raw, f"Queue{action}{version}")(handle=handle, **inputs)

    enqueue = op("Enqueue", components=[np.int64(4), "d"])
    dequeue, up_to = op("Dequeue", component_types=TYPES), op("DequeueUpTo", n=2, component_types=TYPES)
    many, none = (op("DequeueMany", n=n, component_types=TYPES) for n in (2, 0))
    yield from (op("EnqueueMany", components=[RANKS, WORDS]), enqueue, op("Size"), dequeue, many, none)
    yield from (op("Enqueue", components=[RANKS, WORDS]), op("EnqueueMany", components=[RANKS, WORDS[:2]]))
    yield from (op("IsClosed"), op("Close"), op("IsClosed"), enqueue, up_to)
    last = dequeue if kind == "PriorityQueue" else up_to  # TensorFlow's priority queue gives no short batch.
    yield from (last, up_to, dequeue)


def padding_queue() -> Steps:
    line = tf.queue.PaddingFIFOQueue(2, [tf.string, tf.int32], [[None], [2, None]])
    for length in (1, 3):
        yield line.enqueue([WORDS[:length], np.ones((2, 4 - length), np.int32)])
    yield from (line.enqueue([WORDS, [[1], [2]]]), line.dequeue_many(0), line.dequeue_many(2), line.dequeue())


def _table_op(handle: tf.Tensor, action: str, **inputs: Any) -> Any:
    return getattr(raw, f"LookupTable{action}{'V2' if handle.dtype == tf.resource else ''}")(
        table_handle=handle, **inputs
    )


def static_table(version: str) -> Steps:
    handle = getattr(raw, f"HashTable{version}")(key_dtype=tf.string, value_dtype=tf.int64)
    op, initialize = partial(_table_op, handle), partial(getattr(raw, f"InitializeTable{version}"), table_handle=handle)
    find = op("Find", keys=[["a", "z"]], default_value=np.int64(-1))
    yield from (find, op("Size"), initialize(keys=WORDS, values=RANKS), find, op("Size"))
    yield from (initialize(keys=WORDS, values=RANKS), initialize(keys=WORDS[:1], values=RANKS[:1]), find)
    yield from (op("Insert", keys=WORDS, values=RANKS), op("Find", keys=RANKS, default_value=np.int64(0)))


def mutable_table(value_shape: list[int]) -> Steps:
    types = {"key_dtype": tf.int64, "value_dtype": tf.float32}
    make = partial(raw.MutableHashTableOfTensorsV2, value_shape=value_shape) if value_shape else raw.MutableHashTableV2
    op, values = partial(_table_op, make(**types)), np.random.default_rng(0).random((5, *value_shape), np.float32)
    finds = [op("Find", keys=RANKS, default_value=default) for default in (-values[0], -values)]
    yield from (finds, op("Insert", keys=RANKS[:3], values=values[:3]), finds, op("Remove", keys=RANKS[2:]), finds)
    yield from (op("Insert", keys=RANKS, values=values[:2]), op("Import", keys=RANKS[4:], values=values[:1]), finds)
    yield [op("Size"), op("Export", Tkeys=tf.int64, Tvalues=tf.float32)]


def dense_table(keys: np.ndarray) -> Steps:
    attrs = {"empty_key": keys[0], "deleted_key": keys[1], "value_dtype": tf.float32, "initial_num_buckets": 4}
    op, copy = (partial(_table_op, raw.MutableDenseHashTableV2(**attrs)) for _ in range(2))
    stored, values = keys[2:], np.arange(len(keys) - 2, dtype=np.float32)
    exported = op("Export", Tkeys=tf.as_dtype(keys.dtype), Tvalues=tf.float32)
    yield from (op("Insert", keys=stored, values=values), op("Insert", keys=keys[:1], values=[1.0]), exported)
    yield from (op("Remove", keys=stored[:1]), copy("Import", keys=exported[0], values=exported[1]))
    yield [copy("Size"), copy("Find", keys=stored, default_value=-1.0)]


SCENARIOS = {
    **{
        kind + version: partial(queue, kind, version, **attrs)
        for kind, attrs in (("FIFOQueue", {}), ("PriorityQueue", {}), ("RandomShuffleQueue", {"seed": 3}))
        for version in ("", "V2")
    },
    "padding-queue": padding_queue,
    "static-table-v1": partial(static_table, ""),
    "static-table-v2": partial(static_table, "V2"),
    "mutable-scalars": partial(mutable_table, []),
    "mutable-vectors": partial(mutable_table, [2]),
    "dense-integers": partial(dense_table, np.array([-1, -2, 3, 11, 19, -7, 4])),
    "dense-strings": partial(dense_table, np.append(WORDS, b"longer than a word")),
    "dense-vectors": partial(dense_table, np.arange(12).reshape(6, 2)),
}
