import copy
import pickle

import pytest

from graphtool import GraphError, Module, NoDependency, Variable


class HTTPDenseV2(Module):
    @Module.with_name_scope
    def build(self):
        self.kernel = Variable(1.0, name="kernel")


class Slotted(Module):
    __slots__ = ("kernel",)


def values(variables):
    return [variable.numpy().item() for variable in variables]


def test_the_name_defaults_to_the_class_name():
    assert (HTTPDenseV2().name, Module(name="encoder").name) == ("http_dense_v2", "encoder")
    with pytest.raises(ValueError, match="not a valid module name"):
        Module(name="a b")


def test_the_name_scope_names_new_variables():
    module = HTTPDenseV2(name="dense")
    module.build()
    assert module.kernel.name == "dense/kernel:0"


def test_variables_come_by_name_and_then_from_submodules():
    root, first, second, inner = (Module() for _ in range(4))
    root.z, root.a = Variable(2), [first, {"b": second, "a": Variable(1)}]
    first.inner, first.value, first.parent = inner, Variable(3, trainable=False), root
    inner.value, second.value, second.again = Variable(4), NoDependency([Variable(5)]), root.z
    assert values(root.variables) == [1, 2, 3, 4, 5]
    assert (values(root.trainable_variables), values(root.non_trainable_variables)) == ([1, 2, 4, 5], [3])
    assert values(root.weights) == [1, 2, 4, 5, 3]
    assert root.submodules == (first, second, inner)


def test_an_attribute_may_be_called_weights(saved_paths):
    module = Module()
    module.weights = Variable(1)
    assert (values(module.trainable_weights), saved_paths(module)) == ([1], ["weights"])


def test_a_replaced_or_deleted_attribute_is_not_saved(saved_paths):
    module = Module()
    module.a, module.b, module.c = Variable(1), Variable(2), Variable(3)
    module.a = None
    del module.b
    assert saved_paths(module) == ["c"]


def test_slots_are_attributes_too(saved_paths):
    module = Slotted()
    module.kernel = Variable(1)
    assert saved_paths(copy.deepcopy(module)) == ["kernel"]


def test_depth_is_unlimited(saved_paths):
    root = last = Module()
    for _ in range(3000):
        last.next = last = Module()
    last.value = Variable(1)
    assert len(root.variables) == len(saved_paths(root)) == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_deep_copy_has_its_own_variables(saved_paths, duplicate):
    module = Module()
    module.items, module.hidden = [Variable(1), module], NoDependency(Variable(2))
    copied = duplicate(module)
    copied.items[0].assign(7)
    assert copied.items[1] is copied
    assert (values(module.variables), values(copied.variables), saved_paths(copied)) == ([2, 1], [2, 7], ["items/0"])


def test_a_shallow_copy_shares_its_children(saved_paths):
    module = Module()
    module.items = [Variable(1)]
    copied = copy.copy(module)
    copied.items.pop()
    with pytest.raises(GraphError, match="unable to save 'a/items'"):
        saved_paths(module)
