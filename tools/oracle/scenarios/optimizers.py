"""Two steps of every optimizer op, with each of its flags both ways."""

import re
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tools.oracle.scenario import Fed, Steps

v1 = tf.compat.v1
SCALARS = {"lr_power": -0.4, "global_step": np.int64(3), "epsilon": 0.01, "l1": 0.3, "lr": 0.2}
FLAGS = {"use_nesterov": True, "update_slots": False, "multiply_linear_by_lr": True}


def training(op: str) -> Steps:
    definition, rng = op_def_registry.get(op), np.random.default_rng(0)
    gradient, indices = v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.int32, [None])
    variables: list[Any] = []
    inputs: dict[str, Any] = {}
    for arg in definition.input_arg:
        if arg.is_ref or arg.type == tf.resource:
            start = rng.integers(16, 32, (4, 2)).astype(np.float32) / (64 if arg.name == "mg" else 16)
            variables.append(v1.Variable(start, use_resource=not arg.is_ref))
            inputs[arg.name] = variables[-1]._ref() if arg.is_ref else variables[-1].handle
        else:
            fed = {"grad": gradient, "delta": gradient, "indices": indices}
            inputs[arg.name] = (SCALARS | fed).get(arg.name, rng.integers(8, 15).item() / 16)
    flags = {attr.name: FLAGS[attr.name] for attr in definition.attr if attr.name in FLAGS}
    steps = [getattr(tf.raw_ops, op)(**inputs, **attrs) for attrs in ({}, flags)]
    feeds = {gradient: rng.integers(-32, 32, (4, 2)) / 16, indices: [3, 0, 3, 1]}
    yield from (Fed(steps[0], feeds), v1.variables_initializer(variables))
    for step in steps:
        yield from (Fed(step, feeds), [variable.value() for variable in variables])
    yield Fed(steps[0], {gradient: np.ones((1, 2)), indices: [4]})


SCENARIOS = {op: partial(training, op) for op in dir(tf.raw_ops) if re.match("(Resource)?(Sparse)?Apply", op)}
