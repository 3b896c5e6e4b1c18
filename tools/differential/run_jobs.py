"""Jobs that leave the graph as it is: running it, and inferring its shapes."""

import numpy as np
import tensorflow as tf

import graphtool
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.tensors.shapes import compatible, format_shape, merge
from graphtool.validate.validator import validate
from tools.differential.bench import AGREED, Bench, verdict
from tools.differential.choices import Choices
from tools.differential.sides import Difference, Refusal, require_same, tf_graph, v1
from tools.differential.steps import Trait


def run_job(bench: Bench, choices: Choices) -> str:
    """Fetch a few results. Sometimes feed a tensor in the middle, leave out a feed, or fetch from inside a step."""
    fetches, feeds, is_misshapen = bench.outputs(choices), dict(bench.feeds), False
    for tensor in choices.some(bench.tensors, choices.among(0, 0, 1, 2)):
        dims = choices.among(*[tensor.dims] * 6, tensor.dims[1:], (*tensor.dims[:-1], 5))
        is_misshapen |= dims != tensor.dims and tensor.name not in bench.feeds
        feeds[tensor.name] = choices.array(dims, tensor.dtype)
    for name in choices.some(feeds, choices.among(*[0] * 9, 1)):
        del feeds[name]
    if choices.chance(0.15):
        steady = {tensor.name.partition("/")[0] for tensor in bench.tensors if Trait.UPDATES not in tensor.traits}
        inner = [op for op in bench.imported.get_operations() if op.name.partition("/")[0] in steady]
        op = choices.one(filter(_can_run_alone, inner))
        fetches = [choices.choice([op.name, *(output.name for output in op.outputs if _is_plain(output))])]
    steps = choices.among(1, 2, 3)  # A repeated step sees the last one's updates, and takes the fast paths.
    expected, actual = bench.expected(fetches, feeds, steps), bench.actual(fetches, feeds, steps)
    refusals = [answer.message for answer in (expected, actual) if isinstance(answer, Refusal)]
    if len(refusals) == 1 and f"{fetches[0]}:0" in feeds and f"placeholder tensor '{fetches[0]}'" in refusals[0]:
        return "known: running a fed placeholder as an op does nothing"
    if is_misshapen and len(refusals) == 1 and "annot feed value of shape" in refusals[0]:
        return "known: only one side knows the shape that an inner feed breaks"
    return verdict(require_same("run", fetches, expected, actual))


def _can_run_alone(op: tf.Operation) -> bool:
    """TensorFlow crashes when it is asked to run an Enter."""
    return op.type != "Enter" and not op.op_def.is_stateful and not any(arg.is_ref for arg in op.op_def.input_arg)


def _is_plain(tensor: tf.Tensor) -> bool:
    return tensor.dtype not in (tf.resource, tf.variant) and tensor.op.type != "FusedBatchNormV3"


def shapes_job(bench: Bench, choices: Choices) -> str:
    """Every dtype is TensorFlow's, every shape is as exact as its import finds, and results have those shapes."""
    graph_def = v1.GraphDef.FromString(bench.graph_def.SerializeToString())
    salt = choices.random()
    for node in graph_def.node:
        if node.op == "Placeholder" and (dims := bench.feeds[f"{node.name}:0"].shape):
            static = Choices(f"{salt}/{node.name}").blurred(dims)
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(static).as_proto())
    graph = graphtool.Graph.from_graph_def(graph_def)
    require_valid("shapes", graph)
    inference = Inference(graph)
    require_as_exact("shapes", tf_graph(graph_def), graph, inference)
    names = [tensor.name for tensor in bench.tensors]
    values = bench.expected(names)
    for name, value in () if isinstance(values, Refusal) else zip(names, values):
        if not compatible(dims := inference.fact(graph.output(name)).dims, np.shape(value)):
            raise Difference("shapes: a result has another shape", f"{name}: {np.shape(value)}, not {dims}")
    return AGREED


def require_valid(what: str, graph: graphtool.Graph) -> None:
    if errors := [finding for finding in validate(graph) if finding.severity == "error"]:
        raise Difference(f"{what}: validate finds an error", f"[{errors[0].code}] {errors[0]}")


def require_as_exact(what: str, imported: tf.Graph, graph: graphtool.Graph, inference: Inference) -> None:
    for op in imported.get_operations():
        for tensor, output in zip(op.outputs, graph[op.name].outputs, strict=True):
            if output.dtype.enum != tensor.dtype.as_datatype_enum:
                raise Difference(f"{what}: dtypes differ", f"{tensor.name} is {output.dtype}, not {tensor.dtype}")
            dims, static = inference.fact(output).dims, None if tensor.shape.rank is None else tuple(tensor.shape)
            if not compatible(dims, static) or merge(dims, static) != dims:
                inputs = ", ".join(str(source.shape) for source in op.inputs)
                detail = f"{tensor.name} is {format_shape(dims)}, not {format_shape(static)}; from {inputs}"
                if any(_is_left_unfolded(node, inference) for node in ancestors([output.node])):
                    detail += "; after a constant of unforeseeable size"
                raise Difference(f"{what}: less exact for {op.type}", detail)


def _is_left_unfolded(node: graphtool.Node, inference: Inference) -> bool:
    """Whether only running ops on constants, more than inference does, would tell a size of this node."""
    if not any(fact.dims and None in fact.dims for fact in inference.facts(node)):
        return False
    sources = ancestors([node], lambda reader: [output.node for output in reader.inputs])
    return all(source.inputs or source.op == "Const" for source in sources)
