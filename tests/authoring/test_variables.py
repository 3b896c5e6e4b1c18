import copy
import gc
from contextlib import nullcontext

import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError, Variable, raw_ops


def test_an_eager_variable_is_read_and_updated():
    v = Variable([1, 2], name="v", dtype=gt.float64, trainable=False)
    before = v.read_value()
    assert v.assign([3, 4]).assign_add([1, 1]).assign_sub([0, 2]) is v
    assert (v.name, v.dtype, v.shape, v.trainable) == ("v:0", gt.float64, [2], False)
    assert [x.numpy().tolist() for x in (v, before, v * 2, v[1], v.sparse_read([1]))] == [
        [4, 3],
        [1, 2],
        [8, 6],
        3,
        [3],
    ]


def test_a_read_is_a_snapshot_even_under_an_update_in_place():
    v = Variable([1.0, 2.0]).assign_add([0, 0])
    before, twin = v.read_value(), copy.deepcopy(v)
    raw_ops.ResourceScatterUpdate(resource=v, indices=[0], updates=[9.0])
    assert [x.numpy().tolist() for x in (before, twin, v)] == [[1, 2], [1, 2], [9, 2]]


@pytest.mark.parametrize("scope", [nullcontext, lambda: gt.Graph().as_default()], ids=["eager", "graph"])
def test_an_update_must_fit(scope):
    with scope():
        variable = Variable([1.0, 2.0], name="v")
        with pytest.raises(ValueError, match=r"'v:0' has shape \(2,\), which is incompatible with \(1,\)"):
            variable.assign([1.0])
        with pytest.raises(TypeError, match="int32"):
            variable.assign(gt.constant([1, 2]))


def test_a_loose_shape_allows_other_values():
    for loose in (Variable([1], shape=[None]), Variable([1], validate_shape=False)):
        assert loose.assign([1, 2, 3]).numpy().tolist() == [1, 2, 3]


def test_state_lasts_across_steps_once_initialized(session):
    with gt.name_scope("scope"):
        v = Variable(lambda: 1.0, name="v")
    step = v.assign_add(2)
    assert (v.name, v.op.type, v.op.get_attr("shared_name")) == ("scope/v:0", "VarHandleOp", b"scope/v")
    assert not v.is_initialized().eval()
    for early in (v, step):
        with pytest.raises(GraphError, match="uninitialized value 'scope/v'"):
            session.run(early)
    session.run(v.initializer)
    assert [step.eval(), step.eval(), v.eval()] == [3, 5, 5]


def test_variables_join_collections(graph):
    a, b, c = Variable(1), Variable(2, trainable=False), Variable(3, False, collections=["local_variables"])
    found = [gt.get_collection(key) for key in ("variables", "trainable_variables", "local_variables")]
    assert found == [[a, b], [a], [c]]


def test_an_initial_value_may_read_variables_that_are_initialized_in_the_same_step(session):
    a = Variable(2.0)
    b = Variable(a * 3)
    c = Variable(b)
    session.run([c.initializer, b.initializer, a.initializer])
    assert session.run([a, b, c]) == [2, 6, 6]
    a.assign(5).eval()
    b.initializer.run()
    assert b.eval() == 15


def test_nodes_with_one_identity_are_aliases(session):
    def handle(**identity):
        return raw_ops.VarHandleOp(dtype=gt.int32, shape=[], shared_name="v", **identity)

    Variable(7, name="v").initializer.run()
    assert raw_ops.ReadVariableOp(resource=handle(), dtype=gt.int32).eval() == 7
    assert not raw_ops.VarIsInitializedOp(resource=handle(container="other")).eval()


def test_a_handle_carries_dtype_and_shape_through_identity_and_captures(evaluate):
    v = None

    def build():
        nonlocal v
        v = v if v is not None else Variable(np.ones((2, 1), np.float32))

        def read():
            value = raw_ops.ReadVariableOp(resource=gt.identity(v.handle), dtype=gt.float32)
            assert value.shape == (2, 1)
            return value

        assert (v.handle.dtype, v.handle.shape) == (gt.resource, [])
        with pytest.raises(GraphError, match=r"ReadVariableOp.*wrong dtype"):
            raw_ops.ReadVariableOp(resource=gt.identity(v.handle), dtype=gt.int32)
        return read(), gt.function(read)()

    assert evaluate(build) == ([[1], [1]],) * 2


def test_a_ref_is_read_when_its_consumer_runs_and_assign_checks_the_shape(session):
    ref = raw_ops.VariableV2(shape=[1], dtype=gt.int32)
    with gt.control_dependencies([raw_ops.Assign(ref=ref, value=[4])]):
        assert gt.identity(ref).eval().tolist() == [4]
    with pytest.raises(GraphError, match="must be equal"):
        raw_ops.Assign(ref=ref, value=[1, 2])
    assert raw_ops.Assign(ref=ref, value=[1, 2], validate_shape=False).eval().tolist() == [1, 2]


def test_a_clashing_shared_name_is_refused_in_a_graph(graph):
    Variable(1, name="w")
    count = len(graph)
    with pytest.raises(ValueError, match="'w' exists already in container 'localhost'"):
        Variable(2, shared_name="w")
    assert len(graph) == count
    with gt.container("other"):
        assert Variable(2, shared_name="w").op.get_attr("container") == b"other"


def test_a_new_variable_never_aliases_an_imported_one(graph):
    with gt.Graph().as_default() as source:
        Variable(1, name="w")
    gt.import_graph_def(source)
    assert Variable(2, name="w").shared_name == "w_1"


def test_eager_variables_clash_only_by_shared_name_and_while_alive():
    assert [int(v) for v in (Variable(1, name="same"), Variable(2, name="same"))] == [1, 2]
    first = Variable(1, shared_name="one")
    with pytest.raises(ValueError, match="'one' exists already"):
        Variable(2, shared_name="one")
    alias = raw_ops.VarHandleOp(dtype=gt.int32, shape=[], shared_name="one")
    assert int(Variable(3, shared_name="one", container="other")) == 3
    assert int(raw_ops.ReadVariableOp(resource=alias, dtype=gt.int32)) == 1
    del first
    gc.collect()
    assert Variable(0.5, shared_name="one").numpy() == 0.5


def test_an_eager_variable_is_out_of_scope_in_a_plain_graph():
    v = Variable(1)
    with gt.Graph().as_default(), pytest.raises(GraphError, match="made outside any graph"):
        v + 1
