import pytest

from graphtool.runtime import warming
from graphtool.runtime.fast.onnx import grouping, region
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


@pytest.fixture
def backend(monkeypatch):
    """Take NumPy's fast paths as early as they can be taken, as in a plain install."""
    monkeypatch.setattr(warming, "HOT_RUNS", 0)


@pytest.fixture(autouse=True)
def plain_install(request, monkeypatch):
    if "engine_runs" not in request.fixturenames:
        monkeypatch.setattr(grouping, "has_onnx_runtime", lambda: False)


@pytest.fixture
def engine_runs(monkeypatch):
    """Hand over to ONNX Runtime in the third step, however small the graph. Each result that it gave, in order."""
    monkeypatch.setattr(region, "SECONDS_BEFORE_EXPORTING", 0)
    monkeypatch.setattr(region, "LEAST_SECONDS_PER_RUN", 0)
    used, run = [], region.Region._in_runtime

    def recording(self, built, arrays):
        results = run(self, built, arrays)
        used.extend([] if results is None else [built.engine])
        return results

    monkeypatch.setattr(region.Region, "_in_runtime", recording)
    return used
