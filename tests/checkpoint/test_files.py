import os
import shutil

import numpy as np
import pytest

import graphtool
from graphtool import proto
from graphtool.checkpoint import files
from graphtool.checkpoint.bundle import index_path, shard_path
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.table import write_table
from graphtool.checkpoint.wire import Checksum
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.compare.checkpoints import compare_checkpoints
from tests.stored_models import MODELS, copied


@pytest.mark.parametrize("name", ["types", "sharded", "legacy_types", "legacy_sharded"])
def test_where_nothing_may_stay_open_a_checkpoint_is_rewritten_in_place(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "_MOST_HELD_FILES", 0)  # As on Windows.
    monkeypatch.delattr(os, "preadv", raising=False)
    source = Checkpoint(copied(name, tmp_path))
    rewritten = Checkpoint(write_checkpoint(source.prefix, source))
    monkeypatch.undo()
    assert compare_checkpoints(Checkpoint(MODELS / name), rewritten) == []


@pytest.mark.skipif(os.name == "nt", reason="it counts the entries of /dev/fd")
def test_many_shards_do_not_use_up_the_open_files(tmp_path):
    prefix, count = tmp_path / "m", 300
    records = [(b"", proto.BundleHeaderProto(num_shards=count).SerializeToString())]
    for number in range(count):
        data = np.int32(number).tobytes()
        shard_path(prefix, number, count).write_bytes(data)
        entry = proto.BundleEntryProto(dtype="DT_INT32", shard_id=number, size=4, crc32c=Checksum(data).masked)
        records.append((b"%03d" % number, entry.SerializeToString()))
    with index_path(prefix).open("wb") as index:
        write_table(index, records)
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    values = list(Checkpoint(prefix).values())
    assert values == list(range(count))
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208


def test_a_loaded_array_stays_as_it_is_when_its_file_is_overwritten(tmp_path):
    ones, zeros = (write_checkpoint(tmp_path / str(fill), {"v": np.full(10, fill)}) for fill in (1, 0))
    value = graphtool.load_variable(ones, "v")
    shutil.copyfile(shard_path(zeros, 0, 1), shard_path(ones, 0, 1))
    assert value.tolist() == [1] * 10


def test_a_file_that_shrinks_under_a_reader_is_damage(tmp_path):
    prefix = write_checkpoint(tmp_path / "m", {"v": np.ones(10)})
    reader = graphtool.load_checkpoint(prefix)
    reader.verify()
    shard_path(prefix, 0, 1).write_bytes(b"")
    with pytest.raises(graphtool.FileError, match="changed or replaced since"):
        reader.get_tensor("v")


def test_a_reader_outlives_a_change_of_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader = graphtool.load_checkpoint(write_checkpoint("m", {"v": 3}))
    monkeypatch.chdir(tmp_path.parent)
    assert reader["v"] == 3
