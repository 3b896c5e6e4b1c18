import json

import pytest

from graphtool.inspection import describe_op
from graphtool.opdefs.registry import op_names


@pytest.mark.parametrize(
    ("op", "words"),
    [("Conv2D", 'default "NHWC"'), ("While", "While runs"), ("PyFunc", "never runs"), ("TPUCompile", "no kernel")],
)
def test_one_op(cli, op, words):
    assert words in cli("ops", op).stdout


def test_a_signature_as_json(cli):
    document = json.loads(cli("ops", "ConcatV2", "--json").stdout)
    assert document["inputs"][0] == {"name": "values", "type": "N * T"}
    assert document["attrs"][0] == {"name": "N", "type": "int", "minimum": 2}


def test_traits_are_shown(cli):
    assert "It writes files." in cli("ops", "WriteFile").stdout
    assert json.loads(cli("ops", "AddV2", "--json").stdout)["traits"] == ["addition", "commutative", "binary"]


def test_every_signature_is_valid_json():
    assert all(json.dumps(describe_op(op), allow_nan=False) for op in op_names())


def test_a_pattern_lists_ops(cli):
    first = json.loads(cli("ops", "pyfunc*", "--json").stdout)["ops"][0]
    assert first == {"name": "PyFunc", "runs": False, "exports": False}


def test_a_misspelt_op(cli):
    assert "did you mean 'Conv2D'" in cli("ops", "conv2d", status=1).stderr
