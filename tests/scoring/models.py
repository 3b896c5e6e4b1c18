"""Small models for scoring, and files of rows."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from graphtool import Graph
from graphtool.scoring.parts import CsvPart
from tests.builders import add, constant, placeholder


def written(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(name)


def echo(**inputs):
    """Each input `x`, given as (dtype, shape), comes out as `x_out`."""
    graph = Graph()
    for name, (dtype, shape) in inputs.items():
        placeholder(graph, name, shape, dtype)
        add(graph, f"{name}_out", "Identity", name)
    return graph


def people():
    return echo(age=("float32", (None,)), town=("string", (None,)))


def parsing():
    """It parses a required float `age`, an integer `kids` that defaults to 9, and sparse strings `tags`."""
    graph = Graph()
    placeholder(graph, "examples", (None,), "string")
    values = {"names": np.empty(0, object), "k0": "tags", "k1": "age", "k2": "kids"}
    for name, value in (values | {"d1": np.empty(0, np.float32), "d2": np.int64(9)}).items():
        constant(graph, name, value)
    types = {"sparse_types": ["string"], "Tdense": ["float32", "int64"], "dense_shapes": [(), ()]}
    add(graph, "parse", "ParseExample", "examples", *values, "d1", "d2", Nsparse=1, Ndense=2, **types)
    constant(graph, "pad", "")
    add(graph, "tags", "SparseToDense", "parse:0", "parse:2", "parse:1", "pad", T="string", Tindices="int64")
    add(graph, "age", "Identity", "parse:3")
    add(graph, "kids", "Identity", "parse:4")
    return graph


def summing(size=None):
    """`train` adds the batch's sum, `loss`, to the variable `total`."""
    graph = Graph()
    placeholder(graph, "x", (size,))
    add(graph, "total", "VariableV2", dtype="float32", shape=())
    constant(graph, "zero", 0.0)
    constant(graph, "axis", 0)
    add(graph, "init", "Assign", "total", "zero")
    add(graph, "loss", "Sum", "x", "axis")
    add(graph, "update", "AssignAdd", "total", "loss")
    add(graph, "train", "NoOp", "^update")
    return graph


def parsing_sequences():
    """It takes one SequenceExample, with a required float `age` and a list `steps` of pairs of floats."""
    graph = Graph()
    placeholder(graph, "record", None, "string")
    values = {"missing": np.empty(0, object), "k0": "age", "k1": "steps", "d0": np.empty(0, np.float32), "name": ""}
    for name, value in values.items():
        constant(graph, name, value)
    context = {"Ncontext_dense": 1, "Tcontext_dense": ["float32"], "context_dense_shapes": [()]}
    lists = {"Nfeature_list_dense": 1, "feature_list_dense_types": ["float32"], "feature_list_dense_shapes": [(2,)]}
    sparse = {"Ncontext_sparse": 0, "Nfeature_list_sparse": 0}
    add(graph, "parse", "ParseSingleSequenceExample", "record", *values, **context, **lists, **sparse)
    constant(graph, "axes", [0, 1])
    add(graph, "sum", "Sum", "parse:1", "axes")
    add(graph, "total", "AddV2", "parse:0", "sum")
    return graph


class DyingPart(CsvPart):
    """The first process to write some rows then dies."""

    def add(self, places, results):
        super().add(places, results)
        with suppress(FileExistsError):
            Path("died").touch(exist_ok=False)
            os._exit(1)
