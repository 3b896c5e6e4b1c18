import random

import numpy as np

from graphtool.ops.families.state.persistent import PersistentMap


def test_every_version_keeps_its_entries_whatever_is_done_to_the_others():
    choose = random.Random(0)
    versions = [(PersistentMap({}), {})]
    for step in range(2000):
        actual, model = choose.choice(versions)
        assert actual.to_dict() == model
        index, value = choose.randrange(8), choose.choice([None, step])
        updated = {key: item for key, item in (model | {index: value}).items() if item is not None}
        versions.append((actual.updated(index, value), updated))


def test_a_long_history_is_walked_and_freed_without_recursion():
    first = last = PersistentMap({})
    for index in range(50_000):
        last = last.updated(index, np.zeros(()))
    assert (first.count(), last.count()) == (0, 50_000)
