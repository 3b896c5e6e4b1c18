"""Partly known shapes: None is an unknown size in a tuple, and an unknown rank in place of one."""

from __future__ import annotations

from collections.abc import Sequence

from graphtool import proto
from graphtool.diagnostics import OpError

Dim = int | None
Dims = tuple[Dim, ...]
Shape = Dims | None


def shape_from_proto(shape: proto.TensorShapeProto) -> Shape:
    """Return a TensorShapeProto's shape. A size below -1 is malformed; it is kept, for the checks to find."""
    return None if shape.unknown_rank else tuple([None if dim.size == -1 else dim.size for dim in shape.dim])


def shape_to_proto(shape: Sequence[Dim] | None) -> proto.TensorShapeProto:
    if shape is None:
        return proto.TensorShapeProto(unknown_rank=True)
    return proto.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in shape])


def format_shape(shape: Sequence[Dim] | None) -> str:
    """Return "[?,224,3]", or "?" for an unknown rank."""
    return "?" if shape is None else f"[{','.join('?' if size is None else str(size) for size in shape)}]"


def element_count(shape: Sequence[Dim] | None) -> int | None:
    """Return the number of elements, or None unless every size is known."""
    if shape is None:
        return None
    count = 1
    for size in shape:
        if size is None:
            return None
        count *= size
    return count


def compatible(first: Shape, second: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(a is None or b is None or a == b for a, b in zip(first, second))


def merge_dim(first: Dim, second: Dim, what: str = "dimensions") -> Dim:
    """Return the better known of two sizes that must be equal."""
    if first is None:
        return second
    if second is not None and first != second:
        raise OpError(f"{what} must be equal, but are {first} and {second}")
    return first


def merge(first: Shape, second: Shape, what: str = "shapes") -> Shape:
    """Return all that is known of a tensor that has both shapes."""
    if first is None or first == second:
        return second
    if second is None:
        return first
    if not compatible(first, second):
        raise OpError(f"{what} must be equal, but are {format_shape(first)} and {format_shape(second)}")
    return tuple([b if a is None else a for a, b in zip(first, second)])


def relax(first: Shape, second: Shape) -> Shape:
    """Return all that is known of a tensor that has either shape."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple([a if a == b else None for a, b in zip(first, second)])


def with_rank(shape: Shape, rank: int, what: str = "shape") -> Dims:
    """Return the sizes of a shape that must have this rank."""
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise OpError(f"{what} must be rank {rank} but is rank {len(shape)}")
    return shape


def with_rank_at_least(shape: Shape, rank: int, what: str = "shape") -> Shape:
    if shape is not None and len(shape) < rank:
        raise OpError(f"{what} must be at least rank {rank} but is rank {len(shape)}")
    return shape


def normalize_axis(axis: int, rank: int) -> int:
    """Return an axis counted from the front."""
    if not -rank <= axis < rank:
        raise OpError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def broadcast(first: Shape, second: Shape) -> Shape:
    """Return the shape of an element-wise result, by NumPy's rule."""
    if first is None or second is None:
        return None
    if first == second:
        return first
    rank = max(len(first), len(second))
    sizes: list[Dim] = []
    for a, b in zip((1,) * (rank - len(first)) + first, (1,) * (rank - len(second)) + second):
        if a == 1 or (a is None and b != 1):
            sizes.append(b)
        elif b == 1 or b is None or a == b:
            sizes.append(a)
        else:
            shapes = f"{format_shape(first)} and {format_shape(second)}"
            raise OpError(f"dimensions must be equal, but are {a} and {b}: {shapes} do not broadcast")
    return tuple(sizes)
