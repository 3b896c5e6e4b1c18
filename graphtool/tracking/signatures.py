"""The functions that a server calls: named tensors in, and a flat dict of tensors out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.traced.concrete import ConcreteFunction
from graphtool.authoring.traced.functions import TracedFunction
from graphtool.diagnostics import GraphError, UsageError
from graphtool.model.signatures import DEFAULT_SIGNATURE
from graphtool.tracking.base import Trackable


class SignatureMap(Trackable):
    """What TensorFlow's loader puts in a model's `signatures`. Each function takes its inputs in the order of keys."""

    def __init__(self, signatures: Any) -> None:
        given = signatures if isinstance(signatures, Mapping) else {DEFAULT_SIGNATURE: signatures}
        self.functions = {key: _served(key, function) for key, function in given.items()}

    def _named_values(self) -> Iterator[tuple[str, Any]]:
        return iter(self.functions.items())


def default_signatures(children: Iterable[Any]) -> dict[str, Any]:
    """Return the signatures of a model that was given none.

    As in TensorFlow: of the root's functions, the only one that could be a signature becomes the default one.
    """
    traces = filter(None, map(_only_trace, children))
    servable = [trace for trace in traces if _by_key(trace.structured_outputs, TensorSpec)]
    return {DEFAULT_SIGNATURE: servable[0]} if len(servable) == 1 else {}


def _only_trace(function: Any) -> ConcreteFunction | None:
    if isinstance(function, TracedFunction) and function.input_signature is not None:
        return function.get_concrete_function()
    return function if isinstance(function, ConcreteFunction) else None


def _by_key(result: Any, kind: type = object) -> dict[str, Any]:
    """Return a function's result as a flat dict, or an empty one if it is not flat."""
    if not isinstance(result, Mapping):
        items = result if isinstance(result, list | tuple) else [result]
        result = dict(zip(getattr(result, "_fields", [f"output_{index}" for index in range(len(items))]), items))
    return dict(result) if all(isinstance(key, str) and isinstance(item, kind) for key, item in result.items()) else {}


def _served(key: Any, function: Any) -> ConcreteFunction:
    if not isinstance(key, str):
        raise UsageError("bad-signature", f"a signature's key must be a string, not {key!r}")
    trace = _only_trace(function)
    if trace is None:
        hint = "give a graphtool.function that has an input_signature, or the result of get_concrete_function"
        raise UsageError("bad-signature", f"signature {key!r} is {function!r}, whose inputs are unknown", hint=hint)
    if not _by_key(trace.structured_outputs, TensorSpec):
        message = f"signature {key!r} returns {trace.structured_outputs!r}"
        raise GraphError("bad-signature", message, hint="return a tensor, or a flat list or dict of tensors")
    specs = {tensor.node.name: TensorSpec.from_tensor(tensor) for tensor in trace.graph.arguments}

    def signature_wrapper(**inputs: Any) -> dict[str, Any]:
        return _by_key(trace.call_flat([inputs[name] for name in specs]))

    return TracedFunction(signature_wrapper).get_concrete_function(**specs)
