"""Writing TFRecord files for tests."""

import struct

from graphtool.checkpoint.wire import Checksum


def record_header(length):
    packed = struct.pack("<Q", length)
    return packed + Checksum(packed).stored


def framed(*records):
    return b"".join(record_header(len(data)) + data + Checksum(data).stored for data in records)
