"""Calling one op's kernel or shape rule directly, with the attrs that it asks for."""

import numpy as np

from graphtool.ops.binding import keywords_of
from graphtool.ops.registry import find_kernel, find_shape_rule


def _call(function, op, inputs, attrs):
    extras = {name: value for name, value in {"op": op, "producer": 27}.items() if name in keywords_of(function)}
    with np.errstate(all="ignore"):
        return function(*inputs, **attrs, **extras)


def compute(op, *inputs, **attrs):
    return _call(find_kernel(op), op, inputs, attrs)


def infer(op, *facts, **attrs):
    return _call(find_shape_rule(op), op, facts, attrs)
