"""The functions of an object graph, made from top-level nodes: signatures, and what creates and fills a resource."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from graphtool import proto
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.names import is_legal
from graphtool.graph.node import Node, Output
from graphtool.graph.outlining import Parameter, outlined
from graphtool.inference.engine import Inference
from graphtool.model.assets import asset_reads
from graphtool.model.object_graph import messages
from graphtool.model.object_graph.bindings import keywords_of, python_name
from graphtool.model.object_graph.messages import Fields
from graphtool.model.resources import Resource, resource_of
from graphtool.model.signatures import SignatureTensors, needed_for
from graphtool.model.weights import declared_shape
from graphtool.model.writing.saver import exported, imported
from graphtool.ops.traits import PLACEHOLDERS
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array
from graphtool.tensors.codec import encode_tensor
from graphtool.tensors.shapes import element_count, shape_to_proto

# A larger constant is bound, so that the file holds it once. A smaller one may be a shape, which inference must see.
_MOST_COPIED_ELEMENTS = 256
_NONE: Fields = {"none_value": {}}

# A resource, the name of an asset, or a constant.
Bound = Resource | str | Node


class Trace(NamedTuple):
    """A function in the library, what to bind to its last arguments, and how the loader is to present it."""

    name: str
    bound: list[Bound]
    description: Fields
    as_object: Fields


class Tracer:
    """`known` are the resources that have objects already, which is all that tells a custom op's handle as one."""

    def __init__(self, graph: Graph, known: Container[Resource] = ()) -> None:
        self._graph = graph
        self._inference = Inference(graph)
        self._bound: dict[Output, Bound] = {}
        for node in graph:
            if (resource := resource_of(node)) and (Output(node).dtype is dtypes.resource or resource in known):
                self._bound[Output(node)] = resource
            elif _is_large_constant(node):
                self._bound[Output(node)] = node
        self._bound |= asset_reads(graph)

    def body(self, outputs: Iterable[Output], fed: Iterable[Output] = (), ops: Iterable[Node] = ()) -> list[Node]:
        """Return the nodes that a function must hold to give these outputs and run these ops."""
        return list(needed_for(outputs, {*fed, *self._bound}, ops))

    def can_hold(self, nodes: Iterable[Node]) -> bool:
        """Whether these nodes can move into a function.

        A function takes no refs, and TensorFlow loads it as if its newest release had written it.
        """
        signatures = [(node, node.find_signature()) for node in nodes]
        return all(
            signature is not None
            and signature.spec.removed_in is None
            and not any(dtype.is_ref for dtype in signature.output_dtypes)
            and (node.op not in PLACEHOLDERS or node.inputs)
            for node, signature in signatures
        )

    def signature(self, key: str) -> Trace:
        graph, signature = self._graph, SignatureTensors(self._graph, key)
        # Keyword arguments are passed in the order of their parameters' names.
        inputs = sorted(zip(keywords_of(signature), signature.inputs.values()), key=lambda pair: python_name(pair[0]))
        # To save the model again, TensorFlow names a placeholder after each keyword.
        parameters = [self._parameter(x if is_legal(x) else python_name(x), graph.output(name)) for x, name in inputs]
        results = [graph.output(name) for name in signature.outputs.values()]
        specs = {python_name(each.name): messages.tensor_spec(each.name, each.dtype, each.shape) for each in parameters}
        returned = {name: self._spec_of(name, info) for name, info in signature.definition.outputs.items()}
        return self._trace(f"signature_{key}", parameters, results, (), messages.dict_of(returned), specs)

    def creator(self, handle: Node | None) -> Trace:
        """Return what creates a resource. One without a handle is only there to be initialized."""
        if handle is None:
            return self._scratch_trace("creator", [], None, lambda _inputs, _table: ([], []))
        spec = messages.tensor_spec(None, dtypes.resource, ())
        bound, self._bound = self._bound, {}
        try:
            return self._trace("creator", [], [Output(handle)], (), spec)
        finally:
            self._bound = bound

    def initializer(self, ops: Sequence[Node]) -> Trace:
        return self._trace("initializer", [], [], ops, _NONE)

    def table_saver(self, table: Node) -> Trace:
        """Return what gives a table's two tensors, each with its key after a prefix and its slice."""

        def compute(inputs: list[Output], handle: Output) -> tuple[list[Output], list[Node]]:
            results, graph = [], handle.graph
            for suffix, tensor in zip(("-keys", "-values"), exported(handle, table)):
                ends = [_text(graph, suffix), _text(graph, "")]
                key = graph.add_node(graph.unique_name("key"), "Add", [inputs[0], ends[0]], {"T": dtypes.string})
                results += [Output(key), ends[1], tensor]
            return results, []

        text = messages.tensor_spec(None, dtypes.string, ())
        types = (table.attrs["key_dtype"], table.attrs["value_dtype"])
        parts = (
            {"name": text, "slice_spec": text, "tensor": messages.tensor_spec(None, dtype, None)} for dtype in types
        )
        returned = messages.list_of(*map(messages.dict_of, parts))
        return self._scratch_trace("save", [Parameter("key", dtypes.string, ())], table, compute, returned)

    def table_restorer(self, table: Node) -> Trace:
        parameters = [Parameter(name, table.attrs[f"{name[:-1]}_dtype"], None) for name in ("keys", "values")]
        return self._scratch_trace(
            "restore", parameters, table, lambda inputs, handle: ([], [imported(handle, inputs)])
        )

    def _scratch_trace(
        self,
        purpose: str,
        parameters: list[Parameter],
        table: Node | None,
        compute: Callable[[list[Output], Output], tuple[list[Output], list[Node]]],
        returned: Fields = _NONE,
    ) -> Trace:
        """Return a function of nodes that the top level has no use for."""
        scratch = Graph()
        everything = [*parameters, Parameter("table", dtypes.resource, ())]
        inputs = [Output(scratch.add_node(p.name, "Placeholder", attrs={"dtype": p.dtype})) for p in everything]
        everything = [parameter._replace(tensors=[tensor]) for parameter, tensor in zip(everything, inputs)]
        results, effects = compute(inputs[:-1], inputs[-1])
        nodes = [node for node in scratch if node.op != "Placeholder"]
        bound: list[Bound] = [resource] if table and (resource := resource_of(table)) else []
        return self._defined(
            purpose, nodes, everything[:-1], dict(zip(bound, everything[-1:])), results, effects, returned
        )

    def _trace(
        self,
        purpose: str,
        parameters: list[Parameter],
        results: list[Output],
        effects: Sequence[Node],
        returned: Fields,
        keywords: dict[str, Fields] | None = None,
    ) -> Trace:
        fed = {tensor for parameter in parameters for tensor in parameter.tensors}
        nodes = self.body(results, fed, effects)
        held = set(nodes)
        read = [tensor for node in nodes for tensor in node.inputs]
        read += [Output(source) for node in nodes for source in node.control_inputs if source not in held]
        tensors: dict[Bound, list[Output]] = {}
        for tensor in dict.fromkeys([*read, *results]):
            if tensor in self._bound and tensor not in fed:
                tensors.setdefault(self._bound[tensor], []).append(tensor)
        bound = {each: self._parameter(same[0].node.name, *same) for each, same in tensors.items()}
        return self._defined(purpose, nodes, parameters, bound, results, effects, returned, keywords)

    def _defined(
        self,
        purpose: str,
        nodes: list[Node],
        parameters: list[Parameter],
        bound: dict[Bound, Parameter],
        results: list[Output],
        effects: Sequence[Node],
        returned: Fields,
        keywords: dict[str, Fields] | None = None,
    ) -> Trace:
        library, stem = self._graph.library, f"__inference_{re.sub(r'[^A-Za-z0-9_]', '_', purpose)}"
        name = next(name for number in range(len(library) + 1) if (name := f"{stem}_{number}") not in library)
        function = outlined(name, self._graph, nodes, [*parameters, *bound.values()], results, effects)
        body = function.body
        if not results:  # TensorFlow saves only functions that return something.
            function.add_result("done", _text(body, ""))
            returned = messages.tensor_spec(None, dtypes.string, ())
        for result in function.results:  # The loader tells results apart by their tensors.
            attrs = {"T": result.attrs["T"]}
            identity = body.add_node(body.unique_name("Identity"), "Identity", result.inputs, attrs)
            body.update_node(identity, control_inputs=function.effects.control_inputs)
            body.update_node(result, inputs=[Output(identity)])
        library.put(encode_function(function))
        positional = (
            messages.tensor_spec(each.name, each.dtype, each.shape) for each in parameters if keywords is None
        )
        arguments = messages.tuple_of(messages.tuple_of(*positional), messages.dict_of(keywords or {}))
        as_object = {
            "concrete_function_name": name,
            "argument_keywords": [parameter.name for parameter in parameters],
            "allowed_positional_arguments": len(parameters) if keywords is None or len(parameters) == 1 else 0,
        }
        return Trace(
            name, list(bound), {"canonicalized_input_signature": arguments, "output_signature": returned}, as_object
        )

    def _parameter(self, name: str, *tensors: Output) -> Parameter:
        node = tensors[0].node
        handle = [(node.attrs["dtype"], declared_shape(node))] if node.op == "VarHandleOp" else []
        dtype = dtypes.resource if isinstance(self._bound.get(tensors[0]), Resource) else tensors[0].dtype.base
        return Parameter(name, dtype, self._inference.fact(tensors[0]).dims, tensors, handle)

    def _spec_of(self, name: str, info: proto.TensorInfo) -> Fields:
        if info.HasField("composite_tensor"):
            return {"type_spec_value": info.composite_tensor.type_spec}
        tensors = list(map(self._graph.output, tensor_names(info)))
        if not info.HasField("coo_sparse"):
            return messages.tensor_spec(name, tensors[0].dtype.base, self._inference.fact(tensors[0]).dims)
        shape = info.tensor_shape if info.HasField("tensor_shape") else shape_to_proto(None)
        state = messages.tuple_of({"tensor_shape_value": shape}, {"tensor_dtype_value": tensors[1].dtype.base.enum})
        spec = {"type_spec_class": "SPARSE_TENSOR_SPEC", "type_state": state, "num_flat_components": 3}
        return {"type_spec_value": {**spec, "type_spec_class_name": "SparseTensorSpec"}}


def _is_large_constant(node: Node) -> bool:
    value = node.attrs.of_kind("value", "tensor") if node.op == "Const" and not node.control_inputs else None
    return value is not None and (element_count(value.shape) or 0) > _MOST_COPIED_ELEMENTS


def _text(graph: Graph, text: str) -> Output:
    attrs = {"dtype": dtypes.string, "value": encode_tensor(as_array(text), dtypes.string)}
    return Output(graph.add_node(graph.unique_name("text"), "Const", attrs=attrs))
