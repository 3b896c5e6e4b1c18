import numpy as np
import pytest

import graphtool
from graphtool import Graph, GraphError
from graphtool.tensors.dtypes import as_dtype
from tests.builders import add, constant, placeholder
from tests.export.harness import op_counts, run_onnx, texts

WORDS, NUMBERS = texts("", "a", "日本"), np.int64([-1, 2**62 + 1, 7])


def with_table(op, keys, values, default, *markers, **attrs):
    """`init_all_tables` fills the table, and `y` looks `x` up in it."""
    graph, types = Graph(), {"Tin": as_dtype(keys.dtype), "Tout": as_dtype(values.dtype)}
    names = [constant(graph, f"marker{at}", marker).name for at, marker in enumerate(markers)]
    add(graph, "table", op, *names, key_dtype=types["Tin"], value_dtype=types["Tout"], **attrs)
    constant(graph, "keys", keys), constant(graph, "values", values), constant(graph, "default", default)
    add(graph, "fill", "LookupTableInsertV2" if markers else "LookupTableImportV2", "table", "keys", "values", **types)
    add(graph, "init_all_tables", "NoOp", "^fill")
    placeholder(graph, "x", (None, None), types["Tin"])
    add(graph, "y", "LookupTableFindV2", "table", "x", "default", **types)
    return graph


def looked_up(graph, keys):
    model = graphtool.to_onnx(graph, outputs={"out": "y"}).model
    return run_onnx(model, {"x": keys[None]})["out"][0], op_counts(model.graph)


@pytest.mark.parametrize("keys", [WORDS, NUMBERS, np.int32([3, -4, 5])], ids=lambda x: x.dtype.name)
@pytest.mark.parametrize(
    "values",
    [WORDS, NUMBERS, np.float32([0.1, np.inf, -2]), np.float64([0.1, 1e300, 3]), np.array([True, False, True])],
    ids=lambda x: x.dtype.name,
)
@pytest.mark.parametrize("count", [0, 2])
def test_a_table_gives_its_values_or_the_default(keys, values, count):
    got, _ = looked_up(with_table("HashTableV2", keys[:count], values[:count], values[2:].reshape(())), keys)
    assert (got.dtype, got.tolist()) == (values.dtype, values[[0, 1, 2] if count else [2, 2, 2]].tolist())


def test_a_vocabulary_is_one_node():
    assert looked_up(with_table("HashTableV2", WORDS, NUMBERS, np.int64(0)), WORDS)[1] == {"LabelEncoder": 1}


@pytest.mark.parametrize(
    ("op", "markers"), [("MutableHashTableOfTensorsV2", ()), ("MutableDenseHashTableV2", np.int64([0, 1]))]
)
def test_a_mutable_table_that_only_the_setup_changes_gives_rows(op, markers):
    graph = with_table(op, NUMBERS[:2], np.float32([[1, 2], [3, 4]]), np.float32([8, 9]), *markers, value_shape=(2,))
    assert looked_up(graph, NUMBERS)[0].tolist() == [[1, 2], [3, 4], [8, 9]]


def test_a_step_that_inserts_is_refused():
    graph = with_table("MutableHashTableV2", NUMBERS, NUMBERS, np.int64(0))
    add(graph, "insert", "LookupTableInsertV2", "table", "x", "x", Tin="int64", Tout="int64")
    add(graph, "after", "Identity", "y", "^insert")
    with pytest.raises(GraphError, match=r"insert|table"):
        graphtool.to_onnx(graph, outputs={"out": "after"})


def test_a_table_that_nothing_fills_is_refused():
    graph = with_table("HashTableV2", WORDS, NUMBERS, np.int64(0))
    graph.remove_nodes([graph["init_all_tables"], graph["fill"]])
    with pytest.raises(GraphError, match="table"):
        graphtool.to_onnx(graph, outputs={"out": "y"})
