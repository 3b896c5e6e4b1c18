"""A graph, exported and opened in ONNX Runtime, for the executor's repeated steps."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Timer

import numpy as np
import onnx_ir as ir
import onnxruntime

from graphtool.compare.arrays import differences
from graphtool.export.assembling import assembled
from graphtool.export.nans import picking_among_nans, picks_largest
from graphtool.export.opsets import DEFAULT_OPSET
from graphtool.export.preparing import simplified
from graphtool.export.running import open_session, session_options
from graphtool.export.translation import Translator
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.ops.facts import Fact
from graphtool.ops.traits import V1_CONTROL_FLOW
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import element_count

_AGREEMENT = 1e-3  # Of a result's largest magnitude.


class NotExported(Exception):
    """`names` are the top-level nodes that must stay with the executor."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names


class Engine:
    """`sources` says what each placeholder holds; one with a `handle` is a variable, and stands for its value.

    Those without a value are fed, in order, and `examples` has such feeds. Raises NotExported for nodes that ONNX
    cannot compute, that would not fail where TensorFlow does, or whose size a feed's values decide: no limit of ours
    would bound it.
    """

    def __init__(
        self, graph: Graph, sources: Mapping[Output, Fact], outputs: Sequence[Output], examples: Sequence[Array]
    ) -> None:
        if unbounded := _sized_by_values(graph, sources, examples):
            raise NotExported(unbounded)
        fed = [tensor.name for tensor, fact in sources.items() if fact.value is None]
        graph = simplified(graph, [tensor.name for tensor in outputs])
        b, given = Translator(graph, DEFAULT_OPSET), {}
        for tensor, fact in sources.items():
            if fact.value is None:
                value = b.add_input(b.unique_name(tensor.name), Fact(fact.dims, dtype=fact.dtype))
            else:
                value = b.constant(fact.value, fact.dtype)
            if fact.handle:
                value = replace(b.handle(value), fact=Fact((), dtype=dtypes.resource, handle=fact.handle))
            if node := graph.get(tensor.node.name):
                given[Output(node)] = value
        results = [graph.output(tensor.name) for tensor in outputs]
        b.precise.update(tensor.node for tensor in results)
        tensors = b.translate(graph, given, results)
        for tensor in results:
            b.add_output(b.unique_name("result"), tensors[tensor])
        _guard_recurrent_ops(b)
        model, refused = assembled(b)
        loops = [node for node in ir.traversal.RecursiveGraphIterator(model.graph) if node.op_type == "Loop"]
        is_settled = _lists_follow_from_shapes(loops, examples)
        refused += (each for each in b.unchecked if not (is_settled and _uses_list(each.node)))
        if refused:
            raise NotExported([each.outermost.name for each in refused])
        if picking := picking_among_nans(model.graph):
            raise NotExported([_source_name(node.name or "", graph) for node in picking])
        self.has_loops, self.picks_largest = bool(loops), picks_largest(model.graph)
        self._names = fed
        options = session_options()
        options.intra_op_num_threads = _thread_count()
        # Between two calls NumPy needs the cores, but threads that sleep at once make a quick step a third slower.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "2000")
        self._session = open_session(ir.to_proto(model).SerializeToString(), options)

    def run(self, feeds: Sequence[Array], seconds: float) -> list[Array]:
        """Raises TimeoutError if a loop goes on for that long, and whatever the runtime raises."""
        named = dict(zip(self._names, feeds))
        if not self.has_loops:
            return list(self._session.run(None, named))
        options = onnxruntime.RunOptions()
        timer = Timer(seconds, setattr, (options, "terminate", True))
        timer.daemon = True
        timer.start()
        try:
            return list(self._session.run(None, named, options))
        except Exception as error:
            if options.terminate:
                raise TimeoutError from error
            raise
        finally:
            timer.cancel()


def agrees(got: Array, expected: Array) -> bool:
    """Whether an engine's result can stand for the executor's."""
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    largest = float(np.abs(expected).max(initial=0, where=np.isfinite(expected))) if got.dtype.kind == "f" else 0.0
    atol = _AGREEMENT * (min(largest, 1) + largest / 100)
    positions, _ = differences(got.ravel(), expected.ravel(), _AGREEMENT, atol)
    return not positions.size


def _source_name(name: str, graph: Graph) -> str:
    """An ONNX node has the name of the node that it translates, or a name under that one."""
    while name and name not in graph:
        name = name.rpartition("/")[0]
    return name


def _guard_recurrent_ops(b: Translator) -> None:
    """ONNX Runtime aborts the process if one has no rows or no steps. These reshapes fail first, and copy nothing."""
    for node in list(ir.traversal.RecursiveGraphIterator(b.graph)):
        if node.op_type in ("LSTM", "GRU") and node.graph is not None:
            for sizes in ([-1, 0, 0], [0, -1, 0]):
                inputs = [node.inputs[0], b.value_of(b.constant(sizes))]
                with b.within(node.graph):
                    (guarded,) = b.emit("Reshape", inputs, 1, {})
                node.prepend(node.graph[-1])
                node.replace_input_with(0, guarded)


def _thread_count() -> int:
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0  # 0 lets the runtime count.


def _lists_follow_from_shapes(loops: Sequence[ir.Node], feeds: Sequence[Array]) -> bool:
    """Whether all loops are counted, and no feed can be a count or an index. Then NumPy's run has checked the lists."""
    is_counted = all(loop.inputs[0] is not None for loop in loops)
    return is_counted and not any(feed.dtype.kind != "f" and feed.ndim < 2 for feed in feeds)


def _uses_list(node: Node) -> bool:
    return dtypes.variant in node.signature.input_dtypes


def _sized_by_values(graph: Graph, sources: Mapping[Output, Fact], examples: Sequence[Array]) -> list[str]:
    feeds = iter(examples)
    shapes = {tensor: next(feeds).shape if fact.value is None else fact.dims for tensor, fact in sources.items()}
    given = {x: Fact(dims, dtype=sources[x].dtype) for x, dims in shapes.items() if not sources[x].handle}
    given |= {x: Fact((), dtype=dtypes.resource, handle=fact.handle) for x, fact in sources.items() if fact.handle}
    inference = Inference(graph, use_hints=False, given=given)

    def is_known(tensor: Output) -> bool:
        return element_count(inference.fact(tensor).dims) is not None

    return [
        node.name
        for node in graph
        if node.op not in V1_CONTROL_FLOW
        and node.inputs
        and node.outputs
        and all(is_known(x) and not x.dtype.is_object for x in node.inputs)
        and not is_known(Output(node))
    ]
