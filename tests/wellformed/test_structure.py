import pytest

from graphtool.wellformed.structure import structure_faults
from tests.builders import parse_graph

T = 'attr { key: "T" value { type: DT_FLOAT } }'
X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'


def node(op, *inputs, attrs=T, name="n"):
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {attrs} }}'


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (node("Neg", "x:0", "^x"), []),
        (node("Neg", "x", name="_n"), ["illegal-name"]),
        (X + X, ["duplicate-name"]),
        (node("Acme", "x") + node("Acme", "n:7", name="m") + node("Neg", "m:3", name="k"), ["unknown-op"]),
        (node("AddV2", "gone", "gone") + node("Neg", "x", "^gone", name="m"), ["missing-input"]),
        (node("Neg", "x:1"), ["missing-output"]),
        (node("Neg", "^x", "x"), ["control-before-data"]),
        (node("Neg", "x", "x"), ["input-count"]),
        (node("Assign", "x", "x"), ["type-mismatch"]),
        (node("Neg", "x", attrs=""), ["missing-attr"]),
        (node("Neg", "x", attrs='attr { key: "T" value { i: 1 } }'), ["bad-attr"]),
        (node("Neg", "x", attrs='attr { key: "T" value { type: DT_STRING } }'), ["bad-attr"]),
        (node("AddN", attrs=T + 'attr { key: "N" value { i: 0 } }'), ["bad-attr"]),
        (node("Unpack", "x", attrs=T + 'attr { key: "num" value { i: 4000000000000 } }'), ["bad-attr"]),
        (node("Neg", "x", attrs=T + 'attr { key: "_class" value { list { s: "loc:@y" } } }'), ["missing-colocation"]),
        (node("BatchMatrixInverse", "x") + "versions { producer: 12 }", []),
        (node("BatchMatrixInverse", "x") + "versions { producer: 13 }", ["removed-op"]),
        (node("Neg", "m") + node("Neg", "n", name="m"), ["cycle"]),
        ("versions { bad_consumers: 2474 }", ["bad-version"]),
    ],
)
def test_each_cause_gives_one_finding(text, codes):
    assert [fault.code for fault in structure_faults(parse_graph(X + text))] == codes
