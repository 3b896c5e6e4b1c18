"""Loops and conds of both generations with their gradients, which use stacks, arrays, lists and optionals."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from tools.oracle.scenario import Fed, Steps

v1 = tf.compat.v1
Program = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def power(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.sin(y) * x), (0, x))[1]


def branch(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    return tf.cond(n > 1, lambda: tf.exp(x * x) * x, lambda: tf.tanh(x + 1))


def nested(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, power(y, i) + branch(y / 4, i) / 2), (0, x))[1]


def scan(x: tf.Tensor, _n: tf.Tensor) -> tf.Tensor:
    return tf.scan(lambda total, row: tf.tanh(total * row) + row, tf.map_fn(tf.square, x))


def growing(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False).write(0, x)
    _, array = tf.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, a.write(i + 1, x[i:] ** 2)), (0, array))
    return array.concat()


def recurrence(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    array = tf.TensorArray(tf.float32, 4, clear_after_read=False).scatter([2, 1, 0], x).write(3, x[0])
    _, total = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * array.read(i) + array.read(0)), (0, x[1]))
    return total + array.gather([3, 1])


def differentiated(program: Program, use_v2: bool) -> Steps:
    previous, control_flow_util.ENABLE_CONTROL_FLOW_V2 = control_flow_util.ENABLE_CONTROL_FLOW_V2, use_v2
    x, n = v1.placeholder(tf.float32, [3, 2]), v1.placeholder(tf.int32, [])
    y = program(x, n)
    fetches = [y, tf.convert_to_tensor(tf.gradients(y * y, x)[0])]
    if use_v2 and program in (power, branch, scan):
        fetches += tf.gradients(fetches[1], x)
    control_flow_util.ENABLE_CONTROL_FLOW_V2 = previous
    for count in (0, 1, 3):
        yield Fed(fetches, {x: np.arange(6).reshape(3, 2) / 8 - 0.3, n: count})


SCENARIOS = {
    f"v{version}-{program.__name__}": partial(differentiated, program, version == 2)
    for version in (1, 2)
    for program in (power, branch, nested, scan, growing, recurrence)
}
