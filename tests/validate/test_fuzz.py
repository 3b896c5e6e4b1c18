"""Seeded mutations of real models must give findings or a refusal, never another exception."""

import random
from collections.abc import Mapping
from contextlib import suppress

import pytest

from graphtool import FileError, load, proto
from graphtool.diagnostics.catalog import catalog
from graphtool.diff import diff, diff_signatures
from graphtool.graph.graph import Graph
from graphtool.validate import validate
from tests.fuzzing import rounds
from tests.validate.models import RECORDED

MODELS = ["flow", "lookup", "ref/model.meta", "functional/model.meta"]
NUMBERS = [-2, -1, 0, 1, 2, 7, 2**20, 2**31 - 1]
OPS = ["Merge", "Switch", "Enter", "Exit", "NextIteration", "Const", "If", "While", "_Arg", "_Retval", "ReadFile", ""]


def fields_in(message):
    """Return every field that is set, at any depth, with the message that has it."""
    fields, pending = [], [message]
    for owner in pending:
        for field, value in owner.ListFields():
            fields.append((owner, field, value))
            if isinstance(value, Mapping):
                pending += [value[key] for key in sorted(value) if hasattr(value[key], "ListFields")]
            elif field.message_type is not None:
                pending += [value] if hasattr(value, "ListFields") else value
    return fields


def mutate(message, chance):
    fields = fields_in(message)
    words = [value for _, _, value in fields if isinstance(value, str)]
    for owner, field, value in chance.sample(fields, chance.randint(1, 12)):
        if chance.random() < 0.2:
            owner.ClearField(field.name)
        elif isinstance(value, str):
            setattr(owner, field.name, chance.choice(OPS if field.name == "op" and chance.random() < 0.5 else words))
        elif isinstance(value, bytes):
            setattr(owner, field.name, chance.randbytes(chance.randint(0, 9)))
        elif type(value) is int:
            with suppress(ValueError):
                setattr(owner, field.name, chance.choice(NUMBERS))
        elif isinstance(value, Mapping) and value:
            del value[chance.choice(sorted(value))]
        elif field.name == "input" and value:
            value[chance.randrange(len(value))] = (
                chance.choice(["", "^"]) + chance.choice(words) + chance.choice(["", ":1"])
            )
        elif hasattr(value, "append") and value:
            value.append(chance.choice(value))


@pytest.mark.parametrize("model", MODELS)
def test_mutated_messages(model):
    original = load(RECORDED / model)
    whole = proto.MetaGraphDef.FromString(original.meta.SerializeToString())
    whole.meta_info_def.ClearField("stripped_op_list")
    whole.graph_def.CopyFrom(original.as_graph_def())
    findings = 0
    for seed in rounds(12):
        meta = proto.MetaGraphDef.FromString(whole.SerializeToString())
        mutate(meta, random.Random(seed))
        graph = Graph.from_graph_def(meta.graph_def)
        graph.meta, graph.origin = meta, original.origin
        found = validate(graph, run=True)
        assert {finding.code for finding in found} <= catalog().keys(), seed
        findings += len(found)
        diff(original, graph)
        diff_signatures(graph, original)
    assert findings


def test_mutated_bytes(tmp_path):
    original = load(RECORDED / "flow").as_graph_def().SerializeToString(deterministic=True)
    loaded = 0
    for seed in rounds(48):
        chance, data = random.Random(seed), bytearray(original)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(7)
        (tmp_path / "graph.pb").write_bytes(data)
        with suppress(FileError):
            validate(load(tmp_path / "graph.pb"))
            loaded += 1
    assert loaded
