"""Convolutions, pooling, patches and dilation, with their gradients."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tools.oracle.case import Case, sample
from tools.oracle.cases._forward import results

FLOATS = ("float32", "float64", "float16", "bfloat16")


def spatial(rng: np.random.Generator, rank: int, most: int) -> list[int]:
    return [1, *rng.integers(1, most, rank, endpoint=True).tolist(), 1]


def convolutions(rng: np.random.Generator) -> Iterator[Case]:
    for number, padding in product(range(10), ("SAME", "VALID", "EXPLICIT")):
        dtype = FLOATS[number % 4] if number < 4 else "float32"
        attrs: dict[str, Any] = {"strides": spatial(rng, 2, 3), "padding": padding}
        if padding == "EXPLICIT":
            attrs["explicit_paddings"] = [0, 0, *rng.integers(0, 3, 4).tolist(), 0, 0]
        x = sample(rng, (1 + number % 2, 5, 6, 2), dtype, -1, 1)
        filters = sample(rng, (*spatial(rng, 2, 3)[1:3], 2, 1 + number % 3), dtype, -1, 1)
        equal = {**attrs, "strides": [1, *[attrs["strides"][1]] * 2, 1]}
        for op, settings in (("Conv2D", attrs), ("DepthwiseConv2dNative", equal)):
            yield (forward := Case(op, x, filters, **settings))
            if number < 6:
                gradient = sample(rng, results(forward)[0].shape, dtype, -1, 1)
                yield Case(f"{op}BackpropInput", x.shape, filters, gradient, **settings)
                yield Case(f"{op}BackpropFilter", x, filters.shape, gradient, **settings)
        yield Case("Conv2D", x, filters, **attrs, dilations=spatial(rng, 2, 2))


def unusual_convolutions(rng: np.random.Generator) -> Iterator[Case]:
    x, same = sample(rng, (2, 4, 5, 4)), {"strides": [1, 1, 1, 1], "padding": "SAME"}
    for shape in ((1, 1, 4, 3), (2, 2, 2, 6), (3, 2, 1, 8), (1, 1, 2, 2), (2, 2, 3, 2), (2, 2, 2, 3), (2, 4, 2)):
        yield Case("Conv2D", x, sample(rng, shape), **same)
    filters = sample(rng, (2, 2, 4, 2))
    yield Case("Conv2D", x[:0], filters, **same)
    yield Case("Conv2D", x, filters[..., :0], **same)
    yield Case("Conv2D", x.astype("int32"), filters.astype("int32"), **same)
    yield Case("Conv2D", x, filters, strides=[1, 9, 9, 1], padding="SAME")
    for height, stride in product((5, 6, 8), (1, 2)):
        yield Case("Conv2D", x, sample(rng, (height, 1, 4, 1)), strides=[1, stride, 1, 1], padding="VALID")
    yield Case("DepthwiseConv2dNative", x, filters[:, :, :2], **same)
    yield Case("DepthwiseConv2dNative", x[:0], filters, **same)
    gradient = sample(rng, (2, 4, 5, 2))
    for sizes in ([4, 5], [2, 4, 6, 4], [3, 4, 5, 4], [2, 4, 5], [2, -4, 5, 4]):
        yield Case("Conv2DBackpropInput", sizes, filters, gradient, **same)
    yield Case("Conv2DBackpropInput", [0, 4, 5, 4], filters, gradient[:0], **same)
    yield Case("Conv2DBackpropFilter", x[:0], filters.shape, gradient[:0], **same)
    yield Case("Conv2D", sample(rng, (2, 3, 4, 12)), sample(rng, (3, 2, 12, 2)), **same)
    yield Case("Conv", x, filters, **same)
    yield Case("Conv", x.reshape(2, 2, 2, 5, 4), filters, **same, batch_dims=2)


def volumes(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, padding in product(("float32", "float32", "float64", "float16"), ("SAME", "VALID")):
        x, filters = sample(rng, (1, 3, 4, 3, 2), dtype, -1, 1), sample(rng, (2, 3, 1, 2, 2), dtype, -1, 1)
        attrs = {"strides": spatial(rng, 3, 2), "padding": padding}
        yield (forward := Case("Conv3D", x, filters, **attrs))
        yield Case("Conv", x, filters, **attrs)
        gradient = sample(rng, results(forward)[0].shape, dtype, -1, 1)
        yield Case("Conv3DBackpropInputV2", x.shape, filters, gradient, **attrs)
        yield Case("Conv3DBackpropFilterV2", x, filters.shape, gradient, **attrs)
        yield Case("Conv3DBackpropInput", x, filters, gradient, **attrs)
        yield Case("Conv3DBackpropFilter", x, filters, gradient, **attrs)
        yield Case("ExtractVolumePatches", x, ksizes=spatial(rng, 3, 2), **attrs)
        if dtype == "float32":
            attrs["ksize"] = spatial(rng, 3, 3)
            x = np.round(x * 2)
            yield Case("AvgPool3D", x, **attrs)
            yield (forward := Case("MaxPool3D", x, **attrs))
            gradient = sample(rng, results(forward)[0].shape)
            yield Case("AvgPool3DGrad", x.shape, gradient, **attrs)
            yield Case("MaxPool3DGrad", x, results(forward)[0], gradient, **attrs)
            yield Case("MaxPool3DGradGrad", x, results(forward)[0], sample(rng, x.shape), **attrs)


def pools(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, padding in product((*FLOATS, "float32", "int32", "uint8"), ("SAME", "VALID")):
        x = sample(rng, (2, 4, 5, 2), "int8").astype(sample(rng, (), dtype).dtype)  # Few values make many ties.
        ksize, strides = spatial(rng, 2, 4), spatial(rng, 2, 3)
        attrs = {"ksize": ksize, "strides": strides, "padding": padding}
        yield (forward := Case("MaxPool", x, **attrs))
        yield Case("MaxPoolV2", x, ksize, strides, padding=padding)
        pooled = results(forward)[0]
        gradient, second = sample(rng, pooled.shape, dtype), sample(rng, x.shape, dtype)
        yield Case("MaxPoolGrad", x, pooled, gradient, **attrs)
        yield Case("MaxPoolGradV2", x, pooled, gradient, ksize, strides, padding=padding)
        yield Case("MaxPoolGradGrad", x, pooled, second, **attrs)
        yield Case("MaxPoolGradGradV2", x, pooled, second, ksize, strides, padding=padding)
        with_index = {**attrs, "include_batch_in_index": padding == "SAME"}
        yield (forward := Case("MaxPoolWithArgmax", x, **with_index))
        yield Case("MaxPoolGradWithArgmax", x, gradient, results(forward)[1], **with_index)
        if dtype in FLOATS:
            yield Case("AvgPool", x, **attrs)
            yield Case("AvgPoolGrad", x.shape, gradient, **attrs)


def unusual_pools(rng: np.random.Generator) -> Iterator[Case]:
    x, ones = sample(rng, (2, 3, 4, 4), "float64"), [1, 1, 1, 1]
    for op, padding in product(("MaxPool", "AvgPool"), ("SAME", "VALID")):
        for ksize in ([1, 3, 4, 1], [1, 4, 2, 1], [1, 9, 9, 1]):
            yield Case(op, x, ksize=ksize, strides=ones, padding=padding)
        yield Case(op, x[:0], ksize=[1, 2, 2, 1], strides=ones, padding=padding)
        yield Case(op, x[0], ksize=[1, 2, 2, 1], strides=ones, padding=padding)
    yield Case("MaxPool", x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID")
    odd = np.array([np.nan, 1, 2, np.nan, -np.inf, -np.inf], "float32").reshape(1, 1, 6, 1)
    yield Case("MaxPool", odd, ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding="SAME")
    yield Case("ExtractImagePatches", x, ksizes=[1, 4, 2, 1], strides=ones, rates=ones, padding="VALID")
    yield Case("Dilation2D", x, np.ones((4, 2, 4)), strides=ones, rates=ones, padding="VALID")
    for pads in ([1, 0, 2, 1], [0, 1, 0, 0], [2, 0, 0, 0]):
        explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *pads, 0, 0]}
        yield Case("MaxPool", x, ksize=[1, 2, 3, 1], strides=[1, 1, 2, 1], **explicit)


def fractional_pools(rng: np.random.Generator) -> Iterator[Case]:
    for kind, even, overlapping in product(("Max", "Avg"), (False, True), (False, True)):
        x = sample(rng, (2, 9, 7, 2), "int32" if even and overlapping else "float32")
        attrs = {
            "pooling_ratio": [1, 1.44, 2.1, 1],
            "pseudo_random": even,
            "deterministic": True,
            "seed": 5,
            "seed2": 7,
        }
        yield (forward := Case(f"Fractional{kind}Pool", x, **attrs, overlapping=overlapping))
        pooled, *edges = results(forward)
        inputs = (x, pooled) if kind == "Max" else (np.array(x.shape),)
        gradient = sample(rng, pooled.shape, x.dtype)
        yield Case(f"Fractional{kind}PoolGrad", *inputs, gradient, *edges, overlapping=overlapping)


def patches(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, padding in product(("float32", "float64", "float16", "int32", "uint8"), ("SAME", "VALID")):
        x, filters = sample(rng, (2, 5, 5, 2), dtype), sample(rng, (2, 3, 2), dtype)
        attrs = {"strides": spatial(rng, 2, 3), "rates": spatial(rng, 2, 2), "padding": padding}
        yield Case("ExtractImagePatches", x, ksizes=spatial(rng, 2, 3), **attrs)
        yield (forward := Case("Dilation2D", x, filters, **attrs))
        gradient = sample(rng, results(forward)[0].shape, dtype)
        yield Case("Dilation2DBackpropInput", x, filters, gradient, **attrs)
        yield Case("Dilation2DBackpropFilter", x, filters, gradient, **attrs)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (convolutions, unusual_convolutions, volumes, pools, unusual_pools, fractional_pools, patches):
        yield from group(rng)
