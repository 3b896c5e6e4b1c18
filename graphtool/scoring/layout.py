"""How rows are put together for a step: which inputs have a batch axis, and how long it is."""

from collections.abc import Mapping
from typing import NamedTuple

from graphtool.diagnostics import UsageError
from graphtool.scoring.cells import fitted
from graphtool.scoring.reading.rows import Field

USUAL_BATCH = 256
_USUAL_BATCH_BYTES = 2**22


class Layout(NamedTuple):
    """`lone_inputs` and `lone_outputs` have no batch axis: all of such a tensor is one row's value.

    `mixing` are the outputs whose value for a row depends on the other rows of its batch. `ranks` are those that
    the outputs have for several rows.
    """

    size: int = 1
    is_fixed: bool = False
    lone_inputs: frozenset[str] = frozenset()
    lone_outputs: frozenset[str] = frozenset()
    mixing: tuple[str, ...] = ()
    ranks: Mapping[str, int] = {}

    def row_field(self, field: Field) -> Field:
        """Return an input with the shape that one row gives it."""
        is_whole = field.declared is None or field.key in self.lone_inputs
        return field._replace(shape=field.declared if is_whole else (field.declared or ())[1:])


def plan_layout(
    fields: list[Field], first_row: Mapping[str, tuple[int, ...]], row_bytes: int, batch: int | None, *, is_image: bool
) -> Layout:
    """Decide from the inputs, and from the shapes of the values that the first row has for them."""
    lone = frozenset(each.key for each in fields if batch == 0 or _is_lone(each, first_row.get(each.key), is_image))
    fed = [field for field in fields if field.key in first_row]
    sizes = {each.declared[0]: each.key for each in fed if each.key not in lone and each.declared and each.declared[0]}
    if len(sizes) > 1:
        found = " and ".join(f"{key!r} takes {size}" for size, key in sizes.items())
        raise UsageError("bad-feed", f"the inputs differ in their batch size: {found}")
    for size, key in sizes.items():
        if batch not in (None, size):
            hint = "leave out `batch=`, or open the size with `edited(shapes=...)`"
            raise UsageError("bad-feed", f"input {key!r} takes batches of exactly {size}, not {batch}", hint=hint)
        return Layout(size, True, lone)
    if any(field.key in lone for field in fed):
        return Layout(1, False, lone)
    return Layout(batch or max(2, min(USUAL_BATCH, _USUAL_BATCH_BYTES // max(row_bytes, 1))), False, lone)


def _is_lone(field: Field, found: tuple[int, ...] | None, is_image: bool) -> bool:
    """Whether an input has no batch axis.

    An open first axis is taken for the batch even if a row could fill it, since that row may just be wrong.
    """
    shape = field.declared
    if not shape or found is None:
        return shape == ()
    return fitted(found, shape[1:]) is None and (is_image or shape[0] is not None) and fitted(found, shape) is not None
