"""The limits on a graph file. The first two are protobuf's own, so no file that TensorFlow reads is past them."""

from graphtool.diagnostics import FileError

MAX_MESSAGE_BYTES = 2**31 - 1
MAX_NESTING = 100
MAX_FILE_BYTES = MAX_MESSAGE_BYTES  # Text and JSON are held to it too.
MAX_RECORD_BYTES = MAX_MESSAGE_BYTES  # A record is one message.


def too_deep() -> FileError:
    return FileError("too-deep", f"messages nest more than {MAX_NESTING} deep, which is protobuf's limit")
