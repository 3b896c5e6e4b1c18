from graphtool.opdefs.registry import find_op
from graphtool.ops.facts import Fact
from graphtool.ops.families.pipeline.unrunnable import _DATASETS, _ITERATOR_SCALARS
from tests.ops.node_harness import shapes_of


def test_an_iterator_gives_the_shapes_that_it_states():
    attrs = {"output_types": ["float32", "string"], "output_shapes": [(None, 3), None]}
    assert shapes_of("IteratorGetNext", Fact(()), **attrs) == [(None, 3), None]


def test_a_python_callback_may_give_anything():
    assert shapes_of("PyFunc", token="f", Tin=[], Tout=["int32", "int32"]) == [None, None]


def test_every_op_listed_as_giving_a_scalar_has_one_output():
    assert [op for op in (_DATASETS + _ITERATOR_SCALARS).split() if len(find_op(op).outputs) != 1] == []
