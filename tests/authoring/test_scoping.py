from concurrent.futures import ThreadPoolExecutor

import pytest

import graphtool as gt
from graphtool import GraphError


def test_name_scopes_nest_are_unique_and_can_be_entered_again(graph):
    with gt.name_scope("a") as outer, graph.name_scope("b"):
        names = [gt.constant(1).name, graph.get_name_scope()]
        with gt.name_scope(None):
            names.append(gt.constant(1, name="c").name)
    for scope in ("a", outer):
        with gt.name_scope(scope):
            names.append(gt.constant(1, name="b").name)
    assert names == ["a/b/Const:0", "a/b", "c:0", "a_1/b:0", "a/b_1:0"]


def test_the_names_and_scopes_of_a_loaded_graph_are_taken():
    with gt.load("samples/models/digits.pb").as_default():
        assert [gt.constant(1, name=name).op.name for name in ("pixels", "hidden")] == ["pixels_1", "hidden_1"]


def test_a_scope_belongs_to_its_thread(graph):
    with gt.name_scope("mine"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(graph.get_name_scope).result() == ""


def test_devices_merge_and_clear(graph):
    with gt.device("/job:worker/cpu:0"), gt.device("/task:1/device:GPU:2"):
        assert gt.constant(1).device == "/job:worker/task:1/device:GPU:2"
        with gt.device(None):
            assert gt.constant(1).device == ""
    with pytest.raises(GraphError, match="not a device"):
        gt.device("/gpu0/x")


def test_colocation_joins_groups_and_takes_the_device(graph):
    with gt.device("/cpu:1"):
        a, v = gt.constant(1, name="a"), gt.Variable(1, name="v")
    with gt.colocate_with(a.op):
        b = gt.constant(2)
    with gt.device("/gpu:0"), gt.colocate_with(b), gt.colocate_with(v):
        both = gt.constant(3)
        with gt.colocate_with(None, ignore_existing=True):
            assert gt.constant(4, name="free").op.colocation_groups() == [b"loc:@free"]
    assert both.op.colocation_groups() == [b"loc:@a", b"loc:@v"] and both.device == "/device:CPU:1"


def test_control_dependencies_nest_clear_and_are_not_repeated(graph):
    a, b = gt.constant(1), gt.constant(2)
    with gt.control_dependencies([a]):
        with gt.control_dependencies([b.op]):
            both = gt.constant(3)
            implied, reading = -both, -b
        with gt.control_dependencies(None):
            free = gt.constant(4)
    assert [x.op.control_inputs for x in (both, implied, reading, free)] == [[a.op, b.op], [], [a.op], []]


def test_collections(graph):
    with gt.name_scope("s"):
        inner = gt.constant(1)
    graph.add_to_collections(["k", "k", "other"], inner)
    gt.add_to_collection("k", 12)
    gt.get_collection("k").clear()
    assert gt.get_collection("k") == [inner, 12] and gt.get_collection("k", "s/") == [inner]
    graph.clear_collection("other")
    assert graph.get_all_collection_keys() == ["k"]


def test_a_loaded_graph_hands_out_buildable_tensors():
    graph = gt.load("samples/models/product.pbtxt")
    z = graph.get_tensor_by_name("z:0")
    assert z.op is graph.get_operation_by_name("z") and z.op in graph.get_operations()
    assert z.op.inputs[0].consumers() == [z.op] and gt.Session(graph).run(z + 1) == 7
    with pytest.raises(ValueError, match="write 'z:0'"):
        graph.get_tensor_by_name("z")
    with pytest.raises(ValueError, match="write 'z'"):
        graph.get_operation_by_name("z:0")
