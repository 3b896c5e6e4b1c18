"""Exporting small graphs, and running them in ONNX Runtime."""

from collections import Counter

import numpy as np
import onnx
import onnx_ir as ir

import graphtool
from graphtool.export.assembling import subgraphs
from graphtool.export.running import run_once
from tests.builders import add, constant, placeholder


def run_onnx(model, feeds):
    """Check an `onnx_ir.Model` and return its results by name. Strings are bytes on both sides."""
    message = ir.to_proto(model)
    if all(value.shape is not None for value in (*model.graph.inputs, *model.graph.outputs)):
        onnx.checker.check_model(message, full_check=True)
    return run_once(message.SerializeToString(), feeds)


def op_counts(graph):
    """Count the ONNX ops of an `onnx_ir.Graph`, in subgraphs too."""
    counts = Counter(node.op_type for node in graph)
    return sum((op_counts(inner) for node in graph for inner in subgraphs(node)), counts)


def exported_ops(graph, outputs, *feeds, tolerance=1e-4, **options):
    """Export a graph, hold it to our executor on each dict of feeds, and return its `op_counts`."""
    names = {f"out{index}": getattr(output, "name", output) for index, output in enumerate(outputs)}
    exported = graphtool.to_onnx(graph, outputs=names, **options)
    for each in feeds:
        wanted = graphtool.Session(graph, fast_paths=False).run(names, each)
        got = run_onnx(exported.model, {name: value for name, value in each.items() if name in exported.inputs})
        for key, array in wanted.items():
            assert (got[key].dtype, got[key].shape) == (array.dtype, array.shape), key
            if array.dtype.kind == "f":
                np.testing.assert_allclose(got[key], array, tolerance, tolerance)
            else:
                assert got[key].tolist() == array.tolist(), key
    return op_counts(exported.model.graph)


def one_op(op, *inputs, **attrs):
    """Return a graph and the outputs of its one op. A (name, shape, dtype) is fed, and all else is constant."""
    graph = graphtool.Graph()
    names = [
        (placeholder(graph, *each) if isinstance(each, tuple) else constant(graph, f"c{at}", each)).name
        for at, each in enumerate(inputs)
    ]
    return graph, add(graph, "y", op, *names, **attrs).outputs


def texts(*items):
    return np.array([item.encode() for item in items], object)
