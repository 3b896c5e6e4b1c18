import time
from types import SimpleNamespace

import numpy as np
import pytest

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.graph.graph import Graph
from graphtool.opdefs.values import encode_value
from graphtool.ops.families.debug.printing import assertion, print_and_pass, timestamp
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array


def node(name, op, *inputs, **attrs):
    return proto.NodeDef(name=name, op=op, input=inputs, attr={key: encode_value(v) for key, v in attrs.items()})


def constant(name, value, dtype):
    return node(name, "Const", value=as_array(value, dtype), dtype=dtype)


def session_of(*nodes, **options):
    return Session(Graph.from_graph_def(proto.GraphDef(node=nodes).SerializeToString()), **options)


def test_a_false_assertion_shows_its_data():
    data = [as_array("too\nbig"), np.arange(5, dtype=np.float32) / 2]
    assertion(np.array(True), data, summarize=3)
    with pytest.raises(OpError, match=r"assertion failed: \[too\\nbig\] \[0 0.5 1\.\.\.\]"):
        assertion(np.array(False), data, summarize=3)


def test_print_passes_its_input_on_and_speaks_only_the_first_times():
    lines, value = [], np.array([1, 2])
    context = SimpleNamespace(node_state={}, log=lines.append)
    for _ in range(3):
        assert print_and_pass(value, [value], message="x=", first_n=2, summarize=3, context=context) is value
    assert lines == ["x=[1 2]"] * 2


def test_print_goes_to_the_log_even_if_it_names_a_file(tmp_path):
    lines = []
    printing = node("print", "PrintV2", "text", output_stream=f"file://{tmp_path}/out")
    session_of(constant("text", "hello", dtypes.string), printing, log=lines.append).run("print")
    assert (lines, list(tmp_path.iterdir())) == (["hello"], [])


def test_summaries_accept_anything_and_write_nothing(tmp_path):
    session = session_of(
        constant("folder", str(tmp_path), dtypes.string),
        constant("nan", np.nan, dtypes.float32),
        constant("one", 1, dtypes.int32),
        node("histogram", "HistogramSummary", "folder", "nan", T=dtypes.float32),
        node("writer", "SummaryWriter"),
        node("create", "CreateSummaryFileWriter", "writer", "folder", "one", "one", "folder"),
    )
    assert session.run(["histogram:0", "create"])[0].item() == b""
    assert not list(tmp_path.iterdir())


def test_timestamp_is_the_time_in_seconds():
    assert time.time() <= timestamp() <= time.time()
