import json
from pathlib import Path
from xml.etree import ElementTree

import networkx
import pytest

from graphtool import FileError, Session, load, save
from graphtool.validate import find_models
from tests import hostile_files
from tests.stored_models import MODELS, assert_answers, load_model

DIGITS = Path(__file__).parents[2] / "samples/models/digits.pb"


@pytest.fixture
def text(cli):
    cli("convert", DIGITS, "-o", "digits.graphml")
    return Path("digits.graphml").read_text()


def test_commands_and_networkx_read_it(cli, text):
    cli("diff", DIGITS, "digits.graphml")
    cli("validate", "digits.graphml", "--strict")
    assert json.loads(cli("inspect", "-", "--json", stdin=text).stdout)["encoding"] == "graphml"
    assert networkx.read_graphml("digits.graphml").nodes["hidden/Relu"]["op"] == "Relu"
    ids = [edge.get("id") for edge in ElementTree.fromstring(text).iterfind(".//{*}edge")]
    assert len(set(ids)) == len(ids) > 10
    assert find_models(["."]) == ["digits.graphml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_may_be_saved_by_an_editor(cli, text, encoding):
    edited = text.replace("utf-8", encoding.removesuffix("-sig")).replace("<graphml", "<!-- mine -->\n<graphml")
    Path("edited.xml").write_text(edited, encoding, newline="\r\n")
    cli("diff", DIGITS, "edited.xml")


def test_the_checkpoint_goes_beside_it(cli):
    cli("convert", MODELS / "flow", "-o", "flow.graphml")
    assert str(MODELS) not in Path("flow.graphml").read_text()
    cli("convert", "flow.graphml", "-o", "served")
    for model in map(load, ("flow.graphml", "served")):
        assert_answers("flow", model, Session(model).run)
    assert "GraphML cannot hold the model's 2 assets" in cli("convert", MODELS / "lookup", "-o", "l.graphml").stderr


def test_it_cannot_name_files(cli):
    save(load_model("flow"), "flow.graphml")
    network = networkx.read_graphml("flow.graphml", force_multigraph=True)
    network.graph["files"] = json.dumps(load_model("flow").to_networkx().graph["files"])
    networkx.write_graphml(network, "other.graphml")
    model = load("other.graphml")
    assert (model.origin.path.name, model.contents.assets, model.contents.checkpoint) == ("other.graphml", {}, None)


def test_a_models_text_stays_text(cli):
    save(hostile_files.hostile_names(), "names.graphml")
    tags = {element.tag.partition("}")[2] for element in ElementTree.parse("names.graphml").iter()}
    assert tags == {"graphml", "key", "graph", "node", "edge", "data"}
    assert all(line.isprintable() for line in Path("names.graphml").read_text().split("\n"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<graphml ", '<!DOCTYPE graphml [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml ', "DOCTYPE"),
        ("<graphml ", '<!DOCTYPE graphml [<!ENTITY a SYSTEM "digits.graphml">]><graphml ', "DOCTYPE"),
        ("</graphml>", "", "bad XML"),
        ("utf-8", "no-such", "not valid GraphML"),
        ('"graphtool_format">1', '"graphtool_format">2', "format version 2"),
        ("graphtool_format", "other", "holds no TensorFlow graph"),
        ('"directed"', '"undirected"', "no direction"),
        ('key="slot">0', 'key="slot">first', "not valid GraphML"),
        ('key="op"', 'key="unknown"', "not valid GraphML"),
        ('{"T"', "{T", "'attrs' is no valid JSON"),
        ('{"T"', "[" * 100_000, "'attrs' is no valid JSON"),
        ('source="pixels"', 'source="pixles"', "no `op`"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named(text, old, new, message):
    assert old in text
    Path("bad.graphml").write_text(text.replace(old, new))
    with pytest.raises(FileError, match=message):
        load("bad.graphml")
