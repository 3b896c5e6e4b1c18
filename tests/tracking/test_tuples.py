import copy
import pickle
from collections import namedtuple

import pytest

from graphtool import Checkpoint, Module, NoDependency, Variable
from graphtool.tracking import TupleWrapper

Pair = namedtuple("Pair", "left right")


class Offset(Pair):
    def __new__(cls, value):
        return super().__new__(cls, value, 3)

    @property
    def total(self):
        return self.left.numpy() + self.right


def test_a_wrapper_is_a_tuple():
    module = Module()
    wrapper = TupleWrapper((module, 1))
    assert {(module, 1): "found"}[wrapper] == "found"
    assert (wrapper[1:], wrapper * 2, wrapper + (2,)) == ((1,), (module, 1, module, 1), (module, 1, 2))  # noqa: RUF005
    with pytest.raises(TypeError):
        hash(TupleWrapper(([],)))


def test_a_tuple_may_grow_by_assignment(saved_paths):
    module = Module()
    module.items = ()
    for _ in range(2):
        module.items += (Variable(1.0),)
    assert saved_paths(module) == ["items/0", "items/1"]


def test_children_are_named_by_field(saved_paths):
    wrapper = TupleWrapper(Pair(1, [Variable(2.0)]))
    assert saved_paths(wrapper) == ["right/0"]
    assert wrapper._asdict()["right"] is wrapper.right is wrapper[1]
    assert type(wrapper._replace(right=2)) is type(type(wrapper)(1, 2)) is Pair


def test_a_plain_tuple_restores_a_named_one(tmp_path):
    prefix = Checkpoint(pair=Pair(1, Variable(2.0))).write(tmp_path / "c")
    variable = Variable(0.0)
    Checkpoint(pair=(None, variable)).read(prefix).assert_consumed()
    assert variable.numpy() == 2


def test_a_subclass_keeps_its_methods(saved_paths):
    wrapper = TupleWrapper(Offset(Variable(2.0)))
    assert (wrapper.total, saved_paths(wrapper)) == (5, ["left"])


def test_a_field_wins_over_a_container_property():
    variable = Variable(1.0)
    wrapper = TupleWrapper(namedtuple("Layer", "weights trainable_weights")(variable, 3))
    assert wrapper.weights is variable
    assert [item is variable for item in TupleWrapper((wrapper,)).weights] == [True]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize(("make", "path"), [(tuple, "0/0"), (Pair._make, "left/0"), (Offset._make, "left/0")])
def test_a_copy_is_tracked_like_its_original(saved_paths, duplicate, make, path):
    wrapper = TupleWrapper(make([[Variable(1.0)], NoDependency(Variable(2.0))]))
    copied = duplicate(wrapper)
    assert (type(copied), saved_paths(copied)) == (type(wrapper), [path])
