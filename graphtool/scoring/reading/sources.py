"""Finding the files of rows that paths, folders and patterns stand for, and reading each by its kind."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from graphtool.diagnostics import Diagnostic, FileError, GraphToolError, Location, Severity, UsageError, listing
from graphtool.formats.tfrecord import is_tfrecord
from graphtool.scoring.reading.images import read_image
from graphtool.scoring.reading.json_lines import read_json_lines
from graphtool.scoring.reading.rows import Field, ReadingOptions, Rows
from graphtool.scoring.reading.tables import read_table
from graphtool.scoring.reading.text import text_lines, with_odd_strings
from graphtool.scoring.reading.tfrecords import read_examples

Kind = Literal["tfrecord", "table", "json", "image"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys((".csv", ".tsv"), "table"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".tfrecord", ".tfrecords", ".tfrec"), "tfrecord"),
    **dict.fromkeys((".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".webp"), "image"),
}
_FOREIGN = {
    b"PK\x03\x04": "a workbook, an .npz or another zip file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file",
    b"ARROW1": "an Arrow file",
    b"\x93NUMPY": "an .npy file",
}
_HEAD_BYTES = 4096
_MAX_IMAGE_BYTES = 2**30


class Source(NamedTuple):
    """A file of rows. `path` is as the user gave it, relative to `folder`, which a worker need not be in."""

    path: str
    kind: Kind
    size: int
    folder: str


def find_sources(records: Sequence[str], warn: Callable[[Diagnostic], None]) -> list[Source]:
    """Return the files in the order given; those of a folder or a pattern are sorted by path."""
    sources = [source for name in records for source in _sources_of(name, warn)]
    images, others = ([each.path for each in sources if (each.kind == "image") is flag] for flag in (True, False))
    if images and others:
        message = f"the records are images, such as {images[0]!r}, and also {listing(others, 3)}"
        raise UsageError("bad-argument", message, hint="choose one kind with a pattern, as in 'photos/**/*.jpg'")
    return sources


def _sources_of(name: str, warn: Callable[[Diagnostic], None]) -> list[Source]:
    here, location = str(Path.cwd()), Location(file=name)
    if os.path.lexists(name) or name == "-":
        paths = [name]
    elif not (paths := sorted(glob.glob(name, recursive=True))):  # noqa: PTH207 - It may be absolute.
        raise FileError("missing-file", "no file matches" if glob.has_magic(name) else "no such file", location)
    found: dict[str, Kind | None] = {}
    for path in paths:
        if Path(path).is_dir():
            found |= {each: _kind_of(each) for each in _files_in(path) if each not in found}
        else:
            found[path] = _kind_of(path) or (None if "**" in name else _kind_of_text(path))
    if not any(found.values()):
        hint = "it needs TFRecord files, images, or files named .csv, .tsv or .jsonl; name any other by a pattern"
        raise FileError("missing-file", "it holds no file of rows", location, hint)
    if passed := [path for path, kind in found.items() if kind is None]:
        message = f"passed over what seems to hold no rows: {listing(passed, 3)}"
        warn(Diagnostic("not-scored", message, location, severity=Severity.WARNING))
    return [Source(path, kind, Path(path).stat().st_size, here) for path, kind in found.items() if kind]


def _files_in(folder: str) -> list[str]:
    """Hidden names are left out, and so are marks such as _SUCCESS."""

    def refuse(error: OSError) -> None:
        with _reading(error.filename):
            raise error

    paths, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        visible = (each for each in sorted(folders) if not each.startswith((".", "_temporary", "__MACOSX")))
        folders[:] = [each for each in visible if os.path.realpath(Path(parent, each)) not in seen]
        paths += [str(Path(parent, each)) for each in names if not each.startswith((".", "_SUCCESS"))]
    return sorted(paths)


def _kind_of(path: str) -> Kind | None:
    by_name = _KINDS.get(Path(path.lower().removesuffix(".gz")).suffix)
    if not Path(path).is_file():
        hint = "save the rows to a file first" if path == "-" or Path(path).exists() else None
        raise FileError("cannot-read", "cannot read: it is not a regular file", Location(file=path), hint)
    if by_name == "image":
        return by_name
    head = _head(path)
    return "tfrecord" if is_tfrecord(head) else by_name and _unless_foreign(path, head, by_name)


def _kind_of_text(path: str) -> Kind:
    head = _head(path)
    return _unless_foreign(path, head, "json" if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{") else "table")


def _unless_foreign(path: str, head: bytes, kind: Kind) -> Kind:
    for mark, what in _FOREIGN.items():
        if head.startswith(mark):
            hint = "export its rows as CSV or JSON lines; give arrays with `feeds=`"
            raise FileError("cannot-read", f"this is {what}, which is not read as rows", Location(file=path), hint)
    return kind


def _head(path: str) -> bytes:
    with _reading(path), Path(path).open("rb") as file:
        return file.read(_HEAD_BYTES)


def read_rows(
    source: Source, fields: Sequence[Field], options: ReadingOptions, count: int, advance: Callable[[int], None]
) -> Iterator[Rows]:
    """Yield up to `count` rows at a time, and tell `advance` how many more bytes of the file they took."""
    with _reading(source.path), Path(source.folder, source.path).open("rb") as file:
        if source.kind == "image":
            if source.size > _MAX_IMAGE_BYTES:
                raise FileError("too-large", f"an image file may have {_MAX_IMAGE_BYTES:,} bytes at most")
            chunks = iter([read_image(source.path, file.read(), fields, options)])
        elif source.kind == "tfrecord":
            chunks = read_examples(source.path, file, fields, count)
        elif source.kind == "json":
            chunks = read_json_lines(source.path, text_lines(file, options.encoding), fields, count)
        else:
            chunks = read_table(source.path, text_lines(file, options.encoding), fields, options, count)
        done = 0
        for rows in with_odd_strings(chunks, fields) if source.kind in ("json", "table") else chunks:
            position = source.size if file.closed else file.tell()
            advance(position - done)
            done = position
            yield rows


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError("cannot-read", f"cannot read: {error.strerror or error}", Location(file=path)) from None
    except GraphToolError as error:
        raise error.at(Location(file=path)) from None
