import gzip
import io
import zlib

import pytest

from graphtool import FileError
from graphtool.formats.tfrecord import CutShortError, is_tfrecord, read_records
from tests.record_files import framed, record_header

PACKERS = pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
RECORDS = [b"first", b"", bytes(range(256)) * 5000]


def read(content, **options):
    return list(read_records(io.BufferedReader(io.BytesIO(content)), **options))


@PACKERS
def test_records_come_with_their_numbers_and_offsets(pack):
    content = pack(framed(*RECORDS))
    assert is_tfrecord(content[:4096])
    assert read(content) == list(zip([1, 2, 3], [0, 21, 37], RECORDS))
    assert read(pack(b"")) == []


def test_gzip_files_joined_end_to_end_are_one_file():
    assert [record.data for record in read(gzip.compress(framed(b"a")) + gzip.compress(framed(b"b")))] == [b"a", b"b"]


@pytest.mark.parametrize("length", [0x8B1F, 0x9C78])
def test_a_length_that_looks_like_a_compressors_mark(length):
    assert len(read(framed(bytes(length)))[0].data) == length


@PACKERS
def test_a_file_that_ends_early_is_cut_short(pack):
    content = pack(framed(b"only record"))
    for end in range(2, len(content)):
        with pytest.raises(CutShortError, match="cut short"):
            read(content[:end])


@pytest.mark.parametrize(("position", "part"), [(22, "length"), (34, "data")])
def test_a_changed_byte_names_its_record(position, part):
    content = bytearray(framed(b"first", b"second"))
    content[position] ^= 1
    with pytest.raises(FileError, match=rf"record 2 \(at byte 21\) is damaged: its {part}"):
        read(bytes(content))


def test_a_length_is_not_believed():
    with pytest.raises(FileError, match="limit is 100"):
        read(record_header(101), max_bytes=100)
    with pytest.raises(CutShortError):
        read(record_header(2**31 - 1) + b"little")


def test_other_files_are_no_records():
    content = b"name,age,city\nann,3,rome\n"
    assert not is_tfrecord(content)
    with pytest.raises(FileError, match="no TFRecord file"):
        read(content)
