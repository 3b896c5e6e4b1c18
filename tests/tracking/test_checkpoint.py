import copy
import os

import numpy as np
import pytest

import graphtool
from graphtool import Checkpoint, FileError, GraphError, Module, Optimizer, Variable
from tests.stored_models import MODELS, flip_byte
from tests.tracking.models import holding

VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


@pytest.fixture
def prefix(tmp_path):
    model = holding(bias=Variable([1.0, 2.0]), layers=[holding(kernel=Variable(3.0))], table={"a": Variable(4)})
    return Checkpoint(model=model).write(tmp_path / "model")


def blank_model():
    return holding(bias=Variable([0.0, 0.0]), layers=[holding(kernel=Variable(0.0))], table={"a": Variable(0)})


def values(module):
    return [variable.numpy().tolist() for variable in module.variables]


def test_a_key_is_the_shortest_path_escaped(saved_paths):
    shared = Variable(1.0)
    assert saved_paths(holding(deep=[[shared]], table={"a.b/c": shared}, last=[shared])) == ["table/a..b.Sc"]


def test_reading_restores_every_variable(prefix):
    model = blank_model()
    Checkpoint(model=model).read(prefix).assert_consumed().assert_nontrivial_match()
    assert values(model) == [[1, 2], 4, 3]


@pytest.mark.parametrize("value", [np.array([b"a", b""], object), np.array(True), np.float16([]), np.complex64([1j])])
def test_other_dtypes_come_back(tmp_path, value):
    written = Checkpoint(v=Variable(value)).write(tmp_path / "c")
    blank = Variable(np.full_like(value, b"" if value.dtype == object else 0))
    Checkpoint(v=blank).read(written).assert_consumed()
    np.testing.assert_array_equal(blank.numpy(), value, strict=True)


def test_what_is_attached_later_is_restored_then(prefix):
    checkpoint = Checkpoint()
    status = checkpoint.read(prefix)
    checkpoint.model = model = holding(layers=[], table={}, bias=None)
    model.bias = Variable([0.0, 0.0])
    model.layers.append(Module())
    model.table["a"] = Variable(0)
    with pytest.raises(AssertionError, match="model/layers/0/kernel"):
        status.assert_existing_objects_matched().assert_consumed()
    model.layers[0].kernel = Variable(0.0)
    status.assert_consumed()
    assert values(model) == [[1, 2], 4, 3]


def test_a_value_is_given_once_and_not_to_a_copy(prefix):
    model = Module()
    Checkpoint(model=model).read(prefix)
    copied = copy.deepcopy(model)
    copied.bias, model.bias = Variable([5.0, 5.0]), Variable([0.0, 0.0])
    assert (values(copied), values(model)) == ([[5, 5]], [[1, 2]])
    model.bias = Variable([6.0, 6.0])
    assert values(model) == [[6, 6]]


@pytest.mark.skipif(os.name == "nt", reason="the files are not kept open there")
def test_a_pending_value_outlives_its_files(prefix):
    model = Module()
    Checkpoint(model=model).read(prefix)
    Checkpoint(other=Variable([8.0, 9.0])).write(prefix)
    model.bias = Variable([0.0, 0.0])
    assert values(model) == [[1, 2]]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_later_reading_wins_whichever_is_reached_first(tmp_path, order):
    roots, variable = [Checkpoint(), Checkpoint()], Variable(0)
    for number, root in enumerate(roots, 1):
        root.read(Checkpoint(v=Variable(number)).write(tmp_path / str(number)))
    for index in order:
        roots[index].v = variable
    assert variable.numpy() == 2


def test_a_variable_without_a_value_is_named_with_the_nearest(prefix):
    status = Checkpoint(model=holding(bais=Variable([0.0, 0.0]))).read(prefix).expect_partial()
    with pytest.raises(AssertionError, match=r"(?s)'model/bais'.*did you mean 'model/bias'"):
        status.assert_existing_objects_matched()


def test_nothing_matches_another_program_or_no_checkpoint(prefix):
    for path in (prefix, None):
        with pytest.raises(AssertionError, match="nothing"):
            Checkpoint(other=Variable(1)).restore(path).assert_nontrivial_match()


def test_values_that_do_not_fit_are_all_named_and_nothing_changes(prefix):
    model = holding(bias=Variable([0.0]), layers=[holding(kernel=Variable(0.0))], table={"a": Variable(0.0)})
    with pytest.raises(GraphError, match=r"(?s)model/bias.*float32 \[2\].*float32 \[1\].*model/table/a"):
        Checkpoint(model=model).read(prefix)
    assert values(model) == [[0], 0, 0]


def test_a_late_variable_that_does_not_fit_is_refused_and_another_may_follow(prefix):
    model = Module()
    Checkpoint(model=model).read(prefix)
    with pytest.raises(GraphError, match="model/bias"):
        model.bias = Variable(0.0)
    assert not hasattr(model, "bias")
    model.bias = Variable([0.0, 0.0])
    assert values(model) == [[1, 2]]


def test_damage_changes_nothing(prefix, tmp_path):
    data = tmp_path / "model.data-00000-of-00001"
    flip_byte(data, data.stat().st_size - 1)
    model = blank_model()
    with pytest.raises(FileError, match="model/table/a"):
        Checkpoint(model=model).read(prefix)
    assert values(model) == [[0, 0], 0, 0]


def test_an_object_graph_that_points_nowhere_is_damage(tmp_path):
    objects = graphtool.proto.TrackableObjectGraph(nodes=[{"children": [{"node_id": 5, "local_name": "v"}]}])
    written = graphtool.write_checkpoint(tmp_path / "c", {"_CHECKPOINTABLE_OBJECT_GRAPH": objects.SerializeToString()})
    with pytest.raises(FileError, match="objects that it does not have"):
        Checkpoint(v=Variable(1)).read(written)


def test_saves_are_numbered_across_restores(tmp_path):
    first = Checkpoint(v=Variable(1))
    assert [first.save(tmp_path / "c") for _ in range(2)] == [str(tmp_path / "c-1"), str(tmp_path / "c-2")]
    second = Checkpoint(v=Variable(0))
    second.restore(graphtool.latest_checkpoint(tmp_path)).assert_consumed()
    assert (second.v.numpy(), second.save(tmp_path / "c")) == (1, str(tmp_path / "c-3"))


def test_a_refused_save_writes_and_counts_nothing(tmp_path):
    checkpoint = Checkpoint(a=[Variable(1)], b={1: Variable(2)})
    checkpoint.a.pop()
    with pytest.raises(GraphError, match=r"(?s)'a'.*deleted.*'b'.*non-string key"):
        checkpoint.save(tmp_path / "c")
    assert (list(tmp_path.iterdir()), checkpoint.save_counter.numpy()) == ([], 0)


def test_a_root_lends_its_children(tmp_path):
    written = Checkpoint(holding(v=Variable(1)), step=Variable(2)).save(tmp_path / "c")
    assert [key for key, _ in graphtool.list_variables(written)][1:] == [
        f"{name}{VALUE}" for name in ("save_counter", "step", "v")
    ]
    root = Module()
    checkpoint = Checkpoint(root)
    status = checkpoint.restore(written)
    root.v, checkpoint.step = Variable(0), Variable(0)
    status.assert_consumed()
    assert (root.v.numpy(), checkpoint.step.numpy()) == (1, 2)


def test_only_trackables_and_distinct_names_are_taken():
    with pytest.raises(ValueError, match="'step' is of the type int"):
        Checkpoint(step=1)
    with pytest.raises(ValueError, match="'v' already"):
        Checkpoint(holding(v=Variable(1)), v=Variable(2))


def test_tensorflows_saved_model_is_a_checkpoint():
    model = holding(scale=Variable([0.0, 0.0]))
    Checkpoint(model).read(MODELS / "flow").assert_existing_objects_matched()
    assert values(model) == [[2, -1]]


def test_a_checkpoint_without_objects_is_matched_by_name(tmp_path):
    written = graphtool.write_checkpoint(tmp_path / "c", {"dense/bias": 5})
    checkpoint = Checkpoint(v=Variable(0, name="dense/bias"))
    status = checkpoint.read(written).assert_consumed()
    checkpoint.other = Variable(0)
    assert checkpoint.v.numpy() == 5
    with pytest.raises(AssertionError, match="'other'"):
        status.assert_consumed()


@pytest.fixture
def with_slots(tmp_path):
    model, optimizer = holding(v=Variable(1.0)), Optimizer()
    optimizer.add_slot(model.v, "m/1", 2.0)
    optimizer.add_slot(Variable(3.0), "m/1")
    return Checkpoint(model=model, train={"sgd": optimizer}).write(tmp_path / "c")


def test_a_slot_is_saved_under_its_variable_and_only_with_it(with_slots):
    keys = list(graphtool.load_checkpoint(with_slots))[1:]
    assert keys == [f"model/v{VALUE}", f"model/v/.OPTIMIZER_SLOT/train/sgd/m.S1{VALUE}"]


@pytest.mark.parametrize("late", ["nothing", "slot", "variable", "optimizer"])
def test_a_slot_is_restored_once_its_variable_and_optimizer_are_there(with_slots, late):
    model, optimizer, variable = Module(), Optimizer(), Variable(0.0)
    checkpoint = Checkpoint(model=model, train={} if late == "optimizer" else {"sgd": optimizer})
    if late != "variable":
        model.v = variable
    if late == "nothing":
        optimizer.add_slot(variable, "m/1")
    status = checkpoint.read(with_slots)
    model.v, checkpoint.train["sgd"] = variable, optimizer
    status.assert_consumed()
    assert optimizer.add_slot(variable, "m/1").numpy() == 2
    assert optimizer.get_slot_names() == ["m/1"]


def test_a_copied_optimizer_keeps_the_slots_of_the_copied_variables():
    holder = holding(v=Variable(1.0), optimizer=Optimizer())
    holder.optimizer.add_slot(holder.v, "m", 2.0)
    copied = copy.deepcopy(holder)
    assert copied.optimizer.get_slot(copied.v, "m").numpy() == 2
    with pytest.raises(KeyError):
        copied.optimizer.get_slot(holder.v, "m")


def test_a_graphs_variables_use_the_enclosing_session(tmp_path):
    graph = graphtool.Graph()
    with graph.as_default():
        checkpoint = Checkpoint(v=Variable([1.0, 2.0]), label=Variable("a"))
    with graphtool.Session(graph):
        graphtool.global_variables_initializer().run()
        written = checkpoint.save(tmp_path / "c")
    with graphtool.Session(graph):
        checkpoint.restore(written).assert_consumed()
        assert (checkpoint.v.eval().tolist(), checkpoint.label.eval()) == ([1, 2], b"a")


def test_a_traced_function_cannot_write(tmp_path):
    with pytest.raises(graphtool.UsageError, match="within a traced function"):
        graphtool.function(lambda: Checkpoint().write(tmp_path / "c"))()
