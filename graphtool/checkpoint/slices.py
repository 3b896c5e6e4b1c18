"""Rectangular parts of a tensor, as partitioned variables and size-limited shards store them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.tensors.shapes import format_shape

Extents = tuple[tuple[int, int], ...]  # A start and a length per axis.
Box = tuple[range, ...]

_WHOLE_AXIS = (0, -1)
_SPEC = re.compile(r"((?:\d{1,18} +)+)((?:-|\d{1,18},\d{1,18})(?::(?:-|\d{1,18},\d{1,18}))*)", re.ASCII)


class Slice(NamedTuple):
    """A part of a tensor of `full_shape`. An extent that was written as "the whole axis" has the length -1."""

    full_shape: tuple[int, ...]
    extents: Extents

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Slice:
        return cls(shape, (_WHOLE_AXIS,) * len(shape))

    @classmethod
    def from_proto(cls, shape: tuple[int, ...], message: proto.TensorSliceProto) -> Slice:
        return cls(
            shape, tuple((axis.start, axis.length if axis.HasField("length") else -1) for axis in message.extent)
        )

    @classmethod
    def parse(cls, spec: str) -> Slice | None:
        """Return the slice that a save or restore op spells as "10 4 0,5:-", or None for the empty string."""
        if not spec:
            return None
        match = _SPEC.fullmatch(spec)
        if match is not None:
            axes = (axis.partition(",") for axis in match[2].split(":"))
            extents = tuple((int(start), int(length)) if length else _WHOLE_AXIS for start, _, length in axes)
            part = cls(tuple(map(int, match[1].split())), extents)
            if part.fits:
                return part
        raise OpError(f"{spec!r} is not a shape followed by a slice of it, such as '10 4 0,5:-'")

    @property
    def fits(self) -> bool:
        return len(self.extents) == len(self.full_shape) and all(
            extent == _WHOLE_AXIS or (min(extent) >= 0 and sum(extent) <= size)
            for extent, size in zip(self.extents, self.full_shape)
        )

    @property
    def is_whole(self) -> bool:
        return all(extent == _WHOLE_AXIS for extent in self.extents)

    @property
    def box(self) -> Box:
        return tuple(
            range(size) if length < 0 else range(start, start + length)
            for (start, length), size in zip(self.extents, self.full_shape)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.box))

    def to_proto(self) -> proto.TensorSliceProto:
        axes = [{} if length < 0 else {"start": start, "length": length} for start, length in self.extents]
        return proto.TensorSliceProto(extent=axes)

    def table_key(self, name: bytes) -> bytes:
        """Return the key that this slice of a tensor is stored under, in an encoding that sorts as its parts do."""
        escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
        rank = bytes([1, len(self.extents)]) if self.extents else b"\0"
        numbers = b"".join(_ordered_number(number) for extent in self.extents for number in extent)
        return b"\0" + escaped + b"\0\1" + rank + numbers

    def __str__(self) -> str:
        return f"[{','.join(f'{axis.start}:{axis.stop}' for axis in self.box)}] of {format_shape(self.full_shape)}"


def _ordered_number(number: int) -> bytes:
    """Two's complement in n bytes, with the top n bits flipped."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    return ((number % (1 << 8 * size)) ^ (((1 << size) - 1) << 7 * size)).to_bytes(size, "big")


def intersection(first: Box, second: Box) -> Box | None:
    common = tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second))
    return common if all(common) else None


def index_within(box: Box, outer: Box) -> tuple[slice, ...]:
    """Return where `box` lies in an array that holds `outer`."""
    return tuple(slice(axis.start - base.start, axis.stop - base.start) for axis, base in zip(box, outer))


def any_overlap(boxes: Sequence[Box]) -> bool:
    """Whether two of these boxes, none empty, share an element. It sweeps along the axis that is cut most."""
    if len(boxes) < 2 or not boxes[0]:
        return len(boxes) > 1
    axis = max(range(len(boxes[0])), key=lambda axis: len({box[axis].start for box in boxes}))
    open_boxes: list[Box] = []
    for box in sorted(boxes, key=lambda box: box[axis].start):
        open_boxes = [other for other in open_boxes if other[axis].stop > box[axis].start]
        if any(intersection(box, other) for other in open_boxes):
            return True
        open_boxes.append(box)
    return False
