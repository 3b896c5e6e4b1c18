"""Ops that write and read files: plain ones, vocabularies, checkpoints and event logs."""

from functools import partial

import numpy as np
import tensorflow as tf

from tools.oracle.scenario import Steps

raw = tf.raw_ops
ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)


def plain() -> Steps:
    yield raw.ReadFile(filename="absent")
    for name, contents in (("./b.txt", b"\0\xff"), ("./a.txt", b""), ("./deep/er/c.txt", b"c"), ("./b.txt", b"again")):
        yield from (raw.WriteFile(filename=name, contents=contents), raw.ReadFile(filename=name))
    for pattern in ("./*.txt", "./[b-z].t?t", ["./deep/*/*", "./a*"], "./none*", "./*"):
        yield raw.MatchingFiles(pattern=pattern)
    yield [raw.ShardedFilename(basename="m", shard=3, num_shards=12), raw.ShardedFilespec(basename="m", num_shards=12)]


def vocabularies(version: str) -> Steps:
    yield raw.WriteFile(filename="words", contents="a\t7\nb c\t-2\r\nd\t0")
    for attrs in (
        {"key_index": -2, "value_index": -1},
        {"key_index": 0, "value_index": 1},
        {"key_index": 0, "value_index": -1, "offset": 5, "vocab_size": 2},
        {"key_index": 0, "value_index": -1, "delimiter": " "},
        {"key_index": 0, "value_index": -1, "vocab_size": 4},
        {"key_index": 0, "value_index": 2},
        {"key_index": 1, "value_index": 0},
    ):
        handle = getattr(raw, f"HashTable{version}")(key_dtype=tf.string, value_dtype=tf.int64)
        fill = getattr(raw, f"InitializeTableFromTextFile{version}")(table_handle=handle, filename="words", **attrs)
        with tf.control_dependencies([fill]):
            keys = ["a", "b", "b c", "d", "a\t7", "b c\t-2"]
            found = getattr(raw, f"LookupTableFind{version}")(
                table_handle=handle, keys=keys, default_value=np.int64(-1)
            )
        yield found


def checkpoints() -> Steps:
    def restore(prefix: str, name: str, part: str = "", dtype: tf.DType = tf.float32) -> tf.Tensor:
        return raw.RestoreV2(prefix=prefix, tensor_names=[name], shape_and_slices=[part], dtypes=[dtype])

    yield raw.SaveV2(prefix="./one", tensor_names=["w", "s"], shape_and_slices=["", ""], tensors=[ROWS, ["a", "bc"]])
    yield from (restore("./one", "w"), restore("./one", "s", dtype=tf.string), restore("./one", "w", "3 2 1,2:-"))
    yield from (restore("./one", "absent"), restore("./one", "w", dtype=tf.int32), restore("./none", "w"))
    for prefix, part, rows in (("./parts/a", "3 2 0,1:-", ROWS[:1]), ("./parts/b", "3 2 1,2:-", ROWS[1:])):
        yield raw.SaveV2(prefix=prefix, tensor_names=["w"], shape_and_slices=[part], tensors=[rows])
    yield restore("./parts/a", "w")
    yield raw.MergeV2Checkpoints(checkpoint_prefixes=["./parts/a", "./parts/b"], destination_prefix="./whole")
    yield from (restore("./whole", "w"), restore("./whole", "w", "3 2 0,2:1,1"), restore("./parts/b", "w", "3 2 1,2:-"))


def older_checkpoints() -> Steps:
    read, read_slice = partial(raw.Restore, dt=tf.float32), partial(raw.RestoreSlice, dt=tf.float32)
    yield raw.Save(filename="./old", tensor_names=["w", "n"], data=[ROWS, 3])
    yield from (read(file_pattern="./old", tensor_name=name) for name in ("w", "n", "absent"))
    yield read_slice(file_pattern="./old", tensor_name="w", shape_and_slice="3 2 -:1,1")
    for name, part, rows in (
        ("./m-00000-of-00002", "3 2 0,1:-", ROWS[:1]),
        ("./m-00001-of-00002", "3 2 1,2:-", ROWS[1:]),
    ):
        yield raw.SaveSlices(filename=name, tensor_names=["w"], shapes_and_slices=[part], data=[rows])
    yield read(file_pattern="./m-?????-of-00002", tensor_name="w")
    yield read_slice(file_pattern="./m-?????-of-00002", tensor_name="w", shape_and_slice="3 2 0,2:-")


def event_logs() -> Steps:
    """graphtool writes no log, so this only holds each op to running where TensorFlow's does."""
    writer = raw.SummaryWriter(shared_name="log")
    at = {"writer": writer, "step": np.int64(1)}
    yield raw.CreateSummaryFileWriter(writer=writer, logdir="./log", max_queue=1, flush_millis=1, filename_suffix="")
    yield raw.WriteScalarSummary(tag="a", value=1.0, **at)
    yield raw.WriteHistogramSummary(tag="b", values=ROWS, **at)
    yield raw.WriteAudioSummary(tag="c", tensor=ROWS, sample_rate=8000.0, **at)
    yield raw.WriteImageSummary(tag="d", tensor=ROWS[None, ..., None], bad_color=np.uint8([0]), **at)
    yield raw.WriteSummary(tag="e", tensor=ROWS, summary_metadata="", **at)
    yield from (raw.WriteGraphSummary(tensor="", **at), raw.WriteRawProtoSummary(tensor="", **at))
    yield from (raw.ImportEvent(writer=writer, event=""), raw.FlushSummaryWriter(writer=writer))
    yield raw.CloseSummaryWriter(writer=writer)
    yield raw.CreateSummaryDbWriter(writer=writer, db_uri="./log.db", experiment_name="", run_name="", user_name="")


SCENARIOS = {
    "plain": plain,
    "vocabularies-v1": partial(vocabularies, ""),
    "vocabularies-v2": partial(vocabularies, "V2"),
    "checkpoints": checkpoints,
    "older-checkpoints": older_checkpoints,
    "event-logs": event_logs,
}
