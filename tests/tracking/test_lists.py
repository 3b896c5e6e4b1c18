import copy
import operator
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtool import GraphError, List, Module, NoDependency, Variable
from graphtool.tracking import ListWrapper

COPIES = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)), lambda value: value.copy()]
REARRANGEMENTS = {
    "replace": lambda items: items.__setitem__(-1, 5),
    "replace a slice": lambda items: items.__setitem__(slice(None), [7, 8]),
    "shift by a slice": lambda items: items.__setitem__(slice(0, 0), [7]),
    "delete": lambda items: items.__delitem__(0),
    "delete a slice": lambda items: items.__delitem__(slice(1)),
    "pop": lambda items: items.pop(),
    "remove": lambda items: items.remove(1),
    "clear": lambda items: items.clear(),
    "multiply by zero": lambda items: items.__imul__(0),
    "insert": lambda items: items.insert(0, 5),
    "sort": lambda items: items.sort(key=id),
    "reverse": lambda items: items.reverse(),
}
INDEX = st.integers(-5, 5)
SLICE = st.builds(slice, st.none() | INDEX, st.none() | INDEX, st.sampled_from([None, 2, -1]))
VALUES = st.lists(st.none() | INDEX, max_size=3)
EDITS = st.one_of(
    st.tuples(st.sampled_from(["append", "pop", "remove", "__delitem__", "count", "index"]), INDEX),
    st.tuples(st.sampled_from(["insert", "__setitem__"]), INDEX, INDEX),
    st.tuples(st.sampled_from(["extend", "__iadd__", "__add__", "__eq__"]), VALUES),
    st.tuples(st.sampled_from(["__delitem__", "__getitem__"]), SLICE),
    st.tuples(st.just("__setitem__"), SLICE, VALUES),
    st.tuples(st.sampled_from(["__imul__", "__mul__", "__rmul__"]), st.integers(-1, 2)),
    st.tuples(st.sampled_from(["reverse", "clear", "copy"])),
)


def outcome(items, name, *arguments):
    try:
        return getattr(items, name)(*arguments)
    except (IndexError, ValueError) as error:
        return type(error)


@given(VALUES, st.lists(EDITS, max_size=8))
def test_a_wrapper_of_plain_values_is_a_list_that_stays_saveable(start, edits):
    plain, original = list(start), list(start)
    wrapper = ListWrapper(original)
    for edit in edits:
        assert outcome(wrapper, *edit) == outcome(plain, *edit)
        assert original == plain == list(wrapper) == list(reversed(wrapper))[::-1]
    assert wrapper._why_unsaveable() is None


@pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge])
@pytest.mark.parametrize("other", [[], [1], [1, 2], [2]])
def test_a_wrapper_compares_like_its_list(compare, other):
    assert compare(ListWrapper([1]), other) == compare(ListWrapper([1]), ListWrapper(other)) == compare([1], other)
    assert compare(other, ListWrapper([1])) == compare(other, [1])


def test_a_wrapper_is_unhashable():
    with pytest.raises(TypeError):
        hash(ListWrapper([]))


def test_sums_keep_their_order():
    assert [1] + ListWrapper([2]) + ListWrapper([3]) + [4] == [1, 2, 3, 4]  # noqa: RUF005


def test_untrackable_values_keep_their_index(saved_paths):
    items = ListWrapper(["a", Variable(1.0), None])
    items += [Variable(2.0)]
    items[0] = 5
    items[-2] = Variable(3.0)
    assert saved_paths(items) == ["1", "2", "3"]


def test_a_slice_may_change_all_but_the_trackables(saved_paths):
    items = ListWrapper([1, Variable(1.0), 2, 3])
    items[2:] = [[Variable(2.0)]]
    assert saved_paths(items) == ["1", "2/0"]


@pytest.mark.parametrize("edit", REARRANGEMENTS.values(), ids=REARRANGEMENTS)
@pytest.mark.parametrize("trackable", [Module, list])
def test_a_rearrangement_works_but_saving_then_fails(saved_paths, edit, trackable):
    plain = [1, trackable()]
    items = ListWrapper(list(plain))
    edit(items), edit(plain)
    assert len(items) == len(plain)
    with pytest.raises(GraphError, match="unable to save 'a'"):
        saved_paths(items)


def test_inserting_a_trackable_makes_saving_fail(saved_paths):
    items = ListWrapper([1])
    items.insert(0, Variable(1.0))
    with pytest.raises(GraphError, match="inserted"):
        saved_paths(items)


@pytest.mark.parametrize("edit", [lambda items: items.append(2), lambda items: items.__setitem__(0, 2), list.clear])
@pytest.mark.parametrize("afterwards", [len, lambda items: items.append(3), lambda items: items.sort()])
def test_a_bypass_is_seen_but_makes_saving_fail(saved_paths, edit, afterwards):
    original = [1]
    items = ListWrapper(original)
    edit(original)
    assert items == original
    afterwards(items)
    with pytest.raises(GraphError, match="modified outside the wrapper"):
        saved_paths(items)


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copy_is_independent_and_inherits_a_refusal(saved_paths, duplicate):
    original = [[Variable(1.0)], NoDependency(Variable(2.0))]
    items = ListWrapper(original)
    copied = duplicate(items)
    copied.append(Variable(3.0))
    assert (type(copied), saved_paths(copied), saved_paths(items)) == (ListWrapper, ["0/0", "2"], ["0/0"])
    original.append(1)
    del copied[0]
    for spoilt in (items, copied):
        with pytest.raises(GraphError, match="unable to save"):
            saved_paths(duplicate(spoilt))


@pytest.mark.parametrize("kind", [List, ListWrapper])
def test_only_a_deep_copy_copies_the_elements(kind):
    items = kind([[1]])
    assert copy.copy(items)[0] is items[0]
    assert copy.deepcopy(items)[0] is not items[0]
    assert copy.deepcopy(items)[0] == [1]


def test_the_strict_list_takes_only_trackables(saved_paths):
    items = List([[Variable(1.0)]])
    with pytest.raises(ValueError, match=r"only trackable objects.*not int"):
        items.extend([Variable(2.0), 3])
    with pytest.raises(ValueError, match="only trackable objects"):
        List([object()])
    assert saved_paths(items) == ["0/0"]


@pytest.mark.parametrize("name", ["pop", "insert", "sort", "remove", "clear", "__setitem__", "__delitem__"])
def test_the_strict_list_is_append_only(name):
    assert not hasattr(List(), name)


def test_the_strict_list_slices_adds_and_multiplies():
    a, b = Module(), Module()
    items = List([a])
    items += [b]
    assert (items[1:], items + List([a]), [b] + items) == ([b], [a, b, a], [b, a, b])  # noqa: RUF005
    assert items * 2 == 2 * items == [a, b, a, b]
    items *= 2
    assert (type(items), list(items)) == (List, [a, b, a, b])
    with pytest.raises(ValueError, match="only supports append"):
        items *= 0


def test_strict_lists_hash_by_identity():
    assert len({List(), List()}) == 2
