"""Constants, and the ops that only hand their input on."""

from copy import copy

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.matching.constants import elements_of
from graphtool.ops.registry import onnx_rule
from graphtool.tensors.codec import StoredTensor, decode_tensor


@onnx_rule("Const", "HostConst")
def const(b: Translator, *, value: StoredTensor) -> Tensor:
    if (array := elements_of(value)) is not None:
        return b.constant(array, value.dtype)
    if value.shape is None or None in value.shape or value.dtype.kind in ("resource", "variant"):
        raise Refusal(f"its {value.dtype} value cannot be stored")
    # A few bytes stand for a large tensor: some elements, then the last of them repeated.
    if any(len(listed) > 1 for field, listed in value.proto.ListFields() if field.name.endswith("_val")):
        return b.constant(value.array, value.dtype)
    scalar = copy(value.proto)
    scalar.ClearField("tensor_shape")
    return b.op("Expand", b.constant(decode_tensor(scalar), value.dtype), value.shape)


@onnx_rule(
    "Identity",
    "RefIdentity",
    "StopGradient",
    "PreventGradient",
    "Snapshot",
    "DeepCopy",
    "GuaranteeConst",
    "DebugGradientIdentity",
    "PlaceholderWithDefault",
)
def identity(b: Translator, x: Tensor) -> Tensor:
    return x


@onnx_rule("IdentityN")
def identity_n(b: Translator, tensors: list[Tensor]) -> list[Tensor]:
    return tensors


@onnx_rule("CheckNumerics", "CheckNumericsV2", "EnsureShape")
def checked_identity(b: Translator, x: Tensor) -> Tensor:
    b.skips_check()
    return x


@onnx_rule("Print")
def print_(b: Translator, x: Tensor, data: list[Tensor]) -> Tensor:
    return x


@onnx_rule("NoOp", "Assert", "PrintV2")
def nothing(b: Translator, *inputs: object) -> None:
    """ONNX can neither print nor assert."""
    if b.node.op == "Assert":
        b.skips_check()
