"""The `_output_shapes` attr: the shapes that a graph's producer recorded."""

from collections.abc import Sequence

from graphtool.diagnostics import GraphError, plural
from graphtool.opdefs.attrs import Attrs
from graphtool.ops.facts import Fact
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge

HINTS = "_output_shapes"
_CURE = "`graphtool repair` refreshes stale recorded shapes"


def refined(fact: Fact, shape: Shape) -> Fact:
    """Return the fact with all that `shape` adds. A shape that contradicts it adds nothing."""
    if shape == fact.dims or not compatible(fact.dims, shape) or (dims := merge(fact.dims, shape)) == fact.dims:
        return fact
    return Fact(dims, dtype=fact.dtype, handle=fact.handle)


def has_hints(attrs: Attrs) -> bool:
    """Whether shapes are recorded. As in TensorFlow, an attr of another kind is ignored, but an empty one counts."""
    return HINTS in attrs.entries and attrs.entries[HINTS].kind in ("list(shape)", "list", "")


def recorded_shapes(attrs: Attrs) -> Sequence[Shape]:
    """Return the recorded shapes, or none if they are absent or malformed."""
    shapes: Sequence[Shape] = attrs.of_kind(HINTS, "list(shape)", ())
    return () if any(size is not None and size < 0 for dims in shapes for size in dims or ()) else shapes


def with_hints(facts: Sequence[Fact], attrs: Attrs) -> Sequence[Fact]:
    """Return the facts merged with the recorded shapes. Raises GraphError if those are too few or contradict them."""
    shapes = recorded_shapes(attrs)
    if len(shapes) < len(facts):
        counts = f"{plural(len(facts), 'output')} but the {HINTS} attribute specifies {plural(len(shapes), 'shape')}"
        raise GraphError("stale-shape", f"it has {counts}", hint=_CURE)
    for port, (fact, shape) in enumerate(zip(facts, shapes)):
        if not compatible(fact.dims, shape):
            conflict = f"it records {format_shape(shape)}, but the shape is {format_shape(fact.dims)}"
            message = f"it has an {HINTS} attribute inconsistent with the GraphDef for output #{port}: {conflict}"
            raise GraphError("stale-shape", message, hint=_CURE)
    return list(map(refined, facts, shapes))
