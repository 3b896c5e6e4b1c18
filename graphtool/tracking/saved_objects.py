"""The SavedObjectGraph, from which `tf.saved_model.load` rebuilds modules, containers, variables and functions."""

import inspect
from typing import Any

from graphtool import proto
from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.structure import flatten
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.authoring.traced.concrete import ConcreteFunction
from graphtool.authoring.traced.functions import TracedFunction
from graphtool.authoring.variables import Variable
from graphtool.diagnostics import Diagnostic, GraphError, loss
from graphtool.model.object_graph import messages
from graphtool.tracking.dicts import DictWrapper, Mapping
from graphtool.tracking.lists import List
from graphtool.tracking.object_graph import ObjectGraph
from graphtool.tracking.serving_graph import ServingGraph
from graphtool.tracking.signatures import SignatureMap
from graphtool.tracking.structured_values import Indescribable, encode_structure, function_spec
from graphtool.tracking.tuples import TupleWrapper
from graphtool.tracking.values import plain_name

_IDENTIFIERS = {
    SignatureMap: messages.SIGNATURE_MAP,
    List: messages.LIST,
    TupleWrapper: messages.TUPLE,
    DictWrapper: messages.DICT,
    Mapping: messages.DICT,
    object: messages.PLAIN,
}


class SavedObjects:
    """Describes each object in `message`, and puts the functions and their constants in the serving graph.

    Raises GraphError for a function that cannot be saved. `warnings` names those that are saved without some trace.
    """

    def __init__(self, objects: ObjectGraph, serving: ServingGraph) -> None:
        self.message = proto.SavedObjectGraph(nodes=[{} for _ in objects.objects])
        self.warnings: list[Diagnostic] = []
        self._serving = serving
        self._captured = {id(variable.handle): number for number, variable in objects.variables()}
        self._traces: list[ConcreteFunction] = []  # Keeps alive the tensors whose ids are noted.
        for number, (item, children) in enumerate(zip(objects.objects, objects.children)):
            node = self.message.nodes[number]
            for name, child in children.items():
                node.children.add(node_id=child, local_name=name)
            if isinstance(item, Variable):
                fields = messages.variable_object(
                    plain_name(item), item.dtype, item.shape.dims, trainable=item.trainable
                )
                node.MergeFrom(proto.SavedObject(**fields))
            elif isinstance(item, TracedFunction):
                self._describe_function(node.function, item, objects.path(number))
            elif isinstance(item, ConcreteFunction):
                self._describe_trace(node.bare_concrete_function, item, objects.path(number))
            else:
                identifier = next(name for kind, name in _IDENTIFIERS.items() if isinstance(item, kind))
                node.MergeFrom(proto.SavedObject(**messages.user_object(identifier)))

    def _describe_function(self, saved: proto.SavedFunction, function: TracedFunction, path: str) -> None:
        saved.function_spec.CopyFrom(
            function_spec(inspect.signature(function.python_function), function.input_signature)
        )
        if not function.concrete_functions:
            hint = "give it an input_signature, or call it before saving"
            self.warnings.append(loss(f"function {path!r} has never been traced, so it cannot be called", hint))
        for trace in function.concrete_functions:
            try:
                encode_structure(trace.structured_input_signature)
            except Indescribable as what:
                self.warnings.append(loss(f"a trace of function {path!r} is left out: it takes {what}"))
            else:
                saved.concrete_functions.append(self._add_trace(trace, path).name)

    def _describe_trace(self, saved: proto.SavedBareConcreteFunction, trace: ConcreteFunction, path: str) -> None:
        trace, parameters = self._add_trace(trace, path), trace._signature
        args, kwargs = trace.structured_input_signature
        by_keyword = not args and all(isinstance(value, TensorSpec) for value in kwargs.values())
        saved.concrete_function_name = trace.name
        saved.argument_keywords.extend(sorted(kwargs) if by_keyword else _argument_names(trace))
        count = len(saved.argument_keywords)
        saved.allowed_positional_arguments = 0 if by_keyword and count > 1 else count
        if not by_keyword:
            saved.function_spec.CopyFrom(function_spec(parameters))

    def _add_trace(self, trace: ConcreteFunction, path: str) -> ConcreteFunction:
        reasons = sorted(trace.graph.saving_errors)
        if trace.graph.deferred_captures:
            reasons.append("it has a deferred capture, whose Python closure a file cannot hold")
        if reasons:
            raise _unsaveable(path, "; ".join(reasons))
        trace = _in_loader_order(trace)
        saved = self.message.concrete_functions[trace.name]
        try:
            saved.canonicalized_input_signature.CopyFrom(encode_structure(trace.structured_input_signature))
            saved.output_signature.CopyFrom(encode_structure(trace.structured_outputs))
        except Indescribable as what:
            hint = "use tensors, numbers and strings, in lists, tuples and dicts with string keys"
            raise _unsaveable(path, f"it takes or returns {what}", hint) from None
        saved.bound_inputs[:] = [self._number_of(tensor, trace, path) for tensor in trace.captured_inputs]
        trace.add_to_graph(self._serving.graph)
        self._traces.append(trace)
        return trace

    def _number_of(self, captured: Tensor, trace: ConcreteFunction, path: str) -> int:
        if id(captured) not in self._captured:
            for variable in trace.variables:
                if variable.handle is captured:
                    reason = f"it uses the variable {variable.name!r}, which is not reachable from the saved object"
                    raise _unsaveable(path, reason, "assign the variable to an attribute of that object")
            if not isinstance(captured, EagerTensor) or captured.dtype.kind in ("resource", "variant"):
                raise _unsaveable(path, f"it captures {captured!r}, which is neither a variable nor a constant")
            self._captured[id(captured)] = len(self.message.nodes)
            self.message.nodes.add(constant={"operation": self._serving.node_for(captured).name})
        return self._captured[id(captured)]


def _argument_names(trace: ConcreteFunction) -> list[str]:
    """Return the placeholders' names in the order in which the loader passes tensors."""
    return [str(leaf.name) for leaf in flatten(trace.structured_input_signature) if isinstance(leaf, TensorSpec)]


def _in_loader_order(trace: ConcreteFunction) -> ConcreteFunction:
    """Return a trace with its arguments in the loader's order.

    The loader sorts keyword arguments, while a trace takes them as they were declared.
    """
    declared = [tensor.node.name for tensor in trace.graph.arguments]
    if declared == (names := _argument_names(trace)):
        return trace

    def reordered(*args: Any, **kwargs: Any) -> Any:
        tensors = dict(zip(names, (leaf for leaf in flatten([args, kwargs]) if isinstance(leaf, Tensor))))
        return trace.call_flat([tensors[name] for name in declared])

    args, kwargs = trace.structured_input_signature
    return TracedFunction(reordered).get_concrete_function(*args, **kwargs)


def _unsaveable(path: str, reason: str, hint: str | None = None) -> GraphError:
    return GraphError("unsaveable", f"unable to save function {path!r}: {reason}", hint=hint)
