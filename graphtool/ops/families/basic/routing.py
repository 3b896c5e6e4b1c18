"""Shapes through v1 control flow. These ops have no kernels: the executor's plan does their routing."""

from functools import reduce

from graphtool.ops.common_rules import scalar
from graphtool.ops.facts import Fact
from graphtool.ops.registry import shape_rule
from graphtool.ops.traits import ENTERS, EXITS, MERGES, NEXT_ITERATIONS
from graphtool.tensors.shapes import Shape, with_rank


@shape_rule("Switch", "RefSwitch")
def switch_shape(data: Fact, predicate: Fact) -> tuple[Fact, Fact]:
    with_rank(predicate.dims, 0, "the predicate's shape")
    # A branch that is never taken may do things to a constant that would be errors.
    return data.without_value(), data.without_value()


@shape_rule("_SwitchN")
def switch_n_shape(data: Fact, index: Fact, *, num_outs: int) -> list[Fact]:
    with_rank(index.dims, 0, "the index's shape")
    return [data.without_value()] * num_outs


@shape_rule(*MERGES)
def merge_shape(inputs: list[Fact]) -> tuple[Fact, Shape]:
    return reduce(Fact.either, inputs).without_value(), ()


@shape_rule(*ENTERS, *EXITS, *NEXT_ITERATIONS)
def frame_crossing_shape(data: Fact) -> Fact:
    return data


@shape_rule("LoopCond")
def loop_condition_shape(condition: Fact) -> Shape:
    return with_rank(condition.dims, 0, "the condition's shape")


@shape_rule("RefSelect")
def ref_select_shape(index: Fact, inputs: list[Fact]) -> Fact:
    with_rank(index.dims, 0, "the index's shape")
    return reduce(Fact.either, inputs).without_value()


shape_rule("DeviceIndex", "ToBool")(scalar)


@shape_rule("FakeParam")
def fake_parameter_shape(*, shape: Shape) -> Shape:
    return shape
