"""Random numbers without a seed. With one, the model promises TensorFlow's own stream, which ONNX lacks."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

_FRACTION_BITS = {dtypes.bfloat16: 7, dtypes.float16: 10, dtypes.float32: 23, dtypes.float64: 52}


@onnx_rule("RandomUniform", "RandomStandardNormal")
def random_floats(b: Translator, shape: Tensor, *, op: str, dtype: DType, seed: int, seed2: int) -> Tensor:
    if seed or seed2:
        raise Refusal("it has a seed, and ONNX would draw other numbers from it")
    wide = dtype if dtype is dtypes.float64 else dtypes.float32
    template = b.op("Expand", b.constant(0, wide), b.vector(shape))
    if op == "RandomStandardNormal":
        return b.op("RandomNormalLike", template, dtype=wide)
    # TensorFlow draws from a grid on which 1 + x is exact and below 2. Dropout takes the floor of keep_prob + x.
    count = 2.0 ** _FRACTION_BITS[dtype]
    steps = b.op("Floor", b.op("RandomUniformLike", template, dtype=wide, high=count))
    return b.op("Min", steps, count - 1) / count
