import shutil

import numpy as np
import pytest

from graphtool import GraphError, Session, load, load_checkpoint, score
from tests.scoring.models import summing, written


def test_nothing_is_written_without_a_value(tmp_path):
    with pytest.raises(GraphError, match="no variable has a value"):
        Session(summing()).save_checkpoint(tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_a_saved_model_keeps_what_no_step_touched(tmp_path):
    model = "samples/models/features"
    before, session = load_checkpoint(model), Session(load(model))
    session.run("hidden/bias")
    (cell,) = (cell for cell in session.resources.values() if cell.value is not None)
    cell.value = cell.value + 1
    after = load_checkpoint(session.save_checkpoint(tmp_path / "c"))
    (changed,) = (key for key in before if not np.array_equal(before[key], after[key]))
    np.testing.assert_array_equal(after[changed], before[changed] + 1)


@pytest.mark.tensorflow
@pytest.mark.parametrize("is_resource", [False, True])
def test_a_saver_restores_what_was_trained_here(tmp_path, is_resource):
    import tensorflow as tf

    v1, rows = tf.compat.v1, np.arange(16, dtype=np.float32).reshape(4, 4) / 9
    with tf.Graph().as_default():
        x, parts = v1.placeholder(tf.float32, [None, 4], "x"), v1.fixed_size_partitioner(2)
        w = v1.get_variable("w", [4, 1], initializer=v1.ones_initializer(), partitioner=parts, use_resource=is_resource)
        train = v1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(tf.matmul(x, w) ** 2), v1.train.create_global_step())
        init, saver = v1.global_variables_initializer(), v1.train.Saver()
        saver.export_meta_graph(model := str(tmp_path / "m.meta"))
        path = written(tmp_path / "a.jsonl", "".join(f'{{"x": {row}}}\n' for row in rows.tolist()))
        options = {"fetches": [train.name], "batch": 2}
        score(model, path, setup=[init.name], save_checkpoint=tmp_path / "c1", **options)
        score(model, path, checkpoint=tmp_path / "c1", save_checkpoint=tmp_path / "c2", **options)
        with v1.Session() as session:
            session.run(init)
            for batch in [rows[:2], rows[2:]] * 2:
                session.run(train, {x: batch})
            expected = session.run(v1.global_variables())
            session.run(init)
            saver.restore(session, str(tmp_path / "c2"))
            for found, wanted in zip(session.run(v1.global_variables()), expected):
                np.testing.assert_allclose(found, wanted, rtol=1e-4)


@pytest.mark.tensorflow
def test_a_saved_model_loads_with_its_new_variables_and_tables(tmp_path):
    import tensorflow as tf

    module = tf.Module()
    module.total = tf.Variable(1.0)
    module.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([None])])
    def train(key, x):
        module.seen.insert(key, x)
        return {"total": module.total.assign_add(tf.reduce_sum(x))}

    module.find = tf.function(lambda key: module.seen.lookup(key), [tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(module, model := str(tmp_path / "m"), train)
    shutil.copytree(model, copy := tmp_path / "copy")
    rows = written(tmp_path / "a.csv", "key,x\na,2\nb,3\n")
    score(model, rows, save_checkpoint=copy / "variables/variables")
    loaded = tf.saved_model.load(str(copy))
    assert (loaded.total.numpy(), loaded.find(tf.constant(["b"])).numpy().tolist()) == (6, [3])
