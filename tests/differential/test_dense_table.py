"""A dense table saves a matrix of keys, but TensorFlow's import takes keys only as a vector or of unknown rank."""

import numpy as np

from graphtool import Graph, Session, proto
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.inference.engine import Inference
from graphtool.rewrite.freezing.freeze import freeze
from tests.builders import add, constant, placeholder

TYPES = {"Tin": "int64", "Tout": "int64"}


def test_a_frozen_dense_table_hides_the_rank_of_its_keys(tmp_path):
    graph = Graph()
    for name, value in {"empty": 0, "deleted": -2, "default": -1}.items():
        constant(graph, name, np.int64(value))
    for name, value in {"prefix": "model", "keys": ["table-keys", "table-values"], "slices": ["", ""]}.items():
        constant(graph, name, value)
    placeholder(graph, "x", (None,), "int64")
    add(
        graph,
        "table",
        "MutableDenseHashTableV2",
        "empty",
        "deleted",
        key_dtype="int64",
        value_dtype="int64",
        shared_name="t",
    )
    add(graph, "y", "LookupTableFindV2", "table", "x", "default", **TYPES)
    add(graph, "saved", "RestoreV2", "prefix", "keys", "slices", dtypes=["int64", "int64"])
    add(graph, "restore", "LookupTableImportV2", "table", "saved:0", "saved:1", **TYPES)
    graph.meta = proto.MetaGraphDef(saver_def={"filename_tensor_name": "prefix:0", "restore_op_name": "restore"})
    buckets = {"table-keys": np.int64([[0], [1], [2], [0]]), "table-values": np.int64([[0], [5], [6], [0]])}

    frozen = freeze(graph, ["y"], checkpoint=write_checkpoint(tmp_path / "model", buckets))

    (fill,) = (node for node in frozen if node.op == "LookupTableImportV2")
    assert Inference(frozen, precise=False).fact(fill.inputs[1]).dims is None
    with Session(frozen) as session:
        session.run("init_all_tables")
        assert session.run("y:0", {"x": [2, 1, 3]}).tolist() == [6, 5, -1]
