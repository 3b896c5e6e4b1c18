"""The inputs and outputs that a person would name."""

from collections.abc import Container, Iterable
from functools import cached_property
from typing import Literal, NamedTuple

from graphtool.graph.function import ARGUMENT, RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import reachable
from graphtool.inference.engine import Inference
from graphtool.model.endpoints.auxiliary import STORES, Auxiliary
from graphtool.model.endpoints.dataflow import Dataflow, is_named
from graphtool.model.endpoints.leftovers import bookkeeping, dead_ends, spare_results
from graphtool.model.endpoints.losses import PROBABILITIES, Losses
from graphtool.model.endpoints.unlabelled import cluster_indices, generated_samples
from graphtool.model.object_graph.reader import saved_objects
from graphtool.model.signatures import needed_for, signature_tensors
from graphtool.ops import traits

_INPUTS = traits.PLACEHOLDERS | traits.BATCH_TAKERS | traits.RECEIVES | {ARGUMENT}
_SOURCES = _INPUTS | traits.VARIABLES | traits.CONSTANTS
_FIRST_PORT_ONLY = traits.MERGES | traits.FUSED_BATCH_NORMS | traits.LOSSES
_PLUMBING = frozenset({"flow", "flow_out", "handle", "string_handle"})  # Names of outputs that are floats or strings.


class _Guess(NamedTuple):
    predictions: list[Output]
    scores: list[Output]  # Losses and metrics.
    leftovers: list[Output]


def is_optional(tensor: Output) -> bool:
    """Whether an input has a value unless it is fed."""
    return bool(tensor.node.inputs) and tensor.node.op not in traits.BATCH_TAKERS


class Endpoints:
    """Where there are signatures they decide. Otherwise this goes by how the graph is built."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._auxiliary = Auxiliary(graph)

    def is_auxiliary(self, node: Node) -> bool:
        """Whether a node is part of saving, initializing, training or watching, and not of the model."""
        return node in self._auxiliary

    def inputs(self) -> list[Output]:
        """Return the signatures' inputs and what else their outputs need; else the placeholders, iterators and queues.

        What the predictions need comes first, then labels, what nothing reads, and what has a default. What only
        auxiliary nodes read, such as a learning rate, is left out.
        """
        graph, declared = self._graph, self._declared("inputs")
        if results := self._declared("outputs"):
            needed = needed_for(results, declared)
            others = [tensor for tensor in self._sources if tensor.node in needed]
            return list(dict.fromkeys([*declared, *sorted(others, key=is_optional)]))
        if len(self._sources) == 1 and not declared:
            return self._sources
        first = _needed(self._guess.predictions)
        later = _needed([*self._guess.scores, *self._guess.leftovers], first)
        kept = [x for x in self._sources if x.node in first or x.node in later or not graph.readers(x.node)]
        kept = kept or self._sources
        kept.sort(key=lambda x: (is_optional(x), x.node not in first, x.node not in later))
        return list(dict.fromkeys([*declared, *kept]))

    def outputs(self) -> list[Output]:
        """Return the signatures' outputs; else the predictions, and after them the losses and metrics."""
        return self._declared("outputs") or [*self._guess.predictions, *self._guess.scores]

    def predictions(self) -> list[Output]:
        """Return the outputs less the losses and metrics, unless those are all there is."""
        return self._declared("outputs") or self._guess.predictions or self._guess.scores

    def results(self) -> list[Output]:
        """Return the outputs, and then what else might be one. A check that two graphs agree compares all of these."""
        return self._declared("outputs") or [tensor for group in self._guess for tensor in group]

    def _declared(self, side: Literal["inputs", "outputs"]) -> list[Output]:
        return list(dict.fromkeys(signature_tensors(self._graph, side)))

    @cached_property
    def _sources(self) -> list[Output]:
        graph, tensors = self._graph, []
        for node in graph:
            if node.op in traits.BATCH_TAKERS and node not in self._auxiliary:
                ports = {edge.port for edge in graph.out_edges(node)}
                tensors += [tensor for tensor in _tensors([node]) if tensor.port in ports]
            elif node.op in _INPUTS and node not in self._auxiliary:
                tensors += [Output(node)] if graph.readers(node) or Output(node).dtype.kind != "resource" else []
        return tensors

    @cached_property
    def _guess(self) -> _Guess:
        graph = self._graph
        if marked := [node.inputs[0] for node in graph if node.op == RESULT and node.inputs]:
            return _Guess(marked, [], [])  # It is a part that TensorFlow's runtime has cut out.
        flow = Dataflow(graph, self._auxiliary, self._sources)
        ends = self._ends(flow)
        fed, unfed = [node for node in ends if node in flow.fed], [node for node in ends if node not in flow.fed]
        idle = bookkeeping(flow, unfed)
        unfed = [node for node in unfed if node not in idle and (not graph.readers(node) or self._is_trained(node))]
        predictions, scores = self._fed_outputs(flow, fed)
        predictions = list(dict.fromkeys([*generated_samples(flow), *cluster_indices(flow), *predictions]))
        predictions += self._input_gradients(flow)
        predictions += _outermost_first(node for node in unfed if not fed or is_named(node))
        if not (predictions or scores) and not saved_objects(graph).nodes:
            predictions = ends or [
                node for node in graph if not graph.readers(node) and self._can_be_fetched(node, flow)
            ]
        chosen = {*predictions, *scores}
        rest = [node for node in ends if node not in chosen and (node in flow.fed or not graph.readers(node))]
        return _Guess(_tensors(predictions), _tensors(scores), _tensors(rest))

    def _ends(self, flow: Dataflow) -> list[Node]:
        """Return the results whose values only auxiliary nodes and gradients use."""
        auxiliary, gradients = self._auxiliary.nodes, self._auxiliary.gradients
        ends = [node for node in flow.last_nodes() if self._is_result(node) and self._can_be_fetched(node, flow)]
        spare = spare_results(flow, ends)
        ends = [node for node in ends if node not in spare]
        # One whose shape another needs, or that it waits for, is a step on the way to that.
        readers = self._graph.readers
        if any(reader not in auxiliary and reader not in gradients for node in ends for reader in readers(node)):
            leading = [node for node in ends if node in flow.fed] or ends
            on_the_way = _needed_by(node for node in leading if gradients.keys().isdisjoint(node.sources()))
            ends = [node for node in ends if node not in on_the_way]
        return ends

    def _fed_outputs(self, flow: Dataflow, ends: list[Node]) -> tuple[list[Node], list[Node]]:
        stored = [x.node for node in flow.fed if node.op in traits.UPDATES for x in node.inputs]  # As metrics are.
        losses = Losses(flow, [*ends, *stored])
        scores = [node for node in ends if node in losses.scores]
        others = [node for node in ends if node not in losses.scores and not self._is_statistic(node)]
        dead = dead_ends(flow, [*others, *scores])
        others = [node for node in others if node not in dead]
        if self._auxiliary.training:  # A total is then a loss, also where it has no labels.
            scores += filter(losses.is_total, others)
            others = [node for node in others if not losses.is_total(node)]
        judges = [node for node in scores if node in losses.scores or not others]
        judges += filter(losses.scores.__contains__, stored)
        behind = set(losses.predictions_behind(judges or ([] if others else filter(losses.is_total, ends))))
        if behind:
            superseded = _needed_by([*others, *behind])
            others += (n for n in self._graph if n in behind and (n not in superseded or n.op in PROBABILITIES))
        predictions = sorted(_outermost_first(dict.fromkeys(others)), key=losses.judged.__contains__)
        return predictions, scores

    def _input_gradients(self, flow: Dataflow) -> list[Node]:
        """Return the unread gradient of each input, as for a saliency map. It is told by its name and its shape."""
        graph, gradients = self._graph, self._auxiliary.gradients
        by_origin: dict[str, list[Node]] = {}  # By the forward node, or "" for the sum over several.
        for node, scope in gradients.items():
            if node in flow.fed and not graph.readers(node) and self._can_be_fetched(node, flow):
                by_origin.setdefault(node.name.removeprefix(scope).rpartition("_grad/")[0], []).append(node)
        facts, found = Inference(graph), []
        for tensor in flow.inputs if by_origin else ():
            origins = ("", *(reader.name for reader in graph.readers(tensor.node)))
            candidates = (node for origin in origins for node in by_origin.get(origin, ()))
            found += [node for node in candidates if facts.fact(Output(node)).dims == facts.fact(tensor).dims][:1]
        return list(dict.fromkeys(found))

    def _is_result(self, node: Node) -> bool:
        if node.op in _SOURCES or node in self._auxiliary or node.name.endswith("/pred_id"):
            return False
        if "/update_" in node.name and self._is_trained(node):  # An optimizer works out one variable's step there.
            return False
        if node.op in traits.WEIGHT_READS and node.inputs:
            source = node.inputs[0].node
            is_weight = source.op in traits.VARIABLES or (source.op == "Const" and node.name.endswith("/read"))
            return not is_weight and source not in self._auxiliary.nodes
        return not any(reader.op in STORES or reader.op == "Assert" for reader in self._graph.readers(node))

    def _can_be_fetched(self, node: Node, flow: Dataflow) -> bool:
        return node not in self._auxiliary.nodes and flow.has_one_value(node) and bool(_tensors([node]))

    def _is_statistic(self, node: Node) -> bool:
        return any(reader.op in traits.SCALAR_SUMMARIES for reader in self._graph.readers(node))

    def _is_trained(self, node: Node) -> bool:
        return not self._auxiliary.training.keys().isdisjoint(self._graph.readers(node))


def _needed(tensors: Iterable[Output], done: Container[Node] = ()) -> set[Node]:
    """Return the nodes from the inputs to these tensors. What fills a queue or makes an iterator is not among them."""

    def sources(node: Node) -> list[Node]:
        found = [] if node.op in traits.BATCH_TAKERS else node.sources()
        return [source for source in found if source not in done] if done else found

    return set(reachable((tensor.node for tensor in tensors), sources))


def _needed_by(nodes: Iterable[Node]) -> set[Node]:
    return _needed(Output(source) for node in nodes for source in node.sources())


def _outermost_first(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.name.count("/"))


def _tensors(nodes: Iterable[Node]) -> list[Output]:
    """Return the nodes' tensors that hold data, and so no handles."""
    tensors = []
    for node in nodes:
        if (signature := node.find_signature()) is None:
            tensors.append(Output(node))
            continue
        ports = list(enumerate(zip(signature.output_dtypes, signature.output_labels())))
        for port, (dtype, (name, _)) in ports[: 1 if node.op in _FIRST_PORT_ONLY else None]:
            is_plumbing = name in _PLUMBING and node.op not in node.graph.library
            tensors += [] if is_plumbing or dtype.kind in ("resource", "variant") else [Output(node, port)]
    return tensors
