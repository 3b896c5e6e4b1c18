"""Running one case at once, for cases that take its results: gradients, and decoders."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tools.oracle.case import Case


def results(case: Case) -> list[np.ndarray]:
    inputs = {
        arg.name: tf.constant(value)
        for arg, value in zip(op_def_registry.get(case.op).input_arg, case.inputs, strict=True)
    }
    return [tensor.numpy() for tensor in tf.nest.flatten(getattr(tf.raw_ops, case.op)(**inputs, **case.attrs))]
