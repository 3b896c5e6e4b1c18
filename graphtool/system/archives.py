"""Unpacking untrusted archives and compressed files, within limits."""

import importlib
import io
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from graphtool.diagnostics import FileError
from graphtool.diagnostics.wording import byte_size
from graphtool.system.progress import current_listener

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MEMBERS = 10_000  # Files and folders.
MAX_DEPTH = 32
# Weights barely shrink, and text graphs some twenty times. Only a small archive may do better than this ratio.
MAX_RATIO = 100
ALWAYS_ALLOWED_BYTES = 256 * 2**20

_COMPRESSORS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\xfd7zXZ\x00": "lzma"}
_ZIP = re.compile(rb"PK(\x03\x04|\x05\x06)")
_TAR = re.compile(rb"[^\n\x08\x12].{256}ustar(\x00|  \x00)", re.DOTALL)  # A graph may hold the word too.
_HEAD_BYTES = 512
_PIECE_BYTES = 1 << 20
_UNPACK_IT = "if you trust it, unpack it yourself and name the model inside"


def is_archive(file: IO[bytes]) -> bool:
    """Whether a file is a zip or tar archive, the latter perhaps compressed. Raises FileError for a damaged start."""
    if _ZIP.match(head_of(file)):
        return True
    with _damage_reported():
        is_tar = _TAR.match(_decompressing(file).read(_HEAD_BYTES)) is not None
    file.seek(0)
    return is_tar


def head_of(file: IO[bytes], size: int = _HEAD_BYTES) -> bytes:
    file.seek(0)
    head = file.read(size)
    file.seek(0)
    return head


def is_compressed(head: bytes) -> bool:
    return any(re.match(mark, head) for mark in _COMPRESSORS)


def decompressed(file: IO[bytes], max_bytes: int) -> bytes:
    """Return the content of a gzip, bzip2 or xz file. Raises FileError if it is damaged or past a limit."""
    limit, content = min(_size_limit(file), max_bytes), io.BytesIO()
    with _damage_reported():
        shutil.copyfileobj(_Limited(_decompressing(file), limit), content, _PIECE_BYTES)
    return content.getvalue()


def unpack(file: IO[bytes], folder: Path) -> None:
    """Write an archive's files into an empty folder. Raises FileError if it is damaged, unsafe or past a limit.

    Only plain files and folders are made, without the archive's modes and owners.
    """
    tree = _Tree(folder, _size_limit(file))
    with _damage_reported():
        (_unpack_zip if _ZIP.match(head_of(file)) else _unpack_tar)(file, tree)
        tree.copy_links()


def _unpack_zip(file: IO[bytes], tree: "_Tree") -> None:
    import zipfile

    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        tree.reserve(len(members), sum(member.file_size for member in members))  # zipfile reads no more than that.
        for member in members:
            if member.flag_bits & 1:
                raise FileError("cannot-read", "the archive needs a password", hint="unpack it yourself")
            if member.filename.endswith(("/", "\\")):
                tree.add_folder(member.filename)
                continue
            with archive.open(member) as content:
                if stat.S_ISLNK(member.external_attr >> 16):
                    tree.add_link(member.filename, os.fsdecode(content.read(_PIECE_BYTES)), is_relative=True)
                else:
                    tree.add_file(member.filename, content)


def _unpack_tar(file: IO[bytes], tree: "_Tree") -> None:
    import tarfile

    stream: Any = _Limited(_decompressing(file), tree.limit)  # A header can be of any size too.
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
        for member in archive:
            tree.reserve(1, max(member.size, 0))
            if member.isdir():
                tree.add_folder(member.name)
            elif member.issym() or member.islnk():
                tree.add_link(member.name, member.linkname, is_relative=member.issym())
            elif member.isfile() and (content := archive.extractfile(member)):
                tree.add_file(member.name, content)
    while stream.read(_PIECE_BYTES):  # The checksum comes last.
        pass


class _Tree:
    """The folder being filled. It never holds a link, so a name that stays inside as text stays inside on disk."""

    def __init__(self, root: Path, limit: int) -> None:
        self.limit = limit
        self._root = root
        self._members = self._bytes = self._written = 0
        self._folders = {root}
        self._links: dict[Path, Path] = {}

    def reserve(self, members: int, size: int) -> None:
        self._members += members
        self._bytes += size
        if max(self._members, len(self._folders)) > MAX_MEMBERS:
            message = f"the archive has more than {MAX_MEMBERS:,} files and folders, which is the limit"
            raise FileError("too-large", message, hint=_UNPACK_IT)
        if self._bytes > self.limit:
            raise _too_large(self.limit)

    def add_folder(self, name: str) -> None:
        if path := self._place(name):
            self._make_folder(path)

    def add_file(self, name: str, content: IO[bytes]) -> None:
        if (path := self._place(name)) is None:
            return
        self._make_folder(path.parent)
        self._links.pop(path, None)
        listener = current_listener()
        with _failed_write_reported(name), path.open("wb") as file:
            while piece := _next_piece(content):
                self._written += file.write(piece)
                if listener is not None:
                    listener("unpacking", self._written, None)

    def add_link(self, name: str, target: str, *, is_relative: bool) -> None:
        if (path := self._place(name)) is None:
            return
        source = Path(os.path.normpath((path.parent if is_relative else self._root) / target))
        if PureWindowsPath(target).anchor or not source.is_relative_to(self._root):
            hint = "pack it again with what its links point to, as `tar -h` does"
            raise FileError("unsafe-path", f"the link {name!r} leads out of the archive, to {target!r}", hint=hint)
        self._links[path] = source

    def copy_links(self) -> None:
        """Turn each link to a file into a copy. One to a folder is left out: that folder is there by its own name."""
        for path, source in list(self._links.items()):
            for _ in range(MAX_DEPTH):
                source = self._links.get(source, source)
            if source != path and os.path.isfile(source):  # noqa: PTH113 - Path.is_file raises for a long name.
                self.reserve(0, source.stat().st_size)
                self._make_folder(path.parent)
                with _failed_write_reported(path.name):
                    shutil.copyfile(source, path)

    def _place(self, name: str) -> Path | None:
        """Return where a member goes, or None for what macOS or an interrupted write has left among the files."""
        written = PureWindowsPath(name)  # It takes either slash, as PowerShell's archives need.
        path = self._root.joinpath(*written.parts)
        if written.anchor or ".." in written.parts or not path.is_relative_to(self._root):
            raise FileError("unsafe-path", f"the member {name!r} would lie outside the archive", hint=_UNPACK_IT)
        if len(written.parts) > MAX_DEPTH:
            raise FileError("too-deep", f"the archive's folders nest more than {MAX_DEPTH} deep", hint=_UNPACK_IT)
        is_litter = any(part == "__MACOSX" or part.startswith(("._", ".graphtool-")) for part in written.parts)
        return None if is_litter or written.name == ".DS_Store" else path

    def _make_folder(self, path: Path) -> None:
        if path not in self._folders:
            self._make_folder(path.parent)
            self._folders.add(path)
            self.reserve(0, 0)
            with _failed_write_reported(path.name):
                path.mkdir(exist_ok=True)


class _Limited(io.BufferedIOBase):
    """A stream that refuses to give more than so many bytes."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self._stream, self._limit, self._given = stream, limit, 0

    def read(self, size: int | None = -1) -> bytes:
        piece = self._stream.read(_PIECE_BYTES if size is None or size < 0 else size)
        self._given += len(piece)
        if self._given > self._limit:
            raise _too_large(self._limit)
        return piece


def _decompressing(file: IO[bytes]) -> IO[bytes]:
    head = head_of(file)
    module = next((name for mark, name in _COMPRESSORS.items() if re.match(mark, head)), None)
    return file if module is None else importlib.import_module(module).open(file)


def _next_piece(content: IO[bytes]) -> bytes:
    with _damage_reported():  # Here, or a decompressor's OSError would pass for a failed write.
        return content.read(_PIECE_BYTES)


def _size_limit(file: IO[bytes]) -> int:
    return min(max(file.seek(0, os.SEEK_END) * MAX_RATIO, ALWAYS_ALLOWED_BYTES), MAX_UNPACKED_BYTES)


def _too_large(limit: int) -> FileError:
    message = f"it unpacks to more than {byte_size(limit)}, which is the limit for a file of its size"
    return FileError("too-large", message, hint=_UNPACK_IT)


@contextmanager
def _failed_write_reported(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "TMPDIR names the folder to unpack in"
        raise FileError("cannot-write", f"cannot unpack {name!r}: {error.strerror}", hint=hint) from None


@contextmanager
def _damage_reported() -> Iterator[None]:
    """Turn a failure to unpack into a FileError. Each of the standard library's readers has its own ways to fail."""
    try:
        yield
    except (FileError, MemoryError):
        raise
    except NotImplementedError as error:
        raise FileError("cannot-read", f"cannot unpack it: {error}", hint="unpack it yourself") from None
    except Exception as error:
        message = f"cannot unpack it, since it is cut short or damaged: {error}"
        raise FileError("damaged-file", message, hint="download or copy it again, in binary mode") from None
