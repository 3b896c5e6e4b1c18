"""Queues and tables, through ref handles and resources."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.oracle.scenario import Steps
from tools.oracle.scenarios._building import internal, variable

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


def older_tables() -> Steps:
    types = {"key_dtype": tf.int64, "value_dtype": tf.float32}
    dense = {"empty_key": np.int64(-1), "value_dtype": tf.float32, "initial_num_buckets": 4}
    for handle, shape in (
        (raw.MutableHashTable(**types), []),
        (raw.MutableHashTableOfTensors(value_shape=[2], **types), [2]),
        (raw.AnonymousMutableHashTable(**types), []),
        (raw.AnonymousMutableHashTableOfTensors(value_shape=[2], **types), [2]),
        (raw.AnonymousMutableDenseHashTable(deleted_key=np.int64(-2), **dense), []),
    ):
        op, value = partial(_table_op, handle), np.full((1, *shape), 3, np.float32)
        with tf.control_dependencies([op("Insert", keys=RANKS[:1], values=value)]):
            found = op("Find", keys=RANKS, default_value=-value[0])
            exported = op("Export", Tkeys=tf.int64, Tvalues=tf.float32)
        with tf.control_dependencies([op("Import", keys=exported[0], values=exported[1] * 2)]):
            found_again = op("Find", keys=RANKS, default_value=-value[0])
        yield from (found, op("Size"), exported, found_again)  # An anonymous table is new in each step.
    handle = raw.AnonymousHashTable(key_dtype=tf.string, value_dtype=tf.int64)
    find = partial(_table_op, handle, "Find", keys=["a", "z"], default_value=np.int64(-1))
    with tf.control_dependencies([raw.InitializeTableV2(table_handle=handle, keys=WORDS, values=RANKS)]):
        found = find()
    yield from (found, find(), found)


def older_padding_queue() -> Steps:
    types = {"component_types": [tf.int64]}
    handle = raw.PaddingFIFOQueue(shapes=[[None]], **types)
    yield from (raw.QueueEnqueue(handle=handle, components=[RANKS[:length]]) for length in (1, 3))
    yield raw.QueueDequeueMany(handle=handle, n=2, **types)


def extremes() -> Steps:
    start = np.arange(6, dtype=np.float32).reshape(3, 2)
    (handle, initializer), (ref, ref_initializer) = variable(start), variable(start, is_ref=True)
    read = internal("_ReadVariablesOp", resources=[handle, handle], dtypes=[tf.float32] * 2)
    yield from (read, [initializer, ref_initializer], raw.DisableCopyOnRead(resource=handle), read)
    for name in ("Max", "Min"):
        for indices, updates in (
            ([[0, 1], [0, 1], [2, 0]], [7.0, -3.0, 2.5]),
            ([[1]], [[9.0, -9.0]]),
            ([[3, 0]], [1.0]),
        ):
            inputs = {"indices": indices, "updates": updates}
            yield from (getattr(raw, f"ResourceScatterNd{name}")(ref=handle, **inputs), read)
            yield getattr(raw, f"ScatterNd{name}")(ref=ref, **inputs)


def locks() -> Steps:
    handle, initializer = variable(1)
    lock = raw.MutexLock(mutex=raw.MutexV2(shared_name="m"))
    with tf.control_dependencies([lock]):
        update = raw.AssignAddVariableOp(resource=handle, value=2)
    with tf.control_dependencies([update]):
        release = raw.ConsumeMutexLock(mutex_lock=lock)
    yield from (initializer, release, release, raw.ReadVariableOp(resource=handle, dtype=tf.int32))


def certain_draws() -> Steps:
    """Other draws are listed as differences. These have only one outcome."""
    handle, initializer = variable(np.array([1, 2, 3]))
    inputs = {"algorithm": np.int64(1), "shape": [2, 3], "counts": [5.0, 40.0, 0.0], "probs": [0.0, 1.0, 0.5]}
    yield from (initializer, raw.StatefulRandomBinomial(resource=handle, **inputs))


SCENARIOS = {
    "older-tables": older_tables,
    "older-padding-queue": older_padding_queue,
    "extremes": extremes,
    "locks": locks,
    "certain-draws": certain_draws,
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
