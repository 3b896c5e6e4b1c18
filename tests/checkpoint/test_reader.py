import io
import random

import cramjam
import numpy as np
import pytest

from graphtool import proto
from graphtool.checkpoint import table
from graphtool.checkpoint.entries import Entry, Piece
from graphtool.checkpoint.files import StoredFile
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.wire import Checksum
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import FileError, GraphError, GraphToolError
from tests.fuzzing import rounds
from tests.stored_models import GRID, MODELS, copied, flip_byte


def records_of(path):
    return {key: bytes(value) for key, value in table.Table(StoredFile(path))}


def rewrite_table(path, records):
    file = io.BytesIO()
    table.write_table(file, records.items())
    path.unlink()
    path.write_bytes(file.getvalue())


@pytest.mark.parametrize(("name", "version", "count"), [("types", 2, 20), ("legacy_types", 1, 10)])
def test_every_type_is_read(name, version, count):
    checkpoint = Checkpoint(MODELS / name)
    assert (checkpoint.version, len(checkpoint)) == (version, count)
    assert checkpoint["string"].tolist() == [b"", b"oak", b"\0\xff" * 100]
    assert checkpoint["scalar"].shape == () and checkpoint["scalar"] == 2.5
    for key in checkpoint.keys() - {"string", "scalar", "empty", "variant"}:
        assert checkpoint.entries[key].dtype.name == key
        assert checkpoint[key].tolist() == ([False, True, True] if key == "bool" else [0, 1, 100])
        assert checkpoint[key].flags.aligned and not checkpoint[key].flags.writeable
    checkpoint.verify()


@pytest.mark.parametrize("name", ["sharded", "legacy_sharded"])
def test_any_slice_is_read_however_it_was_saved(name):
    checkpoint = Checkpoint(MODELS / name)
    np.testing.assert_array_equal(checkpoint["grid"], GRID)
    np.testing.assert_array_equal(checkpoint.read("grid", Slice.parse("200 3 120,20:1,2")), GRID[120:140, 1:])
    np.testing.assert_array_equal(checkpoint.read("grid", Slice.parse("200 3 5,2:-")), GRID[5:7])
    with pytest.raises(GraphError, match="no slice"):
        checkpoint.read("grid", Slice.parse("100 3 5,2:-"))


@pytest.mark.parametrize("spec", ["4", "4 0,5", "4 2 0,1", "4 -1,2", "x 0,1"])
def test_a_malformed_slice_is_refused(spec):
    with pytest.raises(GraphError, match="not a shape followed by a slice"):
        Slice.parse(spec)


@pytest.mark.parametrize("starts", [(0,), (0, 1)])
def test_slices_with_a_gap_are_refused(tmp_path, starts):
    pieces = tuple(Piece(Slice((4,), ((start, 2),)), lambda: np.ones(2)) for start in starts)
    prefix = write_checkpoint(tmp_path / "m", {"v": Entry.of(np.ones(4))._replace(pieces=pieces)})
    with pytest.raises(FileError, match="do not add up"):
        Checkpoint(prefix)["v"]


def test_a_compressed_index_is_read(tmp_path, monkeypatch):
    write_plain = table._write_block

    def write_compressed(file, records):
        plain = io.BytesIO()
        size = write_plain(plain, records).size
        stored = bytes(cramjam.snappy.compress_raw(plain.getvalue()[:size])) + b"\1"
        span = table._Span(file.tell(), len(stored) - 1)
        file.write(stored + Checksum(stored).stored)
        return span

    index = copied("sharded", tmp_path) / "model.index"
    monkeypatch.setattr(table, "_write_block", write_compressed)
    rewrite_table(index, records_of(index))
    np.testing.assert_array_equal(Checkpoint(index)["grid"], GRID)


def test_a_big_endian_checkpoint_is_swapped(tmp_path):
    write_checkpoint(tmp_path / "m", {"v": np.float32([1, 2]).byteswap()})
    header = proto.BundleHeaderProto(num_shards=1, endianness="BIG").SerializeToString()
    rewrite_table(tmp_path / "m.index", records_of(tmp_path / "m.index") | {b"": header})
    assert Checkpoint(tmp_path)["v"].tolist() == [1, 2]


def test_big_endian_strings_are_checked_as_their_writer_summed_them(tmp_path):
    checksum = Checksum(np.array([2, 300], ">u4").tobytes())
    rest = checksum.masked.to_bytes(4, "big") + b"ab" + b"c" * 300
    checksum.add(rest)
    (tmp_path / "m.data-00000-of-00001").write_bytes(data := b"\x02\xac\x02" + rest)
    entry = proto.BundleEntryProto(
        dtype="DT_STRING", shape={"dim": [{"size": 2}]}, size=len(data), crc32c=checksum.masked
    )
    header = proto.BundleHeaderProto(num_shards=1, endianness="BIG")
    (tmp_path / "m.index").touch()
    rewrite_table(tmp_path / "m.index", {b"": header.SerializeToString(), b"v": entry.SerializeToString()})
    copy = write_checkpoint(tmp_path / "copy", Checkpoint(tmp_path / "m"))
    assert Checkpoint(tmp_path / "m")["v"].tolist() == Checkpoint(copy)["v"].tolist() == [b"ab", b"c" * 300]


def test_damage_names_each_file_and_every_key(tmp_path):
    folder = copied("sharded", tmp_path)
    flip_byte(folder / "model.data-00000-of-00002", 100)
    (folder / "model.data-00001-of-00002").unlink()
    checkpoint = Checkpoint(folder)
    assert checkpoint["only0"] == 0
    assert len(checkpoint.absent_data()) == 1
    with pytest.raises(FileError) as raised:
        checkpoint.verify()
    flipped, missing = map(str, raised.value.diagnostics)
    assert "data-00000-of-00002: the checksum does not match; this concerns 'grid'" in flipped
    assert "data-00001-of-00002: the file is missing; this concerns 'grid', 'only1'" in missing


def test_a_missing_v1_shard_is_named(tmp_path):
    folder = copied("legacy_sharded", tmp_path)
    (folder / "model-00001-of-00002").unlink()
    with pytest.raises(FileError, match="model-00001-of-00002: the file is missing"):
        Checkpoint(folder / "model")


def test_a_missing_key_comes_with_likely_matches():
    with pytest.raises(GraphError, match="did you mean 'layer/weights'"):
        Checkpoint(MODELS / "ref").read("layer/weight")


def mutated(data, chance):
    data, position = bytearray(data), chance.randrange(len(data) + 1)
    replacement = chance.choice([b"", b"\0", b"\x7f", b"\xff" * 9 + b"\1", chance.randbytes(1), chance.randbytes(1)])
    data[position : position + chance.choice([0, 1, 1, 1, 4])] = replacement
    return bytes(data)


@pytest.mark.parametrize("level", ["file", "block", "record"])
@pytest.mark.parametrize("name", ["types/model.index", "sharded/model.index", "legacy_types/model"])
def test_a_mutated_table_gives_values_or_a_clear_error(tmp_path, monkeypatch, name, level):
    """Below the level of the file, the checksums are made to agree, so that the mutation reaches the parsers."""
    path = copied(name.split("/")[0], tmp_path).parent / name
    original, records, chance, refusals = path.read_bytes(), records_of(path), random.Random(name + level), 0
    if level == "block":
        read_block = table.Table._block
        monkeypatch.setattr(table.Table, "_block", lambda *args: memoryview(mutated(read_block(*args), chance)))
    for _ in rounds(150):
        if level == "file":
            path.unlink()
            path.write_bytes(mutated(original, chance))
        elif level == "record":
            key = chance.choice(list(records))
            rewrite_table(path, records | {key: mutated(records[key], chance)})
        try:
            checkpoint = Checkpoint(path)
            assert all(checkpoint[key].shape == entry.shape for key, entry in checkpoint.entries.items())
        except GraphToolError:
            refusals += 1
    assert refusals > 30
