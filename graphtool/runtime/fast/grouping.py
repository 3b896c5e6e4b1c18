"""Gathering runs of pure steps into regions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphtool.ops.traits import VARIABLES
from graphtool.runtime.fast.eligible import PRODUCTS, can_join, is_static, op_of
from graphtool.runtime.fast.region import Region
from graphtool.runtime.fast.shortcuts import shortcut
from graphtool.runtime.planning.steps import Step, Value, free_values, read_ref
from graphtool.runtime.warming import Blocks

_VARIABLE_READS = VARIABLES | {"ReadVariableOp"}


def with_regions(steps: Sequence[Step], results: Sequence[Value], blocks: Blocks) -> list[Step]:
    """Return steps with the same results and effects, in which each region is one step."""
    needed = set(results)
    regrouped: list[Step] = []
    for group in reversed(list(_groups(steps))):
        step = group[0]
        if len(group) > 1 or (op_of(step) in PRODUCTS and can_join(step, ())):
            step = _region_step(group, needed, blocks)
        else:
            step = shortcut(step) or step
        regrouped.append(step)
        needed.update(step.reads())
    return regrouped[::-1]


def _groups(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Yield the steps in groups, in an order in which they can run. What joins no region comes alone."""
    group: list[Step] = []
    defined: set[Value] = set()
    static: set[Value] = set()
    for step in steps:
        if group and not (step.guard is group[0].guard and can_join(step, static)):
            if has_no_effect(step) and not can_join(step, ()) and defined.isdisjoint(step.reads()):
                yield [step]  # It goes ahead, so that reading each layer's variables does not cut up a network.
                continue
            yield group
            group, defined, static = [], set(), set()
        if not can_join(step, static) or (not group and shortcut(step)):
            yield [step]
            continue
        group.append(step)
        defined.update(step.outputs)
        if is_static(step, static):
            static.update(step.outputs)
    if group:
        yield group


def has_no_effect(step: Step) -> bool:
    if step.operation is None:
        return step.call is read_ref
    return step.operation.is_built_in and (step.operation.is_pure or step.operation.op in _VARIABLE_READS)


def _region_step(group: Sequence[Step], needed: set[Value], blocks: Blocks) -> Step:
    steps = [replace(step, guard=None) for step in group]
    outputs = tuple(value for step in steps for value in step.outputs if value in needed)
    inputs = tuple(free_values(steps, (), ()))
    return Step(Region(inputs, steps, outputs, blocks).run, inputs, outputs, group[0].guard, group[0].location)
