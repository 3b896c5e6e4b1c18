"""Ops that reach outside the model: files, the network, Python. An ordinary saver and the model's assets pass."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from graphtool.diagnostics import Diagnostic
from graphtool.graph.calls import CallSite, call_sites, functions_under, reachable_functions
from graphtool.graph.function import ARGUMENT
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import asset_files
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import (
    CHECKPOINT_READERS,
    CHECKPOINT_WRITERS,
    OUTSIDE_EFFECTS,
    PATH_SLOTS,
    PYTHON_CALLBACKS,
    SAME_ELEMENTS,
)
from graphtool.validate.grouping import grouped, warning
from graphtool.validate.node_index import NodeIndex
from graphtool.validate.policy import Policy

_CODES = {"network": "network-op", "python-callback": "python-op", "foreign-code": "foreign-code"}
_PASSING_ON = (SAME_ELEMENTS - {"IdentityN"}) | {"ReadVariableOp"}


def safety_findings(index: NodeIndex, policy: Policy) -> Iterator[Diagnostic]:
    return grouped(_occurrences(index, policy))


def _occurrences(index: NodeIndex, policy: Policy) -> Iterator[tuple[Diagnostic, Node]]:
    saver, assets = _Saver(index), _AssetPaths(index)
    for op, nodes in index.by_op.items():
        if op not in index.graph.library and policy.denies(op):
            denial = Diagnostic("denied-op", f"the op {op} is denied", hint="remove it, or change `deny_ops=`")
            yield from ((denial, node) for node in nodes)
        elif op in OUTSIDE_EFFECTS and not policy.allows(op):
            finding = _finding(op)
            for node in nodes:
                if not (_is_disarmed(node) or saver.owns(node) or assets.are_all_read_by(node)):
                    yield finding, node


def _finding(op: str) -> Diagnostic:
    effect = OUTSIDE_EFFECTS[op]
    hint = f"if you trust the model and this is intended, pass `allow_ops=` {op}"
    if op in PYTHON_CALLBACKS:
        hint = "the callback is not in the file, so no other process can run it; rewrite it with TensorFlow ops"
    aside = ", and it is no part of an ordinary saver" if op in CHECKPOINT_READERS | CHECKPOINT_WRITERS else ""
    return warning(_CODES.get(effect.name, "file-op"), f"{op} {effect.meaning}{aside}", hint)


def _is_disarmed(node: Node) -> bool:
    """Some ops touch a file only when they are given one."""
    if node.op == "PrintV2":
        return not node.attrs.of_kind("output_stream", "string", "").startswith("file://")
    if node.op.startswith("Debug"):
        return not node.attrs.of_kind("debug_urls", "list(string)")
    if node.op == "FixedUnigramCandidateSampler":
        return not node.attrs.of_kind("vocab_file", "string")
    if node.op.startswith("CacheDataset") and len(node.inputs) > 1 and node.inputs[1].node.op == "Const":
        name = node.inputs[1].node.attrs.of_kind("value", "tensor")
        return name is not None and not name.proto.tensor_content and not any(name.proto.string_val)
    return False


class _Saver:
    """A checkpoint op is ordinary if it runs only when someone asks to save or to restore."""

    def __init__(self, index: NodeIndex) -> None:
        self._index = index

    def owns(self, node: Node) -> bool:
        if node.op not in CHECKPOINT_READERS and node.op not in CHECKPOINT_WRITERS:
            return False
        place = node.graph.function_name or node
        return place not in self._served and not (node.op in CHECKPOINT_WRITERS and place in self._loading)

    def _with_functions(self, nodes: Iterable[Node]) -> set[Node | str]:
        return {*nodes, *functions_under(nodes, self._index.graph)}

    @cached_property
    def _served(self) -> set[Node | str]:
        """A SavedModel's methods count too, because Python callers run them."""
        graph = self._index.graph
        return {*self._with_functions(self._index.served), *reachable_functions(graph, _methods(graph))}

    @cached_property
    def _loading(self) -> set[Node | str]:
        graph = self._index.graph
        restore = graph.meta and graph.get(split_name(graph.meta.saver_def.restore_op_name)[0])
        return self._with_functions(ancestors([restore] if restore else []))


def _methods(graph: Graph) -> list[str]:
    objects = graph.meta.object_graph_def.nodes if graph.meta else ()
    return [name for item in objects for name in item.function.concrete_functions]


class _AssetPaths:
    """Follows a path back through variables and calls, to see whether it can only be one of the model's assets."""

    def __init__(self, index: NodeIndex) -> None:
        self._index = index
        self._verdicts: dict[Node, bool] = {}

    def are_all_read_by(self, node: Node) -> bool:
        slots = PATH_SLOTS.get(node.op)
        if slots is None or max(slots) >= len(node.inputs) or not self._assets:
            return False
        paths = [node.inputs[slot].node for slot in slots]
        for step in ancestors(paths, self._origins, done=self._verdicts):
            origins = self._origins(step)
            self._verdicts[step] = all(map(self._verdicts.get, origins)) if origins else self._is_asset(step)
        return all(map(self._verdicts.get, paths))

    def _is_asset(self, node: Node) -> bool:
        """An argument that no node passes is harmless, unless its function is a method whose caller chooses it."""
        function = node.graph.function_name
        if node.op != ARGUMENT or function is None:
            return node in self._assets
        assert self._index.graph.meta is not None
        objects = self._index.graph.meta.object_graph_def
        if function in self._sites or function not in objects.concrete_functions:
            return function not in self._sites
        bound = objects.concrete_functions[function].bound_inputs  # They are the last arguments.
        position = node.attrs.of_kind("index", "int", 0) - len(node.graph.library[function].arguments) + len(bound)
        is_bound = 0 <= position < len(bound) and 0 <= bound[position] < len(objects.nodes)
        return bool(is_bound) and objects.nodes[bound[position]].HasField("asset")

    def _origins(self, node: Node) -> list[Node]:
        if node in self._assets:
            return []
        if node.op in _PASSING_ON:
            return [output.node for output in node.inputs[:1]]
        if node.op == ARGUMENT and node.graph.function_name is not None:
            index = node.attrs.of_kind("index", "int", 0)
            # A loop's body may hand itself another path, and a dataset's function gets its elements.
            sites = self._sites.get(node.graph.function_name, [])
            passed = [site.arguments.get(index) if site.role in ("call", "branch") else None for site in sites]
            return [tensor.node for tensor in passed if tensor] if all(passed) else []
        return self._assigned.get(node, [])

    @cached_property
    def _assets(self) -> set[Node]:
        graph = self._index.graph
        names = [asset.tensor_info.name for asset in asset_files(graph.meta)] if graph.meta else []
        return {node for name in names if (node := graph.get(split_name(name)[0]))}

    @cached_property
    def _assigned(self) -> dict[Node, list[Node]]:
        values: dict[Node, list[Node]] = {}
        for node in self._index.nodes_of(["AssignVariableOp"]):
            if len(node.inputs) == 2:
                values.setdefault(node.inputs[0].node, []).append(node.inputs[1].node)
        return values

    @cached_property
    def _sites(self) -> dict[str, list[CallSite]]:
        """Where each function is named."""
        sites: dict[str, list[CallSite]] = {}
        for site in (site for nodes in self._index.callers.values() for node in nodes for site in call_sites(node)):
            sites.setdefault(site.function.name, []).append(site)
        return sites
