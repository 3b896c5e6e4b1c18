"""Quantization, fake quantization, and the ops of eight-bit graphs."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tools.oracle.case import Case, Quantized, sample

RANGES = ((-1.0, 3.1), (0.0, 6.0), (0.5, 2.0), (-3.0, -0.25), (0.0, 0.0), (2.0, 1.0))
CHANNEL_RANGES = ([-1.0, 0.0, 0.5], [3.1, 0.0, 2.0])
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
TYPES = ("quint8", "qint8", "quint16", "qint16")


def levels(rng: np.random.Generator, shape: Any, dtype: str = "quint8") -> Quantized:
    limits = np.iinfo(dtype[1:])
    return Quantized(sample(rng, shape, dtype[1:], limits.min, limits.max), dtype)


def fakes(rng: np.random.Generator) -> Iterator[Case]:
    x, dy = sample(rng, (4, 3)), sample(rng, (4, 3))
    for (low, high), (bits, narrow) in product(RANGES[:5], ((8, False), (3, True), (1, False))):
        attrs = {"num_bits": bits, "narrow_range": narrow}
        yield Case("FakeQuantWithMinMaxArgs", x, min=low, max=high, **attrs)
        yield Case("FakeQuantWithMinMaxArgsGradient", dy, x, min=low, max=high, **attrs)
        yield Case("FakeQuantWithMinMaxVars", x, low, high, **attrs)
        yield Case("FakeQuantWithMinMaxVarsGradient", dy, x, low, high, **attrs)
    yield Case("FakeQuantWithMinMaxVars", 0.3, -1.0, 1.0)
    for shape in ((3,), (2, 2, 3), (3, 2)):
        yield Case("FakeQuantWithMinMaxVarsPerChannel", sample(rng, shape), *CHANNEL_RANGES)
        yield Case("FakeQuantWithMinMaxVarsPerChannelGradient", sample(rng, shape), sample(rng, shape), *CHANNEL_RANGES)


def round_trips(rng: np.random.Generator) -> Iterator[Case]:
    x = sample(rng, (4, 3))
    for (low, high), signed, given in product(RANGES, (True, False), (True, False)):
        attrs = {"signed_input": signed, "range_given": given}
        yield Case("QuantizeAndDequantize", x, input_min=low, input_max=high, **attrs)
        yield Case("QuantizeAndDequantizeV2", x, low, high, num_bits=3, round_mode="HALF_UP", **attrs)
        yield Case("QuantizeAndDequantizeV3", x, low, high, 4, narrow_range=True, **attrs)
    yield from (Case("QuantizeAndDequantizeV4", x, *CHANNEL_RANGES, axis=axis) for axis in (1, 2))
    for dtype in ("float16", "bfloat16", "float64"):
        yield Case("QuantizeAndDequantizeV2", sample(rng, 8, dtype), *sample(rng, 2, dtype), num_bits=4)
    yield Case("QuantizeAndDequantizeV4Grad", sample(rng, (4, 3)), x, -1.0, 2.0)
    yield Case("QuantizeAndDequantizeV4Grad", sample(rng, (4, 3)), x, *CHANNEL_RANGES, axis=1)


def conversions(rng: np.random.Generator) -> Iterator[Case]:
    for mode, dtype in product(MODES, TYPES):
        for low, high in RANGES:
            yield Case("QuantizeV2", sample(rng, 8), low, high, T=dtype, mode=mode)
        for low, high in RANGES[:5]:
            yield Case("Dequantize", levels(rng, 4, dtype), low, high, mode=mode)
        attrs = {"mode": mode, "axis": 1, "narrow_range": True}
        yield Case("QuantizeV2", sample(rng, (2, 3, 2)), *CHANNEL_RANGES, T=dtype, **attrs)
        yield Case("Dequantize", levels(rng, (2, 3, 2), dtype), [-1.0, 0.0, 0.5], [3.1, 1.0, 2.0], **attrs)
    for mode in MODES:
        halves = np.arange(-3.5, 4, dtype=np.float32)
        yield Case("QuantizeV2", halves, -128.0, 127.0, T="qint8", mode=mode, round_mode="HALF_TO_EVEN")
        yield Case("QuantizeV2", sample(rng, 4), -5.0, 6.0, T="qint32", mode=mode)
        yield Case("Dequantize", levels(rng, 4, "qint32"), -5.0, 6.0, mode=mode)
        yield Case("Dequantize", levels(rng, 4), -5.0, 6.0, mode=mode, dtype="bfloat16")
    for low, high in RANGES:
        x = levels(rng, (4, 4), "qint32")
        yield Case("Requantize", x, -4.0, 4.0, low, high, out_type="quint8")
        yield Case("RequantizationRange", x, low, high + 2)
        yield Case("QuantizeDownAndShrinkRange", x, low, high + 2, out_type="quint8")


def uniform(rng: np.random.Generator) -> Iterator[Case]:
    for axis, scales, zero_points in ((-1, 0.03, -5), (1, [0.5, 0.01, 3.0], [0, 20, -7]), (0, [0.5], [0])):
        attrs = {"quantization_axis": axis, "quantization_min_val": -127, "quantization_max_val": 127}
        yield Case("UniformQuantize", sample(rng, (4, 3)), scales, zero_points, Tout="qint8", **attrs)
        yield Case("UniformDequantize", levels(rng, (4, 3), "qint8"), scales, zero_points, Tout="float32", **attrs)
        attrs = {f"{side}_{name}": value for side in ("input", "output") for name, value in attrs.items()}
        attrs["output_quantization_axis"] = -1
        yield Case(
            "UniformRequantize", levels(rng, (4, 3), "qint8"), scales, zero_points, 0.2, 3, Tout="qint8", **attrs
        )


def layers(rng: np.random.Generator) -> Iterator[Case]:
    for first, second in zip(RANGES[:4], ((-2.0, 1.5), *RANGES)):
        bounds, images = (*first, *second), levels(rng, (2, 4, 5, 2))
        for op, shapes in product(("QuantizedAdd", "QuantizedMul"), (((2, 3), (2, 3)), ((2, 3), (3,)), ((), (4,)))):
            yield Case(op, *[levels(rng, shape) for shape in shapes], *bounds)
        yield Case("QuantizedBiasAdd", images, levels(rng, 2), *bounds, out_type="qint32")
        for flip in (False, True):
            yield Case("QuantizedMatMul", levels(rng, (3, 3)), levels(rng, (3, 2)), *bounds, transpose_a=flip)
        for padding, stride in (("SAME", 1), ("SAME", 2), ("VALID", 2)):
            window = {"strides": [1, stride, stride, 1], "padding": padding}
            if padding == "VALID" or first[1] >= 0:  # Otherwise TensorFlow pads with a level that has overflowed.
                yield Case("QuantizedConv2D", images, levels(rng, (3, 2, 2, 2)), *bounds, **window)
            for op in ("QuantizedAvgPool", "QuantizedMaxPool"):
                yield Case(op, images, *first, ksize=[1, 3, 2, 1], **window)
        for op, dtype in product(("QuantizedRelu", "QuantizedRelu6"), ("quint8", "qint32")):
            yield Case(op, levels(rng, 8, dtype), first[0] * 3, first[1] * 3, out_type=dtype)
        for dtype in ("quint8", "qint32"):
            parts = [levels(rng, (2, size), dtype) for size in (1, 3)]
            yield Case("QuantizedConcat", 1, parts, list(bounds[::2]), list(bounds[1::2]))
        yield Case("QuantizedReshape", images, [4, -1], *first)


def image_layers(rng: np.random.Generator) -> Iterator[Case]:
    images = levels(rng, (1, 3, 4, 2))
    yield Case("QuantizedInstanceNorm", images, -1.0, 2.0)
    yield Case("QuantizedInstanceNorm", images, 0.0, 6.0, output_range_given=True, given_y_min=-1, given_y_max=2)
    statistics = [part for _ in range(4) for part in (levels(rng, 2), 0.5, 2.0)]
    for scaled in (False, True):
        attrs = {"out_type": "qint32", "variance_epsilon": 0.001, "scale_after_normalization": scaled}
        yield Case("QuantizedBatchNormWithGlobalNormalization", images, -1.0, 2.0, *statistics, **attrs)
    for size, option in product(([5, 7], [2, 1]), ({}, {"align_corners": True}, {"half_pixel_centers": True})):
        for x in (images, sample(rng, (1, 2, 3, 1))):
            yield Case("QuantizedResizeBilinear", x, size, -1.0, 2.0, **option)


def half_steps(rng: np.random.Generator) -> Iterator[Case]:
    """Values between two levels, where the last bit of the arithmetic decides; and ranges that are reversed."""
    for (low, high), bits in product(((-6.0, 6.0), (-1.0, 3.1), (0.0, 0.7), (2.0, -2.0), (2.0, 1.0)), (8, 4)):
        steps = np.arange(-(2**bits), 2**bits, dtype=np.float32) + 0.5
        x, attrs = steps * np.float32((high - low) / (2**bits - 1)), {"num_bits": bits}
        yield Case("FakeQuantWithMinMaxArgs", x, min=low, max=high, **attrs)
        yield Case("FakeQuantWithMinMaxVars", x, low, high, **attrs)
        yield Case("FakeQuantWithMinMaxVarsPerChannel", x[:, None], [low], [high], **attrs)
        yield Case("FakeQuantWithMinMaxVarsGradient", sample(rng, x.shape), x, low, high, **attrs)


def narrow_ranges(rng: np.random.Generator) -> Iterator[Case]:
    for mode, dtype, bounds in product(MODES, TYPES, ((0.0, 1e-7), (-1e-9, 1e-9), (1.0, 1.0000001), (2.0, -2.0))):
        yield Case("Dequantize", levels(rng, 20, dtype), *bounds, mode=mode).within(1e-12)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (fakes, round_trips, conversions, uniform, layers, image_layers, half_steps, narrow_ranges):
        yield from group(rng)
