import numpy as np
import pytest

import graphtool as gt
from graphtool.authoring.structure import map_structure


@pytest.fixture
def graph():
    with gt.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def session(graph):
    with gt.Session() as session:
        yield session


@pytest.fixture(params=["eager", "graph", "function"])
def evaluate(request):
    """`evaluate(build)` gives the values of what `build()` returns, in each of the three ways of running it."""

    def run(build):
        if request.param == "graph":
            with gt.Session(gt.Graph()) as session:
                result = build()
                gt.global_variables_initializer().run()
                return map_structure(lambda array: array.tolist(), session.run(result))
        result = build() if request.param == "eager" else gt.function(build)()
        return map_structure(lambda tensor: np.asarray(tensor).tolist(), result)

    return run
