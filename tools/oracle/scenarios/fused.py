"""The internal ops that TensorFlow's optimizer leaves in a graph."""

from itertools import product

import numpy as np

from tools.oracle.case import sample
from tools.oracle.scenario import Steps
from tools.oracle.scenarios._building import internal

ACTIVATIONS = ([], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"])


def products() -> Steps:
    rng = np.random.default_rng(0)
    for activation, flip in product(ACTIVATIONS, (False, True)):
        operands = {"a": sample(rng, (3, 3)), "b": sample(rng, (3, 2)), "args": [sample(rng, 2)]}
        yield internal(
            "_FusedMatMul", **operands, fused_ops=["BiasAdd", *activation], transpose_a=flip, leakyrelu_alpha=0.3
        )


def convolutions() -> Steps:
    rng = np.random.default_rng(0)
    for activation, (first, count), padding in product(
        ACTIVATIONS, (("BiasAdd", 1), ("FusedBatchNorm", 4)), ("SAME", "VALID")
    ):
        yield internal(
            "_FusedConv2D",
            input=sample(rng, (1, 4, 5, 2)),
            filter=sample(rng, (2, 3, 2, 3)),
            args=[sample(rng, 3, low=0.25) for _ in range(count)],
            host_args=[],
            num_args=count,
            strides=[1, 2, 1, 1],
            padding=padding,
            fused_ops=[first, *activation],
            epsilon=0.01,
        )


SCENARIOS = {"products": products, "convolutions": convolutions}
