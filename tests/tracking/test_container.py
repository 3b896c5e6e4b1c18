import pytest

from graphtool import List, Mapping, Module, Variable
from graphtool.tracking import DictWrapper, ListWrapper, TupleWrapper

SEQUENCES = [List, ListWrapper, TupleWrapper]


class Layer(Module):
    def __init__(self, value):
        super().__init__()
        self.kernel = Variable(value)
        self.calls = Variable(-value, trainable=False)
        self.losses, self.updates = [f"loss {value}"], [f"update {value}"]


def values(variables):
    return [variable.numpy().item() for variable in variables]


@pytest.mark.parametrize("kind", SEQUENCES)
def test_trainable_weights_come_first(kind):
    items = kind([Variable(-3, trainable=False), Variable(3), Layer(1), [Layer(2)]])
    assert values(items.trainable_weights) == values(items.trainable_variables) == [1, 2, 3]
    assert values(items.non_trainable_weights) == values(items.non_trainable_variables) == [-1, -2, -3]
    assert values(items.weights) == values(items.variables) == [1, 2, 3, -1, -2, -3]


@pytest.mark.parametrize("kind", [Mapping, DictWrapper])
def test_a_dict_gathers_in_key_order(kind):
    table = kind({"c": Layer(3), "b": Variable(2), "a": [Layer(1)]})
    assert values(table.weights) == [1, 2, 3, -1, -3]
    assert table.layers == [table["a"][0], table["c"]]
    assert (table.losses, table.updates) == (["loss 1", "loss 3"], ["update 1", "update 3"])


@pytest.mark.parametrize("kind", SEQUENCES)
def test_an_untrainable_container_has_no_trainable_weights(kind):
    inner = kind([Layer(1), Variable(2)])
    inner.trainable = False
    assert (inner.trainable_weights, values(inner.non_trainable_weights)) == ([], [1, 2, -1])
    module = Module()
    module.items = [inner, Variable(3)]
    for outer in (module, module.items):
        assert values(outer.trainable_weights) == values(outer.weights)[:1] == [3]
        assert sorted(values(outer.non_trainable_weights)) == [-1, 1, 2]


def test_layers_are_listed_once_and_follow_edits():
    first, second = Layer(1), Layer(2)
    items = ListWrapper([first, "text", Variable(1), {"again": first}, []])
    assert items.layers == [first]
    items[-1].append(second)
    assert (items.layers, items.losses) == ([first, second], ["loss 1", "loss 2"])
