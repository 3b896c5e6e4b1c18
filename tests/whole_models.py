"""Small models with variables, functions, tables and assets, and the ways to ask them something."""

from pathlib import Path

import numpy as np

import graphtool
from graphtool import Graph, Session, TensorSpec, load, raw_ops, save
from graphtool.model.initializers import run_on_load
from graphtool.model.object_graph.reader import own_functions
from graphtool.model.signatures import SignatureTensors
from graphtool.validate import validate
from tests.builders import add, constant, placeholder

X = np.float32([[1, -2], [-3, 4]])


def dense_model(path, scale, key="x", out="y"):
    """out = 2 * relu(key * scale), as a Module whose `serve` its signature calls. Its `other` is a traced copy."""
    model = graphtool.Module()
    model.kernel = graphtool.Variable(np.full(2, scale, np.float32), name="hidden/kernel")
    model.spare = graphtool.Variable(np.full(2, 10, np.float32), name="spare")

    def layers(x):
        return {
            out: raw_ops.Relu(features=raw_ops.Mul(x=x, y=model.kernel, name="net/hidden/Mul"), name="net/hidden/Relu")
            * 2
        }

    for name in ("serve", "other"):
        setattr(model, name, graphtool.function(layers, input_signature=[TensorSpec((None, 2), "float32", key)]))
    graphtool.saved_model.save(model, path, signatures=model.serve)
    return load(path)


def dense_answer(x, scale):
    return 2 * np.maximum(x * scale, 0)


def word_model(path, words, init=True):
    """The position of `word` among these words, from a table that a TensorFlow 1 init op fills from an asset."""
    Path(f"{path}_files").mkdir()
    Path(f"{path}_files/words.txt").write_text("".join(f"{word}\n" for word in words))
    graph = Graph()
    types = {"key_dtype": "string", "value_dtype": "int64", "shared_name": "words"}
    table = graphtool.Output(graph.add_node("table", "HashTableV2", attrs=types))
    constant(graph, "file", np.array(b"words.txt", object))
    columns = {"key_index": -2, "value_index": -1}
    fill = graph.add_node("fill", "InitializeTableFromTextFileV2", [table, graph.output("file")], columns)
    placeholder(graph, "word", (None,), "string")
    constant(graph, "unknown", np.int64(-1))
    add(graph, "index", "LookupTableFindV2", "table", "word", "unknown", Tin="string", Tout="int64")
    graphtool.add_signature(graph, {"word": "word"}, {"index": "index"})
    if init:
        run_on_load(graph, [fill])
    save(graph, f"{path}_files/model.meta")
    save(load(f"{path}_files/model.meta"), path)
    return load(path)


def served(graph, key="serving_default", **feeds):
    signature = SignatureTensors(graph, key)
    assert set(feeds) == set(signature.inputs)
    return Session(graph).run(signature.outputs, {signature.inputs[name]: value for name, value in feeds.items()})


def written(graph, path="out"):
    """Save and load a model, which must have none of the faults that loaders mind."""
    save(graph, path)
    model = load(path)
    assert [str(finding) for finding in validate(model)] == []
    return model


def functions_of(graph):
    return sorted(own_functions(graph.meta.object_graph_def).values())
