"""Ops that hand their input on."""

from typing import TypeVar

from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule

T = TypeVar("T")

IDENTITIES = (
    "DebugGradientIdentity",
    "DebugGradientRefIdentity",
    "DeepCopy",
    "GuaranteeConst",
    "Identity",
    "PreventGradient",
    "RefIdentity",
    "Snapshot",
    "StopGradient",
)


@kernel(*IDENTITIES, "IdentityN")
@shape_rule(*IDENTITIES, "IdentityN")
def identity(value: T) -> T:
    return value


@kernel("NoOp", "ControlTrigger")
@shape_rule("NoOp", "ControlTrigger")
def no_op() -> None:
    return None


@shape_rule("Enter", "RefEnter")
def enter_shape(data: Fact, *, is_constant: bool) -> Fact:
    """A loop variable's shape may change from one iteration to the next; inference finds what stays."""
    return data if is_constant else Fact(data.dims, handle=data.handle)
