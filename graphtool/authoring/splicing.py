"""Import and copy under the names and arguments that TensorFlow and Edward users know."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from graphtool import proto
from graphtool.authoring.emitting import building_in, reached
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.random_variables import COLLECTION, RandomVariable
from graphtool.authoring.symbolic import Operation, SymbolicTensor
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.authoring.variables import Variable
from graphtool.diagnostics import UsageError
from graphtool.graph.default import get_default_graph
from graphtool.graph.graph import Element, Graph
from graphtool.graph.names import in_scope, split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.scopes import active_graph, current_scope, merged_device
from graphtool.model.names import is_model
from graphtool.model.signatures import signature_keys
from graphtool.splice.copying import CopyOptions, copy_nodes
from graphtool.splice.importing import ImportOptions, import_graph
from graphtool.splice.model_copying import copy_in_model
from graphtool.splice.naming import require_legal_scope
from graphtool.splice.replacements import resolve_replacements


def _graph_of(values: Iterable[Any]) -> Graph:
    """Return the graph that the first node or tensor among the values is in, or else the default graph."""
    graphs = (getattr(value, "graph", None) for value in values)
    return next((graph for graph in graphs if isinstance(graph, Graph)), None) or get_default_graph()


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    producer_op_list: Message | None = None,
    *,
    graph: Graph | None = None,
    strip_default_attrs: bool = False,
    clear_devices: bool = False,
    rename_functions: bool = False,
    prune: bool = False,
    share_state: bool = False,
) -> list[Any] | None:
    """Add a Graph or GraphDef (ours or TensorFlow's) to `graph`, by default the default graph, under the prefix `name`.

    `input_map` gives the imported readers of a tensor ("x:0") another one: a tensor, its name, a variable, an array or
    a number. `{"^a": "^b"}` moves control edges. Returns the operation for each "a" and the tensor for each "a:0" in
    `return_elements`. The enclosing name, device and control-dependency scopes apply. In a traced function, only what
    the function needs of the imported graph runs. Raises GraphError with every fault found, and then changes nothing.

    A loaded model brings its variables' values, its assets and its init op, apart from those of `graph`. With
    `share_state`, equal names mean one variable or table, with the value that it has in `graph`.

    >>> import graphtool
    >>> product = graphtool.load("samples/models/product.pbtxt")
    >>> graph = graphtool.Graph()
    >>> (z,) = graphtool.import_graph_def(product, {"x:0": 10.0}, ["z:0"], graph=graph)
    >>> float(graphtool.Session(graph).run(z))
    30.0
    """
    if not isinstance(graph_def, Graph) and not hasattr(graph_def, "node"):
        raise UsageError("bad-argument", f"graph_def must be a Graph or a GraphDef, not {type(graph_def).__name__}")
    returns = [return_elements] if isinstance(return_elements, str) else list(return_elements or ())
    if not all(isinstance(key, str) for key in (*returns, *(input_map or ()))):
        raise UsageError("bad-argument", "return_elements and the keys of input_map must be names")
    graph = graph or active_graph() or _graph_of((input_map or {}).values())
    prefix = "import" if name is None else name
    options = ImportOptions(
        prefix=in_scope(current_scope(graph).name, prefix) if prefix and not prefix.endswith("/") else prefix,
        returns=returns,
        producer_ops=None
        if producer_op_list is None
        else proto.OpList.FromString(producer_op_list.SerializeToString()),
        strip_default_attrs=strip_default_attrs,
        clear_devices=clear_devices,
        rename_functions=rename_functions,
        prune=prune,
        share_state=share_state,
    )
    source = graph_def if isinstance(graph_def, Graph) else Graph.from_graph_def(graph_def)
    with building_in(graph):
        mapped = {key: _replacement(value) for key, value in (input_map or {}).items()}
        count = len(graph)
        imported = import_graph(source, graph, replace(options, input_map=mapped))
    _apply_scope(graph, count)
    return None if return_elements is None else list(map(_built, imported.returned))


def _replacement(value: Any) -> Any:
    """Return a tensor or a variable's handle as the active graph can read it. Names and plain values stay."""
    if isinstance(value, Variable):
        if isinstance(graph := active_graph(), FuncGraph):
            graph.watch_variable(value)
        return reached(value.handle)
    return reached(value.value()) if isinstance(value, TensorLike) else value


def _built(element: Element) -> Operation | SymbolicTensor:
    return Operation.of(element) if isinstance(element, Node) else SymbolicTensor.of(element)


def _apply_scope(graph: Graph, first_imported: int) -> None:
    scope = current_scope(graph)
    if isinstance(graph, FuncGraph):
        graph.imported.update(graph.nodes_from(first_imported))
    if scope.device or scope.controllers:
        nodes = dict.fromkeys(graph.nodes_from(first_imported))
        for node in nodes:
            is_first = not any(source in nodes for source in node.sources())
            waits_for = [*node.control_inputs, *scope.control_inputs(node.sources())] if is_first else None
            graph.update_node(node, control_inputs=waits_for, device=merged_device(scope.device, node.device))


def copy(
    org_instance: Any,
    dict_swap: Mapping[Any, Any] | None = None,
    scope: str = "copied",
    replace_itself: bool = False,
    copy_q: bool = False,
    copy_parent_rvs: bool = True,
    *,
    graph: Graph | None = None,
    minimal: bool = False,
    signature: str | None = None,
    as_signature: str | None = None,
) -> Any:
    """Copy an operation, tensor or random variable (or a list of them) with its ancestors under `scope`.

    A copy that would read a key of `dict_swap` reads its value instead. Placeholders, variables, tables and queues are
    shared, not copied. With `replace_itself`, a target that is a key gives its value; with `copy_q` the values are
    copied too; with `minimal` only what depends on a swap is. Names are looked up in `graph`, by default that of the
    other arguments or the default graph. A random variable among the ancestors gets a copy on the copied parameters,
    or without `copy_parent_rvs` only its sample does. Raises GraphError, and then changes nothing.

    In a loaded model, a name may also be a key of `signature` (by default the default one), a variable, or a node
    inside the functions that it executes. `as_signature` adds a signature of that key which returns the copies.

    >>> import graphtool
    >>> graph = graphtool.load("samples/models/product.pbtxt")
    >>> copied = graphtool.copy("z:0", {"x:0": "qx:0"}, graph=graph)
    >>> [float(value) for value in graphtool.Session(graph).run(["z:0", copied])]
    [6.0, 12.0]
    """
    is_many = type(org_instance) in (list, tuple)
    targets, pairs = list(org_instance) if is_many else [org_instance], dict_swap or {}
    graph = graph or _graph_of([*targets, *pairs, *pairs.values()])
    options = CopyOptions(scope=scope, replace_itself=replace_itself, copy_swapped=copy_q, minimal=minimal)
    texts = [item for item in (*targets, *pairs, *pairs.values()) if isinstance(item, str)]
    has_other_names = any(split_name(text)[0] not in graph for text in texts)
    is_plain = bool(signature_keys(graph)) and len(texts) == len(targets) + 2 * len(pairs)
    if signature or as_signature is not None or (is_model(graph) and (is_plain or has_other_names)):
        with building_in(graph):
            swaps = {_named(old): _named(new) for old, new in pairs.items()}
            copied = copy_in_model(
                graph,
                list(map(_named, targets)),
                replace(options, swaps=swaps),
                signature=signature,
                as_signature=as_signature,
            )
        built = list(map(_built, copied.results))
        return type(org_instance)(built) if is_many else built[0]
    with building_in(graph):
        require_legal_scope(scope)
        options = replace(options, swaps=_swaps(graph, pairs, scope))
        starts = [reached(target.handle) if isinstance(target, Variable) else target for target in targets]
        copied = copy_nodes(graph, starts, options)
        wanted = [*targets, *pairs.values()] if copy_q else targets
        _copy_random_variables(graph, copied.copies, options, None if copy_parent_rvs else wanted)
    given = [*targets, *pairs.values(), *graph.get_collection(COLLECTION)]
    owners = {_element_of(graph, item): item for item in given if isinstance(item, Variable | RandomVariable)}
    results = [
        owners.get(result) if isinstance(target, Variable | RandomVariable) and result in owners else _built(result)
        for target, result in zip(targets, copied.results)
    ]
    return type(org_instance)(results) if is_many else results[0]


def _named(item: Any) -> Any:
    """Return the name of a built operation or tensor, and anything else as `_replacement` does."""
    item = _replacement(item)
    return item.as_graph_element().name if isinstance(item, Operation | SymbolicTensor) else item


def _element_of(graph: Graph, item: Variable | RandomVariable) -> Output | None:
    tensor = item.handle if isinstance(item, Variable) else item.value()
    captured = (inside for outside, inside in getattr(graph, "captures", ()) if outside is tensor)
    return getattr(next(captured, tensor), "output", None)


def _swaps(graph: Graph, pairs: Mapping[Any, Any], scope: str) -> dict[Any, Any]:
    """Return the swaps with constants and reads made, so that all the passes of one copy share them."""
    swaps: dict[Any, Any] = {}
    for key, value in pairs.items():
        old = _replacement(key) if isinstance(key, Variable) or isinstance(graph, FuncGraph) else key
        if isinstance(key, Variable) and old is not key.handle and not isinstance(value, Variable):
            # A captured handle is a placeholder, which does not say what it holds; its reads do.
            reads = [Output(reader) for reader in graph.readers(old.node) if reader.op == "ReadVariableOp"]
            swaps |= dict.fromkeys(reads, _replacement(value))
        elif isinstance(value, Variable) and value.graph is graph and graph.output(old).dtype.kind != "resource":
            swaps[old] = value  # Its standing read, which lets a later copy reuse this one's nodes.
        else:
            swaps[old] = _replacement(value)
    tensors, controls = resolve_replacements(swaps, graph, graph, scope)
    return {**tensors, **{f"^{old.name}": f"^{new.name}" for old, new in controls.items()}}


def _copy_random_variables(
    graph: Graph, copies: Mapping[Node, Node], options: CopyOptions, only: Sequence[Any] | None
) -> None:
    """List a new random variable for each one whose sample was copied, or for `only` those, parents first."""
    known = {rv.as_graph_element(): rv for rv in graph.get_collection(COLLECTION) if rv.graph is graph}
    chosen = known if only is None else {x.as_graph_element(): x for x in only if isinstance(x, RandomVariable)}
    copies, parameters = dict(copies), dict[Output, Element]()

    def pending() -> list[tuple[RandomVariable, Output]]:
        found = (
            (rv, Output(copies[at.node], at.port)) for at, rv in known.items() if at in chosen and at.node in copies
        )
        return [(rv, sample) for rv, sample in found if sample not in known]

    # A parameter is no ancestor of a value that was given, so it may still have to be copied, with parents of its own.
    while missing := [
        old for rv, _ in pending() for x in rv.parameters.values() if (old := graph.output(x)) not in parameters
    ]:
        more = copy_nodes(graph, missing, replace(options, replace_itself=True))
        parameters.update(zip(missing, more.results))
        copies.update(more.copies)
    for rv, sample in pending():
        own = {key: SymbolicTensor.of(graph.output(parameters[graph.output(x)])) for key, x in rv.parameters.items()}
        graph.add_to_collection(
            COLLECTION, rv.rebuilt(in_scope(options.scope, rv.name), own, SymbolicTensor.of(sample))
        )
