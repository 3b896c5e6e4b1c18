"""A node's attrs. They are immutable, so copies of a node share them and never copy its weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphtool import proto
from graphtool.opdefs.values import decode_value, encode_value, kind_of
from graphtool.proto.fields import Piece, delimited
from graphtool.tensors.codec import StoredTensor

# Attrs up to this size are shared between nodes and keep their encoding; larger ones are weights, held once.
_SHARED_BYTES = 4096
_PRIVATE_KINDS = {"_class": "list(string)", "_output_shapes": "list(shape)", "_input_shapes": "list(shape)"}
_KEY, _VALUE, _TENSOR, _CONTENT = 1, 2, 8, 4  # Fields of a map's entry, an AttrValue and a TensorProto.
_NOT_DECODED: Any = object()


class Attr:
    """One named value. Its message must not be changed."""

    __slots__ = ("_encoded", "_kind", "_message", "_value", "name")

    def __init__(self, name: str, message: proto.AttrValue) -> None:
        self.name = name
        self._message = message
        self._value = _NOT_DECODED
        self._kind: str | None = None
        self._encoded: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Attr, (self.name, self.message)

    @property
    def message(self) -> proto.AttrValue:
        return self._message

    @property
    def value(self) -> Any:
        if self._value is _NOT_DECODED:
            self._value = decode_value(self._message)
        return self._value

    @property
    def kind(self) -> str:
        if self._kind is None:
            self._kind = kind_of(self._message)
        return self._kind

    def encoded(self) -> bytes:
        """Return the bytes of this entry in a NodeDef's attr map."""
        if self._encoded is not None:
            return self._encoded
        encoded = proto.WireAttr(key=self.name, value=self._message).SerializeToString(deterministic=True)
        if len(encoded) <= _SHARED_BYTES:
            self._encoded = encoded
        return encoded

    def pieces(self) -> list[Piece]:
        """Return the same bytes in pieces, without copying weights."""
        return [self.encoded()]

    def same_as(self, other: Attr) -> bool:
        return self is other or self.encoded() == other.encoded() or self.value == () == other.value


class WeightsAttr(Attr):
    """A tensor whose content lies outside any message. Asking for `message` or `encoded` copies it."""

    __slots__ = ()

    def __init__(self, name: str, tensor: StoredTensor) -> None:
        self.name, self._value, self._kind = name, tensor, "tensor"

    def __reduce__(self) -> tuple[Any, ...]:
        return WeightsAttr, (self.name, self._value)

    @property
    def message(self) -> proto.AttrValue:
        return proto.AttrValue(tensor=self._value.proto)

    def encoded(self) -> bytes:
        return b"".join(self.pieces())

    def pieces(self) -> list[Piece]:
        tensor = [self._value.header.SerializeToString(), *delimited(_CONTENT, [self._value.content])]
        return [*delimited(_KEY, [self.name.encode()]), *delimited(_VALUE, delimited(_TENSOR, tensor))]


def _as_attr(name: str, value: Any, kind: str | None) -> Attr:
    if isinstance(value, Attr):
        if value.name == name:
            return value
        return WeightsAttr(name, value.value) if isinstance(value, WeightsAttr) else Attr(name, value.message)
    if isinstance(value, StoredTensor) and value.content and kind in ("tensor", None):
        return WeightsAttr(name, value)
    return Attr(name, encode_value(value, kind))


class Attrs(Mapping[str, Any]):
    """Attr names to Python values (see `opdefs.values`).

    It hashes and compares by identity, which makes it a cheap key for memoising work on nodes with shared attrs;
    `same_as` compares contents.
    """

    __slots__ = ("entries", "signatures")
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, entries: Iterable[Attr] = ()) -> None:
        self.entries: Mapping[str, Attr] = {entry.name: entry for entry in entries}
        self.signatures: dict[Any, Any] = {}  # The memo of `OpSpec.signature`, which dies with these attrs.

    def __reduce__(self) -> tuple[Any, ...]:
        return Attrs, (list(self.entries.values()),)

    def __getitem__(self, name: str) -> Any:
        return self.entries[name].value

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"Attrs({dict(self)})"

    def of_kind(self, name: str, kind: str, default: Any = None) -> Any:
        """Return a value if it is present and of this kind. Attrs that no check has seen may hold anything."""
        entry = self.entries.get(name)
        return entry.value if entry is not None and entry.kind == kind else default

    def updated(self, values: Mapping[str, Any], kinds: Mapping[str, str] = {}) -> Attrs:
        """Return these attrs with more or other values: Python values, AttrValues or Attr objects."""
        added = [_as_attr(name, value, kinds.get(name) or _PRIVATE_KINDS.get(name)) for name, value in values.items()]
        return Attrs((*self.entries.values(), *added))

    def without(self, *names: str) -> Attrs:
        if self.entries.keys().isdisjoint(names):
            return self
        return Attrs(entry for entry in self.entries.values() if entry.name not in names)

    def encoded(self) -> list[bytes]:
        """Return the entries of a NodeDef's attr map, in a fixed order."""
        return [self.entries[name].encoded() for name in sorted(self.entries)]

    def same_as(self, other: Attrs) -> bool:
        return self.entries.keys() == other.entries.keys() and all(
            entry.same_as(other.entries[name]) for name, entry in self.entries.items()
        )


NO_ATTRS = Attrs()


class AttrsDecoder:
    """Decodes the attr maps of one file. Equal maps, and equal entries, come out as one object.

    `known` are attrs that were taken out of the file, by the bytes that stand in their place.
    """

    def __init__(self, known: Mapping[bytes, Attr] = {}) -> None:
        self._maps: dict[tuple[bytes, ...], Attrs] = {(): NO_ATTRS}
        self._entries: dict[bytes, Attr] = dict(known)

    def decode(self, encoded: tuple[bytes, ...]) -> Attrs:
        if sum(map(len, encoded)) > _SHARED_BYTES:
            return Attrs(map(self._entry, encoded))
        attrs = self._maps.get(encoded)
        if attrs is None:
            attrs = self._maps[encoded] = Attrs(map(self._entry, encoded))
        return attrs

    def _entry(self, encoded: bytes) -> Attr:
        shared = len(encoded) <= _SHARED_BYTES
        entry = self._entries.get(encoded) if shared else None
        if entry is None:
            pair = proto.WireAttr.FromString(encoded)
            entry = Attr(pair.key, pair.value)
            if shared:
                self._entries[encoded] = entry
        return entry
