import tracemalloc

import numpy as np
import pytest

from graphtool import FileError, float32
from graphtool.checkpoint import files
from graphtool.checkpoint.bundle import shard_path
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.writer import write_checkpoint
from tests.stored_models import flip_byte

WORDS = np.array([b"x" * length for length in (0, 1, 127, 128, 5, 20_000, 0, 300)], object)


@pytest.mark.parametrize("value", [np.arange(2**22), np.full(2**12, b"y" * 2**13, object)], ids=["numbers", "strings"])
def test_a_large_tensor_is_copied_and_verified_in_little_memory(tmp_path, value):
    source = Checkpoint(write_checkpoint(tmp_path / "a", {"v": value}))
    tracemalloc.start()
    copy = Checkpoint(write_checkpoint(tmp_path / "b", source))
    copy.verify()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < source.entries["v"].nbytes / 2
    np.testing.assert_array_equal(copy["v"], value)


def test_entries_of_several_checkpoints_are_joined_under_other_slices(tmp_path):
    halves = [Checkpoint(write_checkpoint(tmp_path / str(n), {"v": [n, n]})).entries["v"] for n in (0, 2)]
    pieces = [half.pieces[0]._replace(part=Slice((4,), ((2 * n, 2),))) for n, half in enumerate(halves)]
    joined = Checkpoint.of({"v": halves[0]._replace(shape=(4,), pieces=tuple(pieces)), "w": halves[1]})
    written = Checkpoint(write_checkpoint(tmp_path / "m", joined))
    assert (written["v"].tolist(), written["w"].tolist()) == ([0, 0, 2, 2], [2, 2])


def test_an_entry_that_is_given_another_dtype_is_converted(tmp_path):
    entry = Checkpoint(write_checkpoint(tmp_path / "a", {"v": np.float16([1, 2])})).entries["v"]
    assert Checkpoint(write_checkpoint(tmp_path / "b", {"v": entry._replace(dtype=float32)}))["v"].tolist() == [1, 2]


@pytest.mark.parametrize("chunk_bytes", [1, 2, 3, 5, 16, 4096])
@pytest.mark.parametrize("value", [WORDS, WORDS[:0], WORDS[:1]], ids=["some", "none", "empty"])
def test_strings_are_copied_wherever_a_chunk_ends(tmp_path, monkeypatch, chunk_bytes, value):
    source = Checkpoint(write_checkpoint(tmp_path / "a", {"v": value}))
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk_bytes)
    assert Checkpoint(write_checkpoint(tmp_path / "b", source))["v"].tolist() == value.tolist()


@pytest.mark.parametrize("position", [0, 3, 13, 2000, -1])
@pytest.mark.parametrize("value", [np.arange(999), WORDS], ids=["numbers", "strings"])
def test_damage_met_while_copying_is_named_and_nothing_is_written(tmp_path, monkeypatch, value, position):
    monkeypatch.setattr(files, "CHUNK_BYTES", 1024)
    prefix = write_checkpoint(tmp_path / "a", {"v": value})
    flip_byte(shard_path(prefix, 0, 1), position)
    with pytest.raises(FileError, match=r"a\.data-00000-of-00001: .*this concerns 'v'"):
        write_checkpoint(tmp_path / "b", Checkpoint.of(Checkpoint(prefix).entries))
    assert len(list(tmp_path.iterdir())) == 2
