import json

import pytest

from graphtool import save
from tests.builders import add
from tests.validate.models import dense


@pytest.fixture
def models(cli):
    longer = dense()
    add(longer, "extra", "Neg", "x")
    graphs = {"a.pb": dense(), "a.pbtxt": dense(), "longer.pb": longer, "b.pb": dense([[1.0, 2.0], [3.0, 6.0]])}
    for name, graph in graphs.items():
        save(graph, name)
    save(dense(shape=(1, 2)), "narrow.pb")


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("a.pbtxt", 0, "the graphs are the same"),
        ("b.pb", 1, "the largest in a weight is 2"),
        ("b.pb --atol 3", 0, "the graphs are the same"),
        ("longer.pb", 1, "+ added node 'extra'"),
        ("longer.pb --run", 0, "the same results"),
        ("b.pb --run", 1, "'w:0': the first that differs"),
        ("longer.pb --signatures", 0, "0 breaking"),
        ("narrow.pb --signatures", 1, "input 'x:0': float32 [?,2] -> float32 [1,2] [breaks callers]"),
        ("absent.pb", 2, "no such file"),
        ("b.pb --feeds x.npz", 2, "--feeds needs --run"),
    ],
)
def test_status_and_words(cli, models, arguments, status, says):
    assert says in cli("diff", "a.pb", *arguments.split(), status=status).output


def test_json(cli, models):
    document = json.loads(cli("diff", "a.pb", "b.pb", "--json", status=1).stdout)
    (change,) = document.pop("changes")
    assert document == {"ok": False, "same": False}
    assert (
        change.items() >= {"verb": "changed", "subject": "weight", "name": "w", "largest": 2, "breaking": False}.items()
    )
