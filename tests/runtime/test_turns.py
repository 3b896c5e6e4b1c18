"""Threads that share a session."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import graphtool
from graphtool import Graph, Session


def counter():
    with Graph().as_default() as graph:
        total = graphtool.Variable(np.zeros(1000, np.float32), name="total")
        x = graphtool.placeholder("float32", [], name="x")
        session = Session(graph)
        read, update = total * x, total.assign_add(np.ones(1000, np.float32))
        session.run(graphtool.global_variables_initializer())
    return session, x, read, update


def test_steps_that_only_read_run_at_the_same_time(monkeypatch):
    session, x, read, _ = counter()
    both = threading.Barrier(2, timeout=30)
    session.run(read, {x: 1})
    monkeypatch.setattr(
        Session, "_execute", lambda self, *step, run=Session._execute: (both.wait(), run(self, *step))[1]
    )
    with ThreadPoolExecutor(2) as pool:
        assert [result.sum() for result in pool.map(lambda value: session.run(read, {x: value}), [1, 2])] == [0, 0]


def test_no_update_is_lost_and_no_reader_sees_half_of_one():
    session, x, read, update = counter()

    def step(number):
        return session.run(read, {x: 2}) if number % 3 else session.run(update)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(step, range(600)))
    assert {len(set(values)) for number, values in enumerate(results) if number % 3} == {1}
    assert set(session.run(read, {x: 1})) == {200}
