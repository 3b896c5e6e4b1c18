import pytest

from graphtool.runtime import warming
from graphtool.runtime.fast import region
from graphtool.runtime.fast.replay import Replay


@pytest.fixture
def replays(monkeypatch):
    """Each replay that runs to its end, in order. It shows that a test did not pass by falling back."""
    finished, run = [], Replay.run

    def recording(replay, inputs):
        results = run(replay, inputs)
        finished.append(replay)
        return results

    monkeypatch.setattr(Replay, "run", recording)
    return finished


@pytest.fixture(params=["numpy", "compiled"])
def backend(request, monkeypatch):
    """Take the fast paths as early as they can be taken, however small the graph, with and without the compiler."""
    if request.param == "compiled":
        pytest.importorskip("llvmlite")
    monkeypatch.setattr(region, "can_compile", lambda: request.param == "compiled")
    monkeypatch.setattr(region, "WORK_BEFORE_COMPILING", 0)
    monkeypatch.setattr(warming, "HOT_RUNS", 0)
    return request.param
