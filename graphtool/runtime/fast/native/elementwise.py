"""One pass over arrays of one shape, with all that is computed on the way kept in registers."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import prod

import numpy as np

from graphtool.runtime.fast.native.emitter import Emitter, Job, Kernel
from graphtool.runtime.fast.native.functions import FUNCTIONS
from graphtool.runtime.fast.native.machine import LANES
from graphtool.runtime.fast.native.tiling import ceil_div
from graphtool.runtime.fast.numpy_actions import Action, copying
from graphtool.tensors.arrays import Array

# Ops and their operands. Values are numbered: first the inputs, then each op's result.
Formula = tuple[tuple[str, tuple[int, ...]], ...]

_RESULTS_PER_TASK = 2**13


def elementwise_job(inputs: Sequence[Array], formula: Formula, outputs: Mapping[int, Array]) -> Job | None:
    """Write the values with these numbers. Return None if the arrays cannot all be walked as rows and columns."""
    targets = list(outputs.values())
    matrices = next(_as_matrices([*(np.broadcast_to(array, targets[0].shape) for array in inputs), *targets]), None)
    if matrices is None:
        return None
    rows, columns = matrices[0].shape
    task_rows, groups = ceil_div(_RESULTS_PER_TASK, columns), ceil_div(columns, _RESULTS_PER_TASK)
    arguments: dict[str, int | Array] = {"rows": rows, "columns": columns, "groups": groups}
    arguments |= {"task_rows": task_rows, "task_columns": _RESULTS_PER_TASK}
    for at, matrix in enumerate(matrices):
        arguments |= {f"array_{at}": matrix, f"stride_{at}": matrix.strides[0] // matrix.itemsize}
    is_spread = tuple(matrix.strides[1] == 0 for matrix in matrices[: len(inputs)])
    return Job(_kernel(is_spread, formula, tuple(outputs)), arguments, ceil_div(rows, task_rows) * groups)


def copy_job(source: Array, target: Array) -> Job | Action:
    """Return a copy of floats that, if it can, does not interrupt a run of compiled jobs."""
    return elementwise_job([source], (), {0: target}) or copying(source, target)


def _as_matrices(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    """Yield the ways to view all the arrays as matrices with contiguous or constant rows, the longest rows first."""
    shape = arrays[0].shape
    for split in range(max(1, len(shape))):
        try:
            matrices = [array.reshape((prod(shape[:split]), -1), copy=False) for array in arrays]
        except ValueError:
            continue
        if all(matrix.shape[1] == 1 or matrix.strides[1] in (0, matrix.itemsize) for matrix in matrices):
            yield matrices


@cache
def _kernel(is_spread: tuple[bool, ...], formula: Formula, outputs: tuple[int, ...]) -> Kernel:
    emitter = Emitter()
    block, group = divmod(emitter.task, emitter.integer("groups"))
    with emitter.loop(*emitter.share(block, "task_rows", "rows")) as row:
        count = len(is_spread) + len(outputs)
        starts = [emitter.memory(f"array_{at}") + row * emitter.integer(f"stride_{at}") for at in range(count)]
        with emitter.loop(*emitter.share(group, "task_columns", "columns"), LANES) as column:
            mask = (emitter.integer("columns") - column).first_lanes()
            values = [
                start.spread() if spreads else (start + column).load(mask) for start, spreads in zip(starts, is_spread)
            ]
            for op, operands in formula:
                values.append(FUNCTIONS[op](*(values[at] for at in operands)))
            for start, at in zip(starts[len(is_spread) :], outputs):
                (start + column).store(values[at], mask)
    return emitter.finish()
