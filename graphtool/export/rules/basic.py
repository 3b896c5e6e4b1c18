"""Constants, and the ops that only hand their input on."""

from copy import copy
from math import prod

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.matching.constants import elements_of
from graphtool.ops.registry import onnx_rule
from graphtool.tensors.codec import StoredTensor, decode_tensor

_FOLDS_PER_ELEMENT = 8


@onnx_rule("Const", "HostConst")
def const(b: Translator, *, value: StoredTensor) -> Tensor:
    if (array := elements_of(value)) is not None:
        b.foldable += _FOLDS_PER_ELEMENT * array.size
        return b.constant(array, value.dtype)
    if value.shape is None or None in value.shape or value.dtype.kind in ("resource", "variant"):
        raise Refusal(f"its {value.dtype} value cannot be stored")
    # A few bytes stand for a large tensor: some elements, then the last of them repeated.
    count = max([1, *(len(listed) for field, listed in value.proto.ListFields() if field.name.endswith("_val"))])
    start = copy(value.proto)
    start.ClearField("tensor_shape")
    start.tensor_shape.dim.add(size=count)
    listed = decode_tensor(start)
    last = b.constant(listed[-1:].reshape(()), value.dtype)
    if count == 1:
        return b.op("Expand", last, value.shape)
    rest = b.op("Expand", last, [prod(filter(None, value.shape)) - count])
    return b.op("Reshape", b.op("Concat", b.constant(listed, value.dtype), rest, axis=0), value.shape)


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
