"""Ops that hand their input on."""

from typing import TypeVar

from graphtool.ops.registry import kernel, shape_rule
from graphtool.ops.traits import IDENTITIES

T = TypeVar("T")


@kernel(*IDENTITIES)
@shape_rule(*IDENTITIES)
def identity(value: T) -> T:
    return value


@kernel("NoOp", "ControlTrigger")
@shape_rule("NoOp", "ControlTrigger")
def no_op() -> None:
    return None
