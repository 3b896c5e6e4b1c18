import pytest

from graphtool import save
from graphtool.validate.files import Request, validate_file
from tests.validate.models import X, call, function, joined


def lines(path, **request):
    return [finding.location.line for finding in validate_file(str(path), Request(**request)).findings]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_whole_text_syntax(tmp_path, encoding, newline):
    text = r"""# node { name: "a" }
        node: [
            { name: "name" op: "NoOp" attr { key: "_note" value { s: "} # \" {" } } },
            { attr { key: "_f" value { func { name: "other" } } } op: "AcmeA"; name: 'a' }
        ]
        node < name  # A comment in between.
            : "\142" op: "AcmeB" >
    """
    (tmp_path / "g.pbtxt").write_text(text, encoding=encoding, newline=newline)
    assert lines(tmp_path / "g.pbtxt") == [4, 6]


def test_json(tmp_path):
    path = tmp_path / "g.json"
    save(joined(X, call("y", "f"), function("f", "node_def { name: 'n' op: 'Acme' }")), path)
    (line,) = lines(path)
    assert path.read_text().splitlines()[line].strip() == '"name": "n",'


def test_the_chosen_meta_graph(tmp_path):
    graph = "meta_graphs {{ meta_info_def {{ tags: '{}' }} graph_def {{ node {{ name: 'a' op: 'Acme' }} }} }}\n"
    (tmp_path / "saved_model.pbtxt").write_text(graph.format("train") + graph.format("serve"))
    assert lines(tmp_path) == [2]
    assert lines(tmp_path, tags=("train",)) == [1]
