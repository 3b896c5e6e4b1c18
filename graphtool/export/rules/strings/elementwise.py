"""String ops that map each element by itself.

Changing case is refused: StringNormalizer goes by the locale, where TensorFlow changes ASCII or follows Unicode.
"""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.families.strings.regex_ops import static_full_match
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import to_bytes, to_text
from graphtool.tensors.dtypes import DType


def as_text(value: bytes, what: str) -> str:
    """Return bytes as an ONNX attribute holds them."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise Refusal(f"ONNX's strings are UTF-8 text, and its {what} is not") from None


@onnx_rule("StringToNumber")
def to_number(b: Translator, texts: Tensor, *, out_type: DType) -> Tensor:
    b.skips_check()  # Cast reads as far as it can, and lets integers wrap.
    return texts.cast(out_type)


@onnx_rule("AsString")
def as_string(
    b: Translator, x: Tensor, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Tensor:
    if x.dtype is dtypes.bool_:
        return b.op("Gather", b.constant([b"false", b"true"], dtypes.string), x.cast(dtypes.int32))
    is_plain = precision < 0 and width <= 0 and fill not in (" ", "+") and not (scientific or shortest)
    if not is_plain or not (x.dtype.is_integer or x.dtype is dtypes.string):
        raise Refusal("ONNX cannot be told how to print, so only integers without padding come out the same")
    return x.cast(dtypes.string)


@onnx_rule("StaticRegexFullMatch")
def static_match(b: Translator, texts: Tensor, *, pattern: str) -> Tensor:
    """Both use RE2."""
    static_full_match(np.empty(0, object), pattern=pattern)  # It rejects a bad pattern.
    return b.op("RegexFullMatch", texts, pattern=as_text(to_bytes(pattern), "pattern"))


@onnx_rule("RegexFullMatch")
def match(b: Translator, texts: Tensor, pattern: Tensor) -> Tensor:
    return static_match(b, texts, pattern=to_text(pattern.known_value("pattern").item()))
