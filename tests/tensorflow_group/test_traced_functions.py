"""TensorFlow imports and runs the graphs that we build, functions and all, and gets our results."""

import numpy as np
import pytest

import graphtool as gt
from graphtool import raw_ops

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")


def nested(x, v):
    inner = gt.function(lambda _Odd_name: {"a": _Odd_name * v, "b": (None, x[::-1])})
    result = inner(x + 1)
    return result["a"] + result["b"][1]


def ordered(x, v):
    before = v.read_value()
    v.assign(x)
    gt.function(lambda: v.assign_add(v))()
    after = v.read_value()
    v.assign_sub(before)
    return after + before


def branching(x, v):
    gt.cond(x[0] > 0, lambda: v.assign_add(x, read_value=False), raw_ops.NoOp)
    return gt.cond(x[1] > 0, lambda: x * 2, lambda: v - 1)


def looping(x, v):
    def body(i, grown):
        v.assign_add(x)
        (inner,) = gt.while_loop(lambda y: y[0] < 50, lambda y: y + abs(v), [x], maximum_iterations=4)
        return i + 1, raw_ops.ConcatV2(values=[grown, inner], axis=0)

    return gt.while_loop(lambda i, _: i < 3, body, [0, x], [[], [None]])[1]


def collecting(x, v):
    source = gt.TensorArray(gt.float32, 3).unstack(x)
    start = gt.TensorArray(gt.float32, 0, dynamic_size=True)
    _, rows = gt.while_loop(lambda i, _: i < 3, lambda i, out: (i + 1, out.write(i, v * source.read(i))), [0, start])
    return rows.stack()


def importing(x, v):
    return gt.import_graph_def(gt.load("samples/models/product.pbtxt"), {"x": x, "y": v}, ["z:0"])[0]


def sampling(x, v):
    prior = gt.Normal(x, abs(v), sample_shape=2)
    return prior.log_prob(prior) + gt.cast(gt.Categorical(x), gt.float32) + gt.Bernoulli(x).log_prob(1)


WITHOUT_EFFECTS = [nested, collecting, importing, sampling]


@pytest.mark.parametrize(
    ("program", "is_traced"),
    [(program, True) for program in (ordered, branching, looping, *WITHOUT_EFFECTS)]
    + [(program, False) for program in WITHOUT_EFFECTS],
)
def test_tensorflow_gets_our_results(program, is_traced):
    with gt.Graph().as_default() as graph:
        graph.seed = 11
        v = gt.Variable(gt.Variable([1.0, 2.0, 3.0]) * 2)
        x = gt.placeholder(gt.float32, [3], "x")
        y = (gt.function(program) if is_traced else program)(x, v)
        gt.global_variables_initializer()
    with tf.Graph().as_default() as theirs:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")

    def results(session):
        with session:
            session.run("init")
            steps = [session.run(y.name, {"x:0": feed}) for feed in ([1, -2, 3], [-1, 2, 0.5])]
            return [*steps, session.run(v.as_graph_element().name)]

    for ours, expected in zip(results(gt.Session(graph)), results(tf.compat.v1.Session(graph=theirs)), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, strict=True)
