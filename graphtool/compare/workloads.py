"""The steps that stand for using a model, and seeded feeds for them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.branches import branch_depths
from graphtool.graph.frames import Frames
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import asset_files
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.endpoints import Endpoints
from graphtool.model.names import Names
from graphtool.model.signatures import SignatureTensors, find_output, signature_keys
from graphtool.ops.traits import PLACEHOLDERS, SWITCHES
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.runtime.feeding.random_feeds import random_feeds, random_value
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape


class Workload(NamedTuple):
    """`inputs` and `outputs` map a signature's keys to tensor names; without a signature, the keys are those names."""

    signature: str | None
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    shapes: Mapping[Output, Shape] = {}


def workloads(graph: Graph) -> list[Workload]:
    """Return one for each signature or, in a graph without any, one for its likely outputs."""
    signatures = [SignatureTensors(graph, key) for key in signature_keys(graph)]
    if signatures:
        return [Workload(each.key, each.inputs, each.outputs, each.input_shapes()) for each in signatures]
    outputs = Endpoints(graph).results()
    live = always_computed(ancestors(output.node for output in outputs))
    return [Workload(None, {}, {output.name: output.name for output in outputs if output in live})]


def always_computed(order: Iterable[Node]) -> dict[Output, None]:
    """Return the tensors that can be fetched whatever the feeds: those in no loop or branch, less the handles."""
    nodes = list(order)
    frames, depths = Frames(nodes), branch_depths(nodes, lambda _predicate: None)
    plain = (node for node in nodes if frames.of.get(node) is frames.root and not depths[node])
    tensors = (tensor for node in plain if node.op not in SWITCHES and node.find_signature() for tensor in node.outputs)
    return dict.fromkeys(tensor for tensor in tensors if tensor.dtype.kind not in ("resource", "variant"))


def seeded_feeds(graph: Graph, workload: Workload, *, seed: int = 0, fed: Iterable[str] = ()) -> dict[str, Array]:
    """Return a value, by tensor name, for all that the workload needs beyond `fed` and the model's assets."""
    assets = [asset.tensor_info.name for asset in asset_files(graph.meta)] if graph.meta else []
    given = {graph.output(name) for name in (*fed, *assets)}
    # A signature may feed a tensor in the middle, as with an Example parser's outputs.
    inputs = (graph.output(name) for name in workload.inputs.values())
    inner = [tensor for tensor in inputs if tensor not in given and tensor.node.op not in PLACEHOLDERS]
    shapes = StaticShapes(graph)
    feeds = {tensor.name: random_value(tensor.name, tensor.dtype.base, shapes.of(tensor), seed) for tensor in inner}
    return feeds | random_feeds(graph, workload.outputs.values(), [*given, *inner], seed=seed, shapes=workload.shapes)


def with_plain_names(graph: Graph, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """Respell feeds as input keys or top-level tensors. A name that means nothing stays, for the caller to report.

    Raises GraphError for a tensor inside a function, which need not have a counterpart in the graph to compare with.
    """
    keys = {key for each in signature_keys(graph) for key in SignatureTensors(graph, each).inputs}
    plain = {text: value for text, value in feeds.items() if text in keys or find_output(graph, text)}
    for text in (text for text in feeds if text not in plain):  # They come last, so KEY@SIGNATURE wins over KEY.
        try:
            place = Names(graph).place(text, "inputs")
        except GraphError as error:
            if error.diagnostics[0].code != "unknown-name":
                raise
            plain[text] = feeds[text]
            continue
        if place.calls != ():
            hint = "feed the model's inputs; or inline first, with `optimize(passes=['inline-calls'])`"
            raise GraphError("bad-feed", f"{text!r} lies inside a function, so a comparison cannot feed it", hint=hint)
        plain[f"{place.node.name}:{place.port or 0}"] = feeds[text]
    return plain
