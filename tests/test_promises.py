"""A program written against a release keeps working: nothing in promises.txt may disappear."""

import pytest

from tools import record_promises


@pytest.fixture(scope="module")
def offered():
    return record_promises.offered()


def test_every_promise_is_kept(offered):
    assert sorted(record_promises.promised() - offered) == []


def test_every_addition_is_deliberate(offered):
    assert sorted(offered - record_promises.promised()) == [], "run python -m tools.record_promises"
