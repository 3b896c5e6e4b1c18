"""Running one op as a node would: with its default attrs, and with its shape rule checked against the result."""

from types import SimpleNamespace

import numpy as np

from graphtool.opdefs.registry import GRAPH_VERSION, find_op
from graphtool.ops.binding import apply_shape_rule, bind_kernel
from graphtool.ops.facts import Fact
from graphtool.ops.registry import find_kernel, find_shape_rule
from graphtool.tensors.arrays import as_array, natural_dtype
from graphtool.tensors.shapes import compatible


def _signature(op, attrs):
    spec = find_op(op)
    types = {"T": "float32"} if "T" in spec.attr_kinds else {}
    return spec.signature(spec.with_defaults(spec.make_attrs(types | attrs)))


def shapes_of(op, *facts, **attrs):
    return [fact.dims for fact in apply_shape_rule(find_shape_rule(op), _signature(op, attrs), facts, GRAPH_VERSION)]


def run_op(op, *inputs, **attrs):
    """Take one input per slot, and return a lone result bare. `T` is float32 unless it is given."""
    arrays = [as_array(value).view() for value in inputs]
    for array in arrays:
        array.flags.writeable = False
    with np.errstate(all="ignore"):
        results = bind_kernel(find_kernel(op), _signature(op, attrs), SimpleNamespace(node_state={}))(*arrays)
    facts = [Fact(array.shape, dtype=natural_dtype(array), value=array) for array in arrays]
    for shape, result in zip(shapes_of(op, *facts, **attrs), results, strict=True):
        assert compatible(shape, result.shape)
    return results[0] if len(results) == 1 else results


def noise(*shape):
    """Return seeded float32 values, which differ from shape to shape."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(got, wanted):
    assert got.shape == np.shape(wanted)
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
