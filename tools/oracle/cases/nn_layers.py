"""Activations, biases, normalizations, softmaxes and losses, with their gradients."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

FLOATS = ("float32", "float64", "float16", "bfloat16")
EXTREMES = np.array([np.nan, np.inf, -np.inf, 0, 6, 100, -100, 1e-8], "float32")


def activations(rng: np.random.Generator) -> Iterator[Case]:
    for op in ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"):
        for dtype in (*FLOATS, "int32", "uint8") if op.startswith("Relu") else FLOATS:
            yield Case(op, x := sample(rng, (2, 5), dtype, -8, 8))
            yield Case(f"{op}Grad", sample(rng, x.shape, dtype), x)
        yield from (Case(op, x) for x in (EXTREMES, -1.5, sample(rng, (0, 2))))
        yield Case(f"{op}Grad", sample(rng, 7), EXTREMES[1:])
        yield Case(f"{op}Grad", sample(rng, 2), sample(rng, 3))
    for alpha in (-0.5, 0.0, 2.0):
        yield Case("LeakyRelu", sample(rng, 6, "float64"), alpha=alpha)
        yield Case("LeakyReluGrad", sample(rng, 6, "float64"), sample(rng, 6, "float64"), alpha=alpha)


def biases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in (*FLOATS, "int8", "int64", "complex64"):
        yield Case("BiasAddV1", x := sample(rng, (2, 2, 3), dtype), sample(rng, 3, dtype))
        yield Case("BiasAddGrad", x)
    for shape, layout in product(((3,), (2, 3), (0, 3), (2, 3, 3), (1, 3, 2, 3), (1, 3, 1, 2, 3)), ("NHWC", "NCHW")):
        yield Case("BiasAdd", x := sample(rng, shape), sample(rng, 3), data_format=layout)
        yield Case("BiasAddGrad", x, data_format=layout)
    yield from (Case("BiasAdd", sample(rng, (2, 3)), sample(rng, shape)) for shape in (1, (1, 3)))


def batch_norms(rng: np.random.Generator) -> Iterator[Case]:
    variants = [("", "float32", "NHWC"), ("V2", "float16", "NHWC"), ("V2", "float32", "NCHW")]
    variants += [("V3", "float32", layout) for layout in ("NHWC", "NCHW", "NDHWC", "NCDHW")]
    for (version, dtype, layout), training in product([*variants, ("V3", "bfloat16", "NHWC")], (False, True)):
        x = sample(rng, (2, 3, *[2] * (len(layout) - 3), 3), dtype)
        scale, offset, mean, variance = *sample(rng, (3, 3)), sample(rng, 3, low=1)
        attrs = {"data_format": layout, "is_training": training, "epsilon": 0.01}
        for factor in (1.0, 0.25):
            case = Case(
                f"FusedBatchNorm{version}", x, scale, offset, mean, variance, exponential_avg_factor=factor, **attrs
            )
            # TensorFlow leaves the reserve outputs unwritten outside training, and V3's last one always.
            yield case if training and version != "V3" else case.shapes_only()
        if layout.startswith("NC") and not training:  # The CPU has no such gradient.
            continue
        reserved = [0.0] * (version == "V3")
        yield Case(
            f"FusedBatchNormGrad{version}", sample(rng, x.shape, dtype), x, scale, mean, variance, *reserved, **attrs
        )
    x, vector = sample(rng, (2, 1, 2, 3)), sample(rng, 3, low=1)
    yield Case("FusedBatchNorm", x, vector, vector, vector[:0], vector[:0])
    yield Case("FusedBatchNorm", x[:1, :, :1], vector, vector, vector[:0], vector[:0])
    yield Case("FusedBatchNorm", x, vector[:1], vector, vector, vector)
    yield Case("FusedBatchNorm", x, vector, vector, vector[:0], vector[:0], is_training=False)
    for scaled in (False, True):
        attrs = {"variance_epsilon": 0.01, "scale_after_normalization": scaled}
        yield Case("BatchNormWithGlobalNormalization", x, sample(rng, 3), vector, *sample(rng, (2, 3)), **attrs)
        yield Case("BatchNormWithGlobalNormalizationGrad", x, sample(rng, 3), vector, sample(rng, 3), x[::-1], **attrs)


def local_responses(rng: np.random.Generator) -> Iterator[Case]:
    for radius, beta in ((0, 1.0), (1, 0.5), (2, 0.75), (9, 0.3)):
        x, gradient, y = sample(rng, (3, 1, 2, 2, 6))
        attrs = {"depth_radius": radius, "bias": 2.0, "alpha": 0.3, "beta": beta}
        yield Case("LRN", x, **attrs)
        yield Case("LRN", x.astype("float16"), **attrs)
        yield Case("LRNGrad", gradient, x, y, **attrs)
    yield Case("LRN", sample(rng, (2, 2)))


def losses(rng: np.random.Generator) -> Iterator[Case]:
    for op in ("Softmax", "LogSoftmax", "L2Loss"):
        yield from (Case(op, sample(rng, (2, 4), dtype)) for dtype in FLOATS)
        yield from (Case(op, sample(rng, shape)) for shape in ((), 3, (0, 2), (2, 0), (2, 1, 3), (130, 2)))
        yield Case(op, np.array([[1000, 0, -np.inf], [-1000, -1000, -1001]], "float32"))
    for dtype in FLOATS:
        yield Case("SoftmaxCrossEntropyWithLogits", x := sample(rng, (3, 4), dtype), sample(rng, (3, 4), dtype, 0, 1))
        yield Case("SparseSoftmaxCrossEntropyWithLogits", x, [3, 0, 1])
    for logits, labels in (((2, 3), (1, 3)), ((1, 3), (2, 3)), ((2, 3), 3), ((2, 3), (2, 2)), (3, 3), ((0, 3), (0, 3))):
        yield Case("SoftmaxCrossEntropyWithLogits", sample(rng, logits), sample(rng, labels, low=0, high=1))
    for labels in ([0, 3], [-1, 0], [0], [[0, 1]]):
        yield Case("SparseSoftmaxCrossEntropyWithLogits", sample(rng, (2, 3)), np.array(labels))
    yield Case("SparseSoftmaxCrossEntropyWithLogits", sample(rng, (0, 3)), np.zeros(0, "int64"))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (activations, biases, batch_norms, local_responses, losses):
        yield from group(rng)
