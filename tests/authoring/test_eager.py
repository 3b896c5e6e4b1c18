import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError, raw_ops


@pytest.fixture(autouse=True)
def unseeded():
    yield
    gt.set_random_seed(None)


def test_an_op_runs_at_once():
    values, indices = raw_ops.TopKV2(input=[1.0, 5.0, 3.0], k=2)
    assert values.numpy().tolist() == [5, 3] and (indices.dtype, indices.shape) == (gt.int32, (2,))
    assert raw_ops.NoOp() is None and raw_ops.StringJoin(inputs=["a", "b"]).numpy() == b"ab"


def test_a_tensor_shares_no_memory_with_its_source_or_its_readers():
    source = np.ones(2)
    tensor = gt.identity(source)
    source[0] = tensor.numpy()[1] = np.asarray(tensor)[1] = 9
    assert tensor.numpy().tolist() == [1, 1]


def test_a_tensor_converts_to_python_values():
    assert (int(gt.constant(2)), float(gt.constant(0.5)), "abc"[gt.constant(1)]) == (2, 0.5, "b")
    assert gt.constant(2) == 2 and not gt.constant(2) != 2  # noqa: SIM202
    assert f"{gt.constant(0.5):.2f}" == "0.50" and [int(x) for x in gt.constant([1, 2])] == [1, 2]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: raw_ops.GatherV2(params=[1], indices=3, axis=0), "GatherV2: "),
        (lambda: gt.constant([1, 2]) + gt.constant([1, 2, 3]), "AddV2: "),
        (lambda: raw_ops.VariableV2(shape=[], dtype=gt.float32), "gives a ref"),
        (lambda: raw_ops.ConfigureDistributedTPU(), "no kernel"),
        (lambda: gt.Session(gt.Graph()).run(gt.constant(1)), "eager tensor"),
        (lambda: gt.constant([1, 2, 3], shape=[2]), "3 values"),
        (lambda: gt.constant(None), "cannot convert None to a tensor"),
        (lambda: gt.constant([1, "a"]), "only strings, or only numbers"),
        (lambda: gt.TensorSpec([], None), "None is not a dtype"),
        (lambda: raw_ops.NoOp(name=3), "must be a string"),
    ],
)
def test_a_failure_names_its_cause(run, message):
    with pytest.raises(GraphError, match=message):
        run()


def test_unlike_things_are_unequal():
    pair, first, second = gt.constant([1, 2]), gt.Variable([1, 2]), gt.Variable([1, 2])
    assert not (pair == [1, 2, 3]) and pair != object() and [first, second].index(second) == 1  # noqa: SIM201
    assert (pair.dtype.ref.base_dtype, pair.dtype.as_numpy_dtype) == (gt.int32, np.int32)


def test_each_table_is_its_own():
    first, second = (raw_ops.MutableHashTableV2(key_dtype=gt.string, value_dtype=gt.int64) for _ in range(2))
    raw_ops.LookupTableInsertV2(table_handle=first, keys=["a"], values=np.array([7]))
    assert [int(raw_ops.LookupTableSizeV2(table_handle=table)) for table in (first, second)] == [1, 0]


def test_a_file_op_works_when_asked_for_but_not_unasked_in_a_function(tmp_path):
    path = tmp_path / "note"
    path.write_text("hello")

    def read():
        return raw_ops.ReadFile(filename=str(path))

    assert read().numpy() == gt.function(read, allow_io=True)().numpy() == b"hello"
    with pytest.raises(GraphError, match="may not read"):
        gt.function(read)()


def test_a_seed_makes_ops_and_functions_repeatable_and_distinct():
    def draw():
        return raw_ops.RandomUniform(shape=[1], dtype=gt.float32)[0]

    def program():
        gt.set_random_seed(3)
        traced = gt.function(draw)
        return [float(run()) for run in (draw, draw, traced, traced, gt.function(draw))]

    assert program() == program() and len(set(program())) == 5
