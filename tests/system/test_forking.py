import os
import signal
import threading

import pytest

from graphtool import Graph, Session, UsageError
from graphtool.runtime.restore import Restorer
from graphtool.system import forking
from tests.builders import add, constant
from tests.validate.models import with_meta

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def holds_in_child(condition):
    if not (pid := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        try:
            os._exit(not condition())
        finally:
            os._exit(2)
    return os.waitpid(pid, 0)[1] == 0


class Pause:
    """Runs a job in a thread, which stays where it calls this until the block ends."""

    def __init__(self):
        self.reached, self.over = threading.Event(), threading.Event()

    def __call__(self, *_arguments):
        self.reached.set()
        self.over.wait()

    def during(self, job, condition):
        thread = threading.Thread(target=job)
        thread.start()
        self.reached.wait()
        try:
            return holds_in_child(condition)
        finally:
            self.over.set()
            thread.join()


def printing():
    graph = Graph()
    constant(graph, "c", 2.0)
    add(graph, "slow", "Print", "c", U=[])
    add(graph, "y", "Neg", "c")
    return graph


def test_a_child_runs_a_session_that_was_in_a_long_step(monkeypatch):
    monkeypatch.setattr(forking, "FORK_WAIT_SECONDS", 0)
    session = Session(printing(), log=(pause := Pause()))
    assert pause.during(lambda: session.run("slow:0"), lambda: session.run("y:0") == -2)
    assert session.run("y:0") == -2


def test_a_fork_waits_for_a_short_step(monkeypatch):
    monkeypatch.setattr(forking, "FORK_WAIT_SECONDS", 60)
    pause, done = Pause(), []
    session = Session(printing(), log=lambda _text: done.append(pause()))
    threading.Thread(target=lambda: pause.reached.wait() and threading.Timer(0.2, pause.over.set).start()).start()
    assert pause.during(lambda: session.run("slow:0"), lambda: done and session.run("y:0") == -2)


def test_a_step_may_fork():
    results = []
    session = Session(printing(), log=lambda _text: results.append(holds_in_child(lambda: session.run("y:0") == -2)))
    session.run("slow:0")
    assert results == [True]


def test_a_half_loaded_model_is_refused_in_the_child(monkeypatch):
    graph = printing()
    add(graph, "v", "VarHandleOp", dtype="float32", shape=(), shared_name="v")
    add(graph, "init", "AssignVariableOp", "v", "c", dtype="float32")
    add(graph, "read", "ReadVariableOp", "v", dtype="float32")
    with_meta(graph, "collection_def { key: 'saved_model_main_op' value { node_list { value: 'init' } } }")
    monkeypatch.setattr(forking, "FORK_WAIT_SECONDS", 0)
    monkeypatch.setattr(Restorer, "_restore", pause := Pause())
    session = Session(graph)

    def is_refused():
        with pytest.raises(UsageError, match="forked"):
            session.run("read:0")
        return True

    assert pause.during(lambda: session.run("read:0"), is_refused)
