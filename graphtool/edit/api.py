"""Import and copy under the names and arguments that TensorFlow users know."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from graphtool import proto
from graphtool.diagnostics import UsageError
from graphtool.edit.copying import CopyOptions, copy_nodes
from graphtool.edit.importing import ImportOptions, import_graph
from graphtool.graph.default import active_graph, get_default_graph
from graphtool.graph.graph import Element, Graph


def graph_of(values: Iterable[Any]) -> Graph:
    """Return the graph that the first node or tensor among the values is in, or else the default graph."""
    graphs = (getattr(value, "graph", None) for value in values)
    return next((graph for graph in graphs if isinstance(graph, Graph)), None) or get_default_graph()


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    producer_op_list: Any = None,
    *,
    graph: Graph | None = None,
    strip_default_attrs: bool = False,
    clear_devices: bool = False,
    rename_functions: bool = False,
    prune: bool = False,
) -> list[Element] | None:
    """Add a Graph or GraphDef (ours or TensorFlow's) to `graph`, by default the default graph, under the prefix `name`.

    `input_map` gives the imported readers of a tensor ("x:0") another one: a tensor, its name, a variable, an array or
    a number. `{"^a": "^b"}` moves control edges. Returns the node for each "a" and the tensor for each "a:0" in
    `return_elements`. Raises GraphError with every fault found, and then changes nothing.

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
    options = ImportOptions(
        prefix="import" if name is None else name,
        input_map=input_map or {},
        returns=returns,
        producer_ops=producer_op_list and proto.OpList.FromString(producer_op_list.SerializeToString()),
        strip_default_attrs=strip_default_attrs,
        clear_devices=clear_devices,
        rename_functions=rename_functions,
        prune=prune,
    )
    source = graph_def if isinstance(graph_def, Graph) else Graph.from_graph_def(graph_def)
    imported = import_graph(source, graph or active_graph() or graph_of(options.input_map.values()), options)
    return None if return_elements is None else imported.returned


def copy(
    target: Any,
    dict_swap: Mapping[Any, Any] | None = None,
    scope: str = "copied",
    replace_itself: bool = False,
    copy_q: bool = False,
    *,
    graph: Graph | None = None,
    minimal: bool = False,
) -> Any:
    """Copy a node or tensor (or a list of them) with its ancestors under `scope`, and return the copy.

    A copy that would read a key of `dict_swap` reads its value instead. Placeholders, variables, tables and queues are
    shared, not copied. With `replace_itself`, a target that is a key gives its value; with `copy_q` the values are
    copied too; with `minimal` only what depends on a swap is. Names are looked up in `graph`, by default that of the
    other arguments or the default graph. Raises GraphError, and then changes nothing.

    >>> import graphtool
    >>> graph = graphtool.load("samples/models/product.pbtxt")
    >>> copied = graphtool.copy("z:0", {"x:0": "qx:0"}, graph=graph)
    >>> [float(value) for value in graphtool.Session(graph).run(["z:0", copied])]
    [6.0, 12.0]
    """
    is_many = type(target) in (list, tuple)
    targets, swaps = list(target) if is_many else [target], dict_swap or {}
    options = CopyOptions(swaps=swaps, scope=scope, replace_itself=replace_itself, copy_swapped=copy_q, minimal=minimal)
    results = copy_nodes(graph or graph_of([*targets, *swaps, *swaps.values()]), targets, options).results
    return type(target)(results) if is_many else results[0]
