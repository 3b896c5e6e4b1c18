"""Ops that hand their input on."""

from typing import TypeVar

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
