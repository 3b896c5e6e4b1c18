"""Computing in float32 what a model computes in float16 or bfloat16."""

from typing import Any

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import call_graph, call_sites, callees_first, calling, functions_under, reachable_functions
from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS, RESULT
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.names import free_name
from graphtool.graph.node import Node, Output
from graphtool.matching.constants import elements_of
from graphtool.model.idle_functions import pinned_functions
from graphtool.model.names import label
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.ops.traits import DRAWS, PLACEHOLDERS, SWITCHES
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.freezing.retyping import retype_arg
from graphtool.rewrite.passes.storage import MIN_WEIGHTS
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

_NARROW = (dtypes.float16, dtypes.bfloat16)
# What these give depends on the type's bits. A seeded draw would be another one.
_BOUND_TO_TYPE = PLACEHOLDERS | DRAWS | {"Bitcast", "NextAfter"}
_CONTAINERS = ("TensorList", "EmptyTensorList", "TensorArray", "Stack")
_ABOUT_GRADIENTS = ("backward_function_name", "forward_function_name")


def compute_in_float32(draft: Draft) -> None:
    """Widen the needed nodes and the objects' own functions alike. What is stored, fed or fetched keeps its dtype.

    Raises GraphError for 16-bit arithmetic in a generic or recursive function.
    """
    graph, library = draft.graph, draft.graph.library
    needed = [node for node in draft.needed() if node not in draft.setup]
    pinned = [name for name in pinned_functions(graph) if not library.definition(name).signature.attr]
    used = {*functions_under(needed, graph), *reachable_functions(graph, pinned)}
    widener = _Widener(draft)
    for name in [name for name in callees_first(call_graph(graph)) if name in used] if used else ():
        widener.copy_function(name, is_pinned=name in pinned)
    widener.widen(graph, needed)
    widener.drop_idle_copies()
    draft.is_unordered |= bool(draft.changes)


class _Widener:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._library = draft.graph.library
        self._copies: dict[str, str] = {}  # Each function's version that takes and gives float32, which may be itself.

    def copy_function(self, name: str, *, is_pinned: bool) -> None:
        """Call it for callees first. Others may call the function too, so only the objects' own change in place."""
        library, definition = self._library, self._library.definition(name)
        if definition.signature.attr:
            return
        body = library[name].body
        if not any(map(self._needs_widening, body)):
            self._copies[name] = name
            return
        copy = type(definition)()
        copy.CopyFrom(definition)
        copy.signature.name = free_name(f"{name}_float32", library)
        for attr in _ABOUT_GRADIENTS:
            copy.attr.pop(attr, None)
        library.put(copy)
        function = library[copy.signature.name]
        header = function.header.signature
        for node, arg in (*zip(function.arguments, header.input_arg), *zip(function.results, header.output_arg)):
            if node.attrs["T"] in (*_NARROW, dtypes.variant):  # A list's recorded element type goes too.
                retype_arg(arg, _wide(node.attrs["T"]))
                function.body.update_node(node, attrs=node.attrs.updated({"T": _wide(node.attrs["T"])}))
        self.widen(function.body, list(function.body))
        library.put(encode_function(function))
        self._copies[name] = copy.signature.name
        if is_pinned and all(node.attrs["T"] is not dtypes.variant for node in body if node.op in (ARGUMENT, RESULT)):
            self.widen(body, list(body))

    def drop_idle_copies(self) -> None:
        graph = self._draft.graph
        used = {*functions_under(graph, graph), *reachable_functions(graph, pinned_functions(graph))}
        self._library.remove(copy for name, copy in self._copies.items() if copy != name and copy not in used)

    def widen(self, body: Graph, nodes: list[Node]) -> None:
        changed = [node for node in nodes if node.op not in BOUNDARY_OPS and self._widen_node(node)]
        if changed:
            self._draft.note("computed in float32", *map(label, changed))
        _add_casts(body)

    def _needs_widening(self, node: Node) -> bool:
        is_calling = any(self._copies.get(site.function.name, "") != site.function.name for site in call_sites(node))
        return bool(is_calling or _narrow_attrs(node) or (node.op in (ARGUMENT, RESULT) and node.attrs["T"] in _NARROW))

    def _widen_node(self, node: Node) -> bool:
        draft, body, signature = self._draft, node.graph, node.find_signature()
        if signature is None or node in draft.fed or not self._needs_widening(node):
            return False
        sites = call_sites(node)
        if any(site.role == "opaque" for site in sites) or (not sites and _stays(node)):
            return False
        op, attrs = self._calling_copies(node) if sites else (node.op, node.attrs)
        attrs = attrs.updated(_narrow_attrs(node), signature.spec.attr_kinds)
        if node.op == "Const":
            stored = node.attrs["value"]
            value = elements_of(stored, MIN_WEIGHTS)
            if value is None or value.size >= MIN_WEIGHTS or node in draft.kept:
                return False
            attrs = node.attrs.updated(constant_attrs(value.astype("float32"), dtypes.float32).entries)
        if not _is_allowed(body, op, attrs):
            return False
        outputs = node.outputs
        is_fetched = node in draft.kept and any(tensor.dtype in _NARROW for tensor in outputs)
        wide = _step_behind(node, draft) if is_fetched else node
        wide.extra = b""  # It may record the old types.
        body.update_node(wide, op=op, attrs=attrs)
        return True

    def _calling_copies(self, node: Node) -> tuple[str, Attrs]:
        callees = [(site, site.function.name) for site in call_sites(node)]
        for _, name in callees:
            if name not in self._copies and (_narrow_attrs(node) or self._has_narrow_nodes(name)):
                message = f"function {name!r} is generic or recursive, so it cannot be made to compute in float32"
                raise GraphError("bad-call", message, node.location, "run `passes=` inline-calls first")
        return calling(node, [(site, self._copies.get(name, name)) for site, name in callees])

    def _has_narrow_nodes(self, name: str) -> bool:
        bodies = (self._library[each].body for each in reachable_functions(self._draft.graph, [name]))
        return any(_narrow_attrs(node) for body in bodies for node in body)


def _wide(dtype: DType) -> DType:
    return dtypes.float32 if dtype in _NARROW else dtype


def _narrow_attrs(node: Node) -> dict[str, Any]:
    """Return the attrs that name a 16-bit float type, each with float32 in its place."""
    wide: dict[str, Any] = {}
    for name, entry in node.attrs.entries.items():
        if entry.kind == "type" and entry.value in _NARROW and not name.startswith("_"):
            wide[name] = dtypes.float32
        elif entry.kind == "list(type)" and any(each in _NARROW for each in entry.value) and not name.startswith("_"):
            wide[name] = list(map(_wide, entry.value))
    return wide


def _stays(node: Node) -> bool:
    """Whether a node stores, parses or draws values, where their type is part of what it does."""
    signature = node.signature
    if node.op.startswith(_CONTAINERS):
        return False
    if node.op in _BOUND_TO_TYPE or signature.spec.is_stateful:
        return True
    if node.op == "Identity" and node.inputs and node.inputs[0].dtype.is_ref:
        return True
    types = (*signature.input_dtypes, *signature.output_dtypes)
    is_list = node.op == "IdentityN"
    return not is_list and any(dtype.is_ref or dtype.kind in ("resource", "variant", "string") for dtype in types)


def _is_allowed(body: Graph, op: str, attrs: Attrs) -> bool:
    return Node(body, "", op, attrs).find_signature() is not None


def _step_behind(node: Node, draft: Draft) -> Node:
    """Move a fetched node's work and readers to a new node, which it then only hands on in its old types."""
    body, outputs = node.graph, node.outputs
    types = [tensor.dtype for tensor in outputs]
    name = body.unique_name(f"{node.name}/float32")
    wide = body.add_node(name, node.op, node.inputs, node.attrs, node.control_inputs, node.device)
    moved = {tensor: Output(wide, tensor.port) for tensor in outputs}
    for reader in [reader for reader in body.readers(node) if reader not in draft.setup]:
        body.update_node(reader, inputs=[moved.get(tensor, tensor) for tensor in reader.inputs])
    op, typed = ("Identity", types[0]) if len(types) == 1 else ("IdentityN", types)
    body.update_node(node, op=op, inputs=moved.values(), control_inputs=[], attrs=NO_ATTRS.updated({"T": typed}))
    return wide


def _add_casts(body: Graph) -> None:
    """Mend each edge of which one end was widened. A cast that has become idle is an identity."""
    casts: dict[tuple[Output, DType], Output] = {}
    for node in list(body):
        signature = node.find_signature()
        wanted = [node.attrs["T"]] if node.op == RESULT else signature.input_dtypes if signature else ()
        inputs = list(node.inputs)
        for slot, (tensor, dtype) in enumerate(zip(node.inputs, wanted)):
            given = tensor.dtype.base
            if given is dtype.base or _wide(given) is not _wide(dtype):
                continue
            if node.op == "Cast":
                body.update_node(node, attrs=node.attrs.updated({"SrcT": given}))
                continue
            if tensor.dtype.is_ref or (tensor, dtype) not in casts:
                # A ref is read when its reader runs, and no earlier.
                others = (each.node for each in node.inputs if each != tensor and each.node.op not in SWITCHES)
                waits = [*node.control_inputs, *others] if tensor.dtype.is_ref else []
                name, types = body.unique_name(f"{tensor.node.name}/to_{dtype.name}"), {"SrcT": given, "DstT": dtype}
                casts[tensor, dtype] = Output(body.add_node(name, "Cast", [tensor], types, waits, node.device))
            inputs[slot] = casts[tensor, dtype]
        if inputs != list(node.inputs):
            body.update_node(node, inputs=inputs)
        if node.op == "Cast" and signature and node.attrs["SrcT"] is node.attrs["DstT"] is dtypes.float32:
            body.update_node(node, op="Identity", attrs={"T": dtypes.float32})
