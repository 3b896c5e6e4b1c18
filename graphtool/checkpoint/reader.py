"""Reading a checkpoint of either format, one tensor at a time."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Self

import numpy as np

from graphtool.checkpoint.bundle import index_path, read_bundle
from graphtool.checkpoint.entries import Entry, Piece, Stream
from graphtool.checkpoint.files import CHUNK_BYTES, StoredFile, may_hold
from graphtool.checkpoint.legacy import add_legacy_entries
from graphtool.checkpoint.locating import locate
from graphtool.checkpoint.slices import Slice, any_overlap, index_within, intersection
from graphtool.checkpoint.wire import Damage
from graphtool.diagnostics import Diagnostic, FileError, GraphError, GuessLimit, Location, listing
from graphtool.diagnostics.aliases import aliased
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation

_DAMAGED = "damaged-checkpoint"
_CHANGED = "the file has been changed or replaced since the checkpoint was opened"
_REOPEN = "load the model again"
_RECOPY = "copy the checkpoint's files again from where they were written"
# Looking for a likely match reads every key, so a long list of missing ones gets only this many guesses.


class Checkpoint(Mapping[str, Array]):
    """A checkpoint's tensors by key, as read-only arrays that are read and verified when they are asked for.

    `path` is its prefix, any of its files, its state file, its folder or a SavedModel. `entries` tells each dtype,
    shape and size from the index alone. If `held`, each file stays open from its first use, and outlives a rewrite.
    Raises FileError for a missing or damaged file.

    >>> weights = Checkpoint("train/model.ckpt-20")["dense/kernel"]  # doctest: +SKIP
    """

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    @collector_paused()
    def __init__(self, path: str | os.PathLike[str], *, held: bool = True) -> None:
        self.prefix, legacy_files = locate(path)
        self.opened_as = Path(path).absolute()
        self.version = 1 if legacy_files else 2
        entries: dict[str, Entry] = {}
        for file in legacy_files:
            with _blaming(file):
                add_legacy_entries(StoredFile(file, held=held and may_hold(len(legacy_files))), entries)
        if not legacy_files:
            with _blaming(index_path(self.prefix)):
                entries = read_bundle(self.prefix, held=held)
        self.entries: Mapping[str, Entry] = dict(sorted(entries.items()))

    @property
    def label(self) -> str:
        """The prefix as messages give it: for a checkpoint in an archive, a path through the archive."""
        return aliased(str(self.prefix))

    @classmethod
    def of(cls, entries: Mapping[str, Entry], prefix: Path = Path("variables")) -> Self:
        """Return a checkpoint that is not written yet. `prefix` only names it in messages."""
        checkpoint = cls.__new__(cls)
        checkpoint.prefix, checkpoint.version, checkpoint.entries = prefix, 2, dict(sorted(entries.items()))
        checkpoint.opened_as = index_path(prefix)
        return checkpoint

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __getitem__(self, key: str) -> Array:
        if key not in self.entries:
            raise KeyError(key)
        return self.read(key)

    def __repr__(self) -> str:
        return f"<Checkpoint {str(self.prefix)!r} of {len(self):,} tensors>"

    def read(self, key: str, part: Slice | None = None) -> Array:
        """Return a tensor, or a slice of it however it was cut when saved. Raises GraphError if that is not there."""
        if key not in self.entries:
            raise GraphError.of(self.missing_keys([key]))
        entry = self.entries[key]
        if part is not None and part.full_shape != entry.shape:
            raise GraphError("checkpoint-mismatch", f"{key!r} is {entry}, so it has no slice {part}", self.location)
        with self.all_damage_named([key]):
            array = self._assemble(key, part or Slice.whole(entry.shape))
        array.flags.writeable = False
        return array

    def chunks(self, key: str, part: Slice | None = None) -> Iterator[Array]:
        """Yield the bytes of a tensor of numbers, or of a slice, in chunks of `CHUNK_BYTES`. Raises Damage.

        It is in memory as a whole only if it was saved in other slices, or in the V1 format.
        """
        entry = self.entries[key]
        part = part or Slice.whole(entry.shape)
        box = part.box
        for piece in entry.pieces:
            if isinstance(piece.load, Stream) and piece.load.dtype is entry.dtype and piece.part.box == box:
                yield from piece.load.chunks()
                return
        data = np.ascontiguousarray(self._assemble(key, part), entry.dtype.numpy).reshape(-1).view(np.uint8)
        yield from (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))

    @property
    def location(self) -> Location:
        return Location(file=str(self.prefix))

    def missing_keys(self, keys: Iterable[str], claimed: Container[str] = ()) -> list[Diagnostic]:
        """Return a finding for each of these keys that the checkpoint lacks, with likely matches not yet `claimed`."""
        wanted, guesses = dict.fromkeys(keys), GuessLimit()
        unclaimed = [key for key in self.entries if key not in wanted and key not in claimed]
        return [
            Diagnostic(
                "missing-key",
                f"the checkpoint has no key {key!r}",
                self.location,
                guesses.did_you_mean(key, unclaimed),
            )
            for key in wanted
            if key not in self.entries
        ]

    def absent_data(self, keys: Collection[str] | None = None) -> list[Diagnostic]:
        """Return a finding for each data file that is missing or too short for these keys. No tensor is read."""
        return self._faults(keys, Piece.require_present)

    def verify(self, keys: Collection[str] | None = None) -> None:
        """Read these tensors, or all. Raises FileError that names each damaged file and every key concerned."""
        if faults := self._faults(keys, Piece.verify):
            raise FileError.of(faults) from None

    @contextmanager
    def all_damage_named(self, keys: Collection[str]) -> Iterator[None]:
        """If the block meets damage, report that of all these keys, so that one attempt tells the whole of it."""
        try:
            yield
        except (Damage, FileError) as error:
            if isinstance(error, Damage) or error.code == _DAMAGED:
                self.verify(keys)
            if isinstance(error, Damage):  # It has passed, as a fault of a network may.
                raise FileError(_DAMAGED, str(error), self.location) from error
            raise

    def _faults(self, keys: Collection[str] | None, check: Callable[[Piece], object]) -> list[Diagnostic]:
        concerned: dict[tuple[Path, str], dict[str, None]] = defaultdict(dict)
        for key in tracked(self.entries if keys is None else keys, "checking tensors"):
            for piece in self.entries[key].pieces:
                try:
                    check(piece)
                except Damage as damage:
                    problem = _CHANGED if piece.file and piece.file.has_changed else str(damage)
                    concerned[piece.file.path if piece.file else self.prefix, problem][key] = None
        return [
            Diagnostic(_DAMAGED, f"{problem}; this concerns {listing(names)}", Location(file=str(file)), hint)
            for (file, problem), names in concerned.items()
            for hint in [_REOPEN if problem == _CHANGED else _RECOPY]
        ]

    def _assemble(self, key: str, wanted: Slice) -> Array:
        entry, box = self.entries[key], wanted.box
        if len(entry.pieces) == 1 and entry.pieces[0].part.box == box:
            return entry.pieces[0].load()
        needed = [(piece, common) for piece in entry.pieces if (common := intersection(piece.part.box, box))]
        boxes = [common for _, common in needed]
        if sum(prod(map(len, common)) for common in boxes) != prod(wanted.shape) or any_overlap(boxes):
            raise FileError(_DAMAGED, f"the stored slices of {key!r} do not add up to {wanted}", self.location)
        if len(needed) == 1:
            return needed[0][0].load()[index_within(box, needed[0][0].part.box)]
        # Slices that all point at the same few bytes must not claim more memory than their files hold.
        files = {piece.file for piece, _ in needed if piece.file}
        item_size = entry.dtype.numpy.itemsize
        if prod(wanted.shape) * item_size > sum(file.size for file in files):
            check_allocation(wanted.shape, item_size)
        array = np.empty(wanted.shape, entry.dtype.numpy)
        for piece, common in needed:
            array[index_within(common, box)] = piece.load()[index_within(common, piece.part.box)]
        return array


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
        raise FileError(_DAMAGED, str(damage), Location(file=str(file)), _RECOPY) from None
