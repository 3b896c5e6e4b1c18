"""Choosing compiled kernels for what they can do, and NumPy for the rest."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from math import prod
from typing import Any

import numpy as np

from graphtool.runtime.fast.eligible import op_of
from graphtool.runtime.fast.layers import Layer
from graphtool.runtime.fast.native.chains import Chain, chain_jobs, with_chains
from graphtool.runtime.fast.native.depthwise import MAX_TAPS, depthwise_job
from graphtool.runtime.fast.native.elementwise import copy_job
from graphtool.runtime.fast.native.emitter import Job
from graphtool.runtime.fast.native.products import product_jobs
from graphtool.runtime.fast.native.team import Team
from graphtool.runtime.fast.native.windows import fits_a_table
from graphtool.runtime.fast.numpy_actions import Action, layer_actions, step_actions
from graphtool.runtime.fast.workspace import Workspace
from graphtool.runtime.planning.steps import Step, last_uses

_MIN_CHANNELS = 4  # With fewer, most lanes would idle.
_ROWS_TO_REPAY_PACKING = 16


def compiled_actions(items: Sequence[Step | Layer], space: Workspace) -> list[Action]:
    """Return the actions, with each run of compiled jobs as one."""
    chained = with_chains(items, space.trace)
    parts: list[Any] = []
    for item, finished in zip(chained, last_uses(chained, space.trace.outputs)):
        parts += _jobs(item, space)
        space.release(finished)
    runs = groupby(parts, lambda part: isinstance(part, Job))
    return [action for is_compiled, run in runs for action in ([Team(list(run)).run] if is_compiled else run)]


def _jobs(item: Step | Layer | Chain, space: Workspace) -> Iterator[Job | Action]:
    if isinstance(item, Chain):
        yield from chain_jobs(item, space)
    elif isinstance(item, Layer):
        yield from _layer_jobs(item, space) if _has_kernel(item, space) else layer_actions(item, space)
    elif op_of(item) == "ConcatV2" and all(space[v].dtype == np.float32 and space[v].size for v in item.inputs[:-1]):
        yield from _concatenation_jobs(item, space)
    else:
        yield from step_actions(item, space)


def _concatenation_jobs(step: Step, space: Workspace) -> Iterator[Job | Action]:
    *parts, axis = (space[value] for value in step.inputs)
    ends = list(accumulate(part.shape[axis.item()] for part in parts))
    return map(copy_job, parts, np.split(space.place(step.outputs[0]), ends, axis.item()))


def _has_kernel(layer: Layer, space: Workspace) -> bool:
    source, weights, output = (space.trace.shapes[value] for value in (layer.source, layer.weights, layer.output))
    if output[-1] < _MIN_CHANNELS or (layer.window is not None and not fits_a_table(layer.window)):
        return False
    if layer.is_depthwise:
        return weights[-1] == 1 and prod(weights[:2]) <= MAX_TAPS
    if layer.window is not None:
        is_regular, rows = weights[-2] == source[-1], prod(output[:-1])  # Or else its channels are in groups.
    else:
        is_regular, rows = weights[:-2] in ((), source[:-2]), prod(output[:-1]) // prod(weights[:-2])
    return is_regular and (layer.weights in space.trace.known or rows >= _ROWS_TO_REPAY_PACKING)


def _layer_jobs(layer: Layer, space: Workspace) -> Iterator[Job | Action]:
    source, weights = layer.operands(space[layer.source], space[layer.weights])
    arrays = {"source": source}
    if layer.residual is not None:
        arrays["residual"] = space[layer.residual]
    if layer.is_depthwise:
        arrays["weights"] = weights
    for name, array in arrays.items():
        if not array.flags.c_contiguous:
            arrays[name] = space.scratch(array.shape)
            yield copy_job(array, arrays[name])
    arrays["out"] = space.place(layer.output)
    if layer.is_depthwise:
        yield depthwise_job(layer, arrays)
    else:
        yield from product_jobs(layer, arrays, weights, space)
