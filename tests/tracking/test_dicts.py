import copy
import pickle
from collections import OrderedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtool import GraphError, Mapping, Module, NoDependency, Variable
from graphtool.tracking import DictWrapper

COPIES = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)), lambda value: value.copy()]
KEY, VALUE = st.sampled_from(["a", "b", 1]), st.integers(0, 2)
ENTRIES = st.dictionaries(KEY, VALUE)
EDITS = st.one_of(
    st.tuples(st.sampled_from(["__setitem__", "setdefault", "pop", "get"]), KEY, VALUE),
    st.tuples(st.sampled_from(["__delitem__", "pop", "__contains__", "__getitem__"]), KEY),
    st.tuples(st.sampled_from(["update", "__ior__", "__or__", "__ror__", "__eq__", "__ne__"]), ENTRIES),
    st.tuples(st.sampled_from(["popitem", "clear", "copy"])),
)


def assigned(value):
    module = Module()
    module.value = value
    return module.value


def outcome(table, name, *arguments):
    try:
        return getattr(table, name)(*arguments)
    except KeyError:
        return KeyError


@given(st.sampled_from([dict, OrderedDict]), ENTRIES, st.lists(EDITS, max_size=8))
def test_a_wrapper_of_plain_values_is_a_dict_that_stays_saveable(kind, start, edits):
    plain, original = kind(start), kind(start)
    wrapper = assigned(original)
    for edit in edits:
        assert outcome(wrapper, *edit) == outcome(plain, *edit)
        assert list(original.items()) == list(plain.items()) == list(wrapper.items())
    assert wrapper._why_unsaveable() is None


def test_an_ordered_dict_keeps_its_ways():
    table = assigned(OrderedDict(a=1, b=2, c=3))
    table.move_to_end("a")
    assert table != OrderedDict(a=1, b=2, c=3) and OrderedDict(b=2, c=3, a=1) == table
    assert (table.popitem(last=False), list(reversed(copy.deepcopy(table)))) == (("b", 2), ["a", "c"])


def test_a_wrapper_is_unhashable():
    with pytest.raises(TypeError):
        hash(assigned({}))


def test_a_wrapper_can_be_made_from_pairs():
    assert DictWrapper([("a", 1)]) == DictWrapper.fromkeys("a", 1) == {"a": 1}


def test_entries_may_be_replaced_and_deleted(saved_paths):
    table = assigned({"a": Variable(1.0), "b": Variable(2.0), "c": Variable(3.0), "d": Variable(4.0), 5: "plain"})
    table["a"] = [Variable(5.0)]
    table["b"] = None
    del table["c"]
    table.pop("d")
    table.setdefault("e", []).append(Variable(6.0))
    table.update(f={"g": Variable(7.0)})
    assert saved_paths(table) == ["a/0", "e/0", "f/g"]


@pytest.mark.parametrize("value", [Module(), []])
def test_a_trackable_under_another_key_makes_saving_fail(saved_paths, value):
    table = assigned({})
    table[1] = value
    for spoilt in (table, assigned({(1, 2): value}), copy.deepcopy(table)):
        with pytest.raises(GraphError, match="non-string key"):
            saved_paths(spoilt)


@pytest.mark.parametrize("edit", [lambda table: table.update(a=2), lambda table: table.update(b=2), dict.clear])
@pytest.mark.parametrize("afterwards", [lambda table: table, lambda table: table.__ior__({"a": 3, "b": 4}), *COPIES])
def test_a_bypass_is_seen_but_makes_saving_fail(saved_paths, edit, afterwards):
    original = {"a": 1}
    table = assigned(original)
    edit(original)
    assert table == original
    with pytest.raises(GraphError, match="modified outside the wrapper"):
        saved_paths(afterwards(table))


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("kind", [dict, OrderedDict, Mapping])
def test_a_copy_is_independent(saved_paths, duplicate, kind):
    table = assigned(kind(a=[Variable(1.0)], hidden=NoDependency(Variable(2.0))))
    copied = duplicate(table)
    copied["b"] = Variable(3.0)
    assert (type(copied), saved_paths(copied), saved_paths(table)) == (type(table), ["a/0", "b"], ["a/0"])


def test_the_strict_mapping_is_append_only():
    first = Module()
    table = Mapping(a=first)
    table["a"] = first
    with pytest.raises(ValueError, match="append-only"):
        table.update(b=Module(), a=Module())
    with pytest.raises(AttributeError):
        del table["a"]
    assert dict(table) == {"a": first}


def test_the_strict_mapping_takes_only_trackables_under_strings():
    with pytest.raises(TypeError, match="only string keys"):
        Mapping({1: Module()})
    with pytest.raises(ValueError, match="only trackable objects"):
        Mapping(a=1)


def test_strict_mappings_hash_by_identity():
    assert len({Mapping(), Mapping()}) == 2
    assert Mapping() != Mapping()
