import runpy

import pytest

import graphtool as gt
from graphtool.rewrite import as_op, pattern_rule
from tests.rewrite.test_user_rules import SAMPLE

pytestmark = pytest.mark.tensorflow


def test_tensorflow_serves_what_a_users_rule_made(tmp_path):
    tf = pytest.importorskip("tensorflow")
    module = tf.Module()
    module.w = tf.Variable([2.0, -3.0])
    module.f = tf.function(lambda x: {"y": tf.nn.relu6(x * module.w)}, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, str(tmp_path / "old"), signatures=module.f)
    runpy.run_path(str(SAMPLE))["main"](tmp_path / "old", tmp_path / "same")
    unclip = pattern_rule("unclipped", "Relu6(*)")(lambda match, walk: as_op(match.root, "Relu"))
    gt.save(gt.rewrite(gt.load(tmp_path / "old"), unclip), tmp_path / "other")
    for name, expected in (("same", [6, 3]), ("other", [10, 3])):
        assert not gt.inspection.find_nodes(gt.load(tmp_path / name), ops="Relu6")
        loaded, x = tf.saved_model.load(str(tmp_path / name)), tf.constant([5.0, -1.0])
        assert loaded.signatures["serving_default"](x=x)["y"].numpy().tolist() == expected
        assert loaded.f(x)["y"].numpy().tolist() == expected
