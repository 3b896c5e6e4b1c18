"""Short ways to write the graphs that tests need."""

from google.protobuf import text_format

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array


def parse_graph(text):
    return Graph.from_graph_def(text_format.Parse(text, proto.GraphDef()))


def add(graph, name, op, *inputs, device="", **attrs):
    """Add a node whose inputs are names ("^x" for control). An attr T defaults to the first input's type."""
    data = [graph.output(source) for source in inputs if not source.startswith("^")]
    control = [graph.node(source) for source in inputs if source.startswith("^")]
    spec = graph.library.find_spec(op)
    if data and spec is not None and spec.attr_kinds.get("T") == "type":
        attrs.setdefault("T", data[0].dtype.base)
    return graph.add_node(name, op, data, attrs, control, device)


def constant(graph, name, value, *controls, **attrs):
    array = as_array(value)
    return add(graph, name, "Const", *controls, value=array, dtype=dtypes.as_dtype(array.dtype), **attrs)


def placeholder(graph, name, shape=None, dtype="float32", **attrs):
    return add(graph, name, "Placeholder", dtype=dtype, shape=shape, **attrs)


def counting_loop(graph, scope, start, limit, step):
    """Add the v1 loop `x = start; while x < limit: x += step`, whose result is `<scope>/exit`."""
    frame = {"frame_name": scope}
    add(graph, f"{scope}/enter", "Enter", start, **frame)
    add(graph, f"{scope}/limit", "Enter", limit, is_constant=True, **frame)
    add(graph, f"{scope}/step", "Enter", step, is_constant=True, **frame)
    merge = add(graph, f"{scope}/merge", "Merge", f"{scope}/enter", f"{scope}/enter", N=2)
    add(graph, f"{scope}/less", "Less", f"{scope}/merge", f"{scope}/limit")
    add(graph, f"{scope}/cond", "LoopCond", f"{scope}/less")
    add(graph, f"{scope}/switch", "Switch", f"{scope}/merge", f"{scope}/cond")
    add(graph, f"{scope}/add", "AddV2", f"{scope}/switch:1", f"{scope}/step")
    add(graph, f"{scope}/next", "NextIteration", f"{scope}/add")
    graph.update_node(merge, inputs=[merge.inputs[0], graph.output(f"{scope}/next")])
    return add(graph, f"{scope}/exit", "Exit", f"{scope}/switch:0")
