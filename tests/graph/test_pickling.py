import copy
import pickle

import pytest

from graphtool import load
from graphtool.graph.calls import call_graph
from graphtool.validate import validate
from tests.stored_models import MODELS


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_model_that_has_been_used_keeps_its_calls(copied):
    graph = load(MODELS / "flow")
    findings = validate(graph)
    twin = copied(graph)
    assert list(call_graph(twin).edges) == list(call_graph(graph).edges) != []
    assert validate(twin) == findings
