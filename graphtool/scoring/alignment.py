"""Finding out, on a few rows, whether each output has a row for each input row.

A shape alone does not tell: three class names look like the results of three rows.
"""

from contextlib import suppress

import numpy as np

from graphtool.compare.arrays import differences
from graphtool.diagnostics import GraphError
from graphtool.scoring.batches import Batch
from graphtool.scoring.layout import Layout
from graphtool.scoring.runner import Runner, not_by_row
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import format_shape

SAMPLE_ROWS = 4
_TOLERANCE = 1e-2  # Far above what a row's place in its batch does to rounding.


def checked_layout(runner: Runner, sample: Batch) -> Layout:
    """Return the runner's layout with what holds for the outputs. Raises GraphError for one that would be misaligned.

    The runner's state is spoilt afterwards. If the model fails here, that is left for the real steps to report.
    """
    layout, step = runner.layout, runner.step
    is_lone = not layout.lone_inputs.isdisjoint(sample.feeds)
    if layout.lone_inputs.issuperset(sample.feeds):
        return layout._replace(lone_outputs=frozenset(step.outputs))
    sizes = [layout.size] if layout.is_fixed or is_lone else [1, 2] if layout.size == 1 else [SAMPLE_ROWS, 3]
    tried = _tried(runner, sample, sizes) or _tried(runner, sample, [layout.size])
    if not tried:
        return layout
    size, results = next(iter(tried.items()))
    names = [name for name, array in results.items() if array.ndim or not step.changes_state]
    misfits = {name: n for name in names for n, each in tried.items() if each[name].shape[:1] != (n,)}
    if size == 1:
        return layout._replace(lone_outputs=frozenset(misfits))
    for name, count in misfits.items():
        raise not_by_row(name, f"it has the shape {format_shape(tried[count][name].shape)} for {count} rows")
    if step.changes_state:
        return layout
    mixing = _require_equivariant(runner, sample, size, results)
    return layout._replace(mixing=mixing, ranks={name: results[name].ndim for name in names})


def _tried(runner: Runner, sample: Batch, sizes: list[int]) -> dict[int, dict[str, Array]]:
    with suppress(GraphError):
        return {size: _run(runner, sample, list(range(size))) for size in sizes}
    return {}


def _run(runner: Runner, sample: Batch, order: list[int]) -> dict[str, Array]:
    return runner.outputs(sample.rows([row % len(sample.places) for row in order]), with_ops=False)


def _require_equivariant(runner: Runner, sample: Batch, size: int, results: dict[str, Array]) -> tuple[str, ...]:
    """Rotating the rows must rotate the results. Return the outputs in which a row depends on its neighbours."""
    order = list(range(size))
    rotation = [*order[1:], 0]
    try:
        rotated, alone = _run(runner, sample, rotation), _run(runner, sample, [0] * size)
    except GraphError:
        return ()
    moved = [name for name, array in results.items() if _differing(array[rotation], rotated[name]).mean() > 0.5]
    mixing = [name for name, array in results.items() if _is_mixed(array[:1], alone[name][:1])]
    if not (moved or mixing):
        return ()
    again = _run(runner, sample, order)
    steady = [name for name, array in results.items() if not _differing(array, again[name]).any()]  # Not random.
    for name in (name for name in moved if name in steady):
        raise not_by_row(name, "when the rows change places, its values do not follow them")
    return tuple(name for name in mixing if name in steady)


def _is_mixed(among_others: Array, alone: Array) -> bool:
    """Whether a row's result depends on the other rows.

    A result that is padded to the longest of its batch has another shape, and is not for that mixed.
    """
    return among_others.shape == alone.shape and bool(_differing(among_others, alone).any())


def _differing(first: Array, second: Array) -> Array:
    """Return, for each row, whether the two differ in it."""
    if first.shape != second.shape:
        return np.ones(len(first), bool)
    scale = 0.0
    if first.dtype.kind not in "Obiu":
        first, second = (
            each.astype(np.complex128 if each.dtype.kind == "c" else np.float64) for each in (first, second)
        )
        scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    positions, _ = differences(second.ravel(), first.ravel(), 0, _TOLERANCE * scale)
    return np.isin(np.arange(len(first)), positions // max(first[0, ...].size, 1))
