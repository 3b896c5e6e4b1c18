"""The lines of a text file."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any
from unicodedata import is_normalized

from graphtool.diagnostics import Diagnostic, FileError, Location
from graphtool.scoring.reading.rows import BadCell, Field, Rows
from graphtool.tensors import dtypes

MAX_LINE_LENGTH = 2**26
GZIP_MARK = b"\x1f\x8b"
ENCODING_HINT = "save the file as UTF-8, or name its encoding, as in `encoding='cp1252'` or `encoding='utf-16'`"


def text_lines(file: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """Yield the lines with their ends. Undecodable bytes stay, as surrogates, for `encoded` to refuse in their cell."""
    binary = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MARK) else file
    with io.TextIOWrapper(binary, encoding or "utf-8-sig", "surrogateescape", newline="") as text:
        for number in count(1):
            try:
                line = text.readline(MAX_LINE_LENGTH)
            except EOFError:
                raise cut_short(number, "its compressed data has no end") from None
            except (zlib.error, gzip.BadGzipFile) as error:
                raise FileError("damaged-file", f"it cannot be unpacked: {error}") from None
            except UnicodeError as error:
                raise FileError("cannot-read", f"it is not text in {encoding}: {error}", hint=ENCODING_HINT) from None
            if len(line) == MAX_LINE_LENGTH:
                message = f"the line has more than {MAX_LINE_LENGTH:,} characters, which is the limit"
                raise FileError("too-large", message, Location(line=number))
            if not line:
                return
            yield line.removeprefix("\ufeff")  # Joined files have one at each seam.


def cut_short(line: int, sign: str) -> FileError:
    hint = "copy it again, once it is written to its end"
    return FileError("damaged-file", f"the file is cut short: {sign}", Location(line=line), hint)


def is_misdecoded(text: str) -> bool:
    return any(character == "\0" or "\udc80" <= character <= "\udcff" for character in text)


def with_odd_strings(chunks: Iterator[Rows], fields: Sequence[Field]) -> Iterator[Rows]:
    """Warn, once for each field, of a string that looks like another but that a vocabulary would not match."""
    unwarned = {index: field for index, field in enumerate(fields) if field.dtype is dtypes.string}
    for rows in chunks:
        warnings: list[Diagnostic] = [*rows.warnings]
        for index, field in list(unwarned.items()):
            for place, cell in zip(rows.places, rows.cells[index]):
                if oddity := _oddity(cell):
                    hint = "the model gets it as it is written; clean the file if that is not meant"
                    warnings.append(place.doubt(f"the string has {oddity}", hint, field.names[0]))
                    del unwarned[index]
                    break
        yield rows._replace(warnings=warnings)


def _oddity(cell: Any) -> str | None:
    text = cell.decode() if isinstance(cell, bytes) else cell
    if not isinstance(text, str):
        return None
    if text != text.strip():
        return "white space at an end"
    return None if text.isascii() or is_normalized("NFC", text) else "accents apart from their letters"


def encoded(text: str) -> bytes:
    """Return a cell as the UTF-8 that a model takes."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise BadCell("it holds bytes that are no text in the file's encoding", ENCODING_HINT) from None
