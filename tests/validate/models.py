"""Small models for the tests of validate and diff."""

import shutil
from pathlib import Path

from google.protobuf import text_format

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.validate import validate
from tests.builders import add, constant, parse_graph, placeholder

RECORDED = Path(__file__).parent.parent / "models"
FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
X = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"


def codes(graph, **options):
    """Return the findings as "code" for an error and "code?" for a warning."""
    return [finding.code + "?" * (finding.severity == "warning") for finding in validate(graph, **options)]


def dense(weights=((1.0, 2.0), (3.0, 4.0)), shape=(None, 2)):
    graph = Graph()
    placeholder(graph, "x", shape)
    constant(graph, "w", weights)
    add(graph, "product", "MatMul", "x", "w")
    add(graph, "y", "Relu", "product")
    return graph


def function(name, body="", result="a", arguments="input_arg { name: 'a' type: DT_FLOAT }"):
    signature = f"name: '{name}' {arguments} output_arg {{ name: 'r' type: DT_FLOAT }}"
    return f"library {{ function {{ signature {{ {signature} }} {body} ret {{ key: 'r' value: '{result}' }} }} }}"


def call(name, callee, source="x", field="node", results="DT_FLOAT"):
    return f"""{field} {{ name: '{name}' op: 'PartitionedCall' input: '{source}'
        attr {{ key: 'Tin' value {{ list {{ type: DT_FLOAT }} }} }}
        attr {{ key: 'Tout' value {{ list {{ type: [{results}] }} }} }}
        attr {{ key: 'f' value {{ func {{ name: '{callee}' }} }} }} }}"""


def joined(*parts):
    """Return the graph of several pieces of text, each of which may have a `library`."""
    return Graph.from_graph_def(b"".join(parse_graph(part).as_graph_def().SerializeToString() for part in parts))


def with_meta(graph, text):
    graph.meta = text_format.Parse(text, proto.MetaGraphDef())
    return graph


def signature(inputs="x:0", outputs="y:0", key="serve", stated=""):
    """Inputs and outputs are tensor names with spaces between, and are keyed by their node's name."""
    entries = [
        f"{role} {{ key: '{name.partition(':')[0]}' value {{ name: '{name}' {stated} }} }}"
        for role, names in (("inputs", inputs), ("outputs", outputs))
        for name in names.split()
    ]
    return f"signature_def {{ key: '{key}' value {{ {' '.join(entries)} }} }}"


def copy_of(name, folder):
    return Path(shutil.copytree(RECORDED / name, folder / name))
