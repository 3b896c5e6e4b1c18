import json
from collections import OrderedDict, defaultdict, namedtuple

import numpy as np
import pytest

from graphtool import Module, NoDependency, Variable
from graphtool.tracking import DictWrapper, ListWrapper, TupleWrapper

Pair = namedtuple("Pair", "left right")


class Stack(list):
    pass


def assigned(value):
    module = Module()
    module.value = value
    return module.value


@pytest.mark.parametrize(
    ("value", "wrapper"),
    [
        ([1], ListWrapper),
        ({"a": 1}, DictWrapper),
        (OrderedDict(a=1), DictWrapper),
        ((1, []), TupleWrapper),
        ((1, (2, {})), TupleWrapper),
        ((Module(),), TupleWrapper),
        (Pair(1, []), TupleWrapper),
    ],
)
def test_a_plain_container_is_wrapped_and_passes_for_the_original(value, wrapper):
    stored = assigned(value)
    assert isinstance(stored, wrapper) and isinstance(stored, type(value))
    assert stored == value and value == stored
    assert not (stored != value or value != stored)


@pytest.mark.parametrize("value", [(), (1, (2, "a")), Pair(1, 2), Stack([[]]), defaultdict(list), {1}, np.zeros(2)])
def test_other_values_are_left_alone(value):
    assert assigned(value) is value


def test_wrapping_is_recursive(saved_paths):
    stored = assigned([{"a": ([],)}])
    stored[0]["a"][0].append({})
    stored[0]["a"][0][0]["b"] = Variable(1.0)
    assert saved_paths(stored) == ["0/a/0/0/b"]


def test_a_wrapper_is_not_wrapped_again():
    stored = assigned([])
    assert assigned(stored) is stored


def test_a_container_may_hold_itself_or_another_twice(saved_paths):
    inner = []
    outer = [inner, inner]
    outer.append(outer)
    stored = assigned(outer)
    stored[1].append(Variable(1.0))
    assert stored[2] is stored
    assert saved_paths(stored) == ["0/0"]


def test_no_dependency_opts_out_everywhere(saved_paths):
    plain, hidden, module = [Variable(1.0)], Variable(2.0), Module()
    module.plain, module.hidden = NoDependency(plain), NoDependency(hidden)
    module.items = [NoDependency(hidden), NoDependency(plain), Variable(3.0)]
    module.table = {"hidden": NoDependency(hidden), 7: NoDependency(hidden), "plain": NoDependency(plain)}
    module.pair = (NoDependency(hidden), Variable(4.0))
    module.plain += [5]
    module.table["plain"] += [6]
    assert module.plain is module.items[1] is module.table["plain"] is plain
    assert module.hidden is module.items[0] is module.table[7] is module.pair[0] is hidden
    assert saved_paths(module) == ["items/2", "pair/1"]


def test_a_later_assignment_is_tracked_again(saved_paths):
    module = Module()
    module.value = NoDependency(Variable(1.0))
    module.value = Variable(2.0)
    assert saved_paths(module) == ["value"]


def test_libraries_see_the_content():
    value = {"list": [1, [2]], "ordered": OrderedDict(b=1, a=2), "tuple": ([], 3), "empty": {}}
    expected = json.dumps(value)
    stored = assigned(value)
    assert json.dumps(stored) == expected
    assert json.loads(json.dumps(stored, indent=1)) == json.loads(expected)
    assert np.array(assigned([[1, 2], [3, 4]])).tolist() == [[1, 2], [3, 4]]
    assert dict(**stored["ordered"]) == {**stored["ordered"]} == {"a": 2, "b": 1}
