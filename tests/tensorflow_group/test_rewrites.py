"""TensorFlow loads and runs what the rewrites write, and they understand what TensorFlow writes."""

import numpy as np
import pytest

from graphtool import Graph, Session, edited, extract, load, optimize, repair, save
from graphtool.graph.library import all_graphs
from graphtool.rewrite.optimize import PASSES
from tests.builders import add, constant
from tests.flow_builders import FEEDS, random_program
from tests.random_graphs import RandomGraph
from tests.rewriting import starting, weights
from tests.stored_models import ANSWERS, METAS, assert_answers, load_model

pytestmark = pytest.mark.tensorflow
X = weights(2, 3)


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def session_of(tf, graph, *, grappler=True):
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
    config = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": not grappler}})
    return tf.compat.v1.Session(graph=imported, config=config)


def all_ops(graph):
    return {node.op for body in all_graphs(graph) for node in body}


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs_keep_their_results(tf, seed):
    sample = RandomGraph(seed, layouts=["NHWC", "NCHW"] if seed % 2 else ["NHWC"])
    small = optimize(sample.graph, sample.outputs, passes=list(PASSES) if seed % 2 else ["default"])
    # TensorFlow's CPU kernels refuse NCHW, and Grappler itself breaks some of the originals.
    expected = sample.results(Session(sample.graph) if seed % 2 else session_of(tf, sample.graph, grappler=False))
    np.testing.assert_allclose(sample.results(session_of(tf, small, grappler=False)), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_raised_control_flow_keeps_its_results(tf, seed):
    graph = random_program(seed)
    raised = optimize(graph, "y", passes=["raise-control-flow"])
    assert "Merge" not in all_ops(raised)
    before, after = session_of(tf, graph, grappler=False), session_of(tf, raised)
    for values in FEEDS:
        feeds = {f"{name}:0": value for name, value in values.items()}
        np.testing.assert_allclose(after.run("y:0", feeds), before.run("y:0", feeds), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("rewrite", [optimize, extract])
@pytest.mark.parametrize("name", METAS)
def test_meta_graphs_still_restore(tf, name, rewrite, tmp_path):
    save(rewrite(load_model(name), "y"), tmp_path / "new.meta")
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        tf.compat.v1.train.import_meta_graph(str(tmp_path / "new.meta")).restore(session, str(tmp_path / "new"))
        assert_answers(name, None, session.run)


@pytest.mark.parametrize(
    ("name", "rewrite"),
    [
        ("flow", optimize),
        ("lookup", optimize),
        ("flow", lambda model: edited(model, rename={"serving_default_x": "x"})),
        ("flow", lambda model: edited(model, shapes={"serving_default_x": (3, 2)})),
        ("lookup", lambda model: edited(model, shapes={"serving_default_words": (3,)})),
    ],
)
def test_saved_models_still_serve(tf, name, rewrite, tmp_path):
    save(rewrite(load_model(name)), tmp_path / "new")
    model = tf.saved_model.load(str(tmp_path / "new"))
    for answer in ANSWERS[name]:
        results = model.signatures["serving_default"](**{k: tf.constant(v) for k, v in answer["feeds"].items()})
        for key, expected in answer["results"].items():
            np.testing.assert_allclose(results[key], expected, rtol=1e-5)


def test_a_traced_batch_size_can_be_freed(tf, tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([1, 3], name="x")])
    def serve(x):
        return {"y": tf.while_loop(lambda i, _: i < 2, lambda i, v: (i + 1, v * module.scale), [0, x])[1]}

    tf.saved_model.save(module, str(tmp_path / "old"), serve)
    save(edited(load(tmp_path / "old"), shapes={"serving_default_x": (None, 3)}), tmp_path / "new")
    model = tf.saved_model.load(str(tmp_path / "new"))
    np.testing.assert_allclose(model.signatures["serving_default"](x=tf.constant(X))["y"], X * 4)


@pytest.mark.parametrize("functional", [False, True])
@pytest.mark.parametrize("rate", ["constant", "placeholder"])
def test_dropout_asserts_and_flags_are_recognized(tf, functional, rate):
    v1 = tf.compat.v1
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as built:
            x, training = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.bool, [], "is_training")
            with tf.control_dependencies([v1.assert_positive(x), v1.assert_rank(x, 2)]):
                value = tf.nn.dropout(tf.sin(x), 0.3 if rate == "constant" else v1.placeholder(tf.float32, [], "rate"))
            value = tf.nn.experimental.stateless_dropout(tf.debugging.check_numerics(value, "value"), 0.5, [1, 2])
            tf.identity(tf.cond(training, lambda: value * 3, lambda: -value), "y")
    finally:
        v1.enable_control_flow_v2()
    passes = ["default", "drop-dropout", "drop-asserts", "drop-training-flags"]
    small = optimize(Graph.from_graph_def(built.as_graph_def()), "y", passes=passes)
    assert all_ops(small) == {"Placeholder", "Sin", "Neg", "Identity"}
    np.testing.assert_allclose(session_of(tf, small).run("y:0", {"x:0": -X}), np.sin(X), rtol=1e-5)


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("AdjustContrast", [2.0, 0.7, 1.2], {}),
        (
            "Conv3DBackpropInput",
            [weights(1, 1, 1, 2, 2), weights(1, 2, 2, 2, 2)],
            {"strides": [1] * 5, "padding": "SAME"},
        ),
        (
            "Conv3DBackpropFilter",
            [weights(1, 1, 1, 2, 2), weights(1, 2, 2, 2, 2)],
            {"strides": [1] * 5, "padding": "SAME"},
        ),
        ("QuantizeAndDequantize", [], {"num_bits": 4}),
    ],
)
def test_heirs_give_what_removed_ops_give_in_an_old_graph(tf, op, operands, attrs):
    value = weights(1, 2, 2, 2, 2, seed=1)
    graph = starting(value.shape)
    add(graph, "y", op, "x", *(constant(graph, f"c{i}", each).name for i, each in enumerate(operands)), **attrs)
    mended = repair(graph)
    graph.versions.producer = 1
    old, new = (session_of(tf, each).run("y:0", {"x:0": value}) for each in (graph, mended))
    assert mended["y"].op != op
    np.testing.assert_allclose(new, old, rtol=1e-5)
