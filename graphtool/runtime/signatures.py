"""A signature's own names for the tensors that it takes and gives."""

from collections.abc import Iterator, Mapping

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, Severity, did_you_mean, listing
from graphtool.formats.signatures import DEFAULT_SIGNATURE
from graphtool.graph.graph import Graph
from graphtool.graph.mentions import RESERVED_SIGNATURES
from graphtool.graph.node import Output
from graphtool.runtime.feeds import StaticShapes
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.shapes import Shape, compatible, format_shape, shape_from_proto


def signature_keys(graph: Graph) -> list[str]:
    """Return the signatures meant for callers: not those that only name a SavedModel's init or train op."""
    return sorted(
        key for key in (graph.meta.signature_def if graph.meta else ()) if not key.startswith(RESERVED_SIGNATURES)
    )


def default_signature_key(graph: Graph) -> str | None:
    """Return "serving_default", or else the only signature."""
    keys = signature_keys(graph)
    return DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in keys else keys[0] if len(keys) == 1 else None


class SignatureTensors:
    """`inputs` and `outputs` map keys to tensor names.

    A sparse tensor `x` has the keys `x/indices`, `x/values` and `x/dense_shape`, and any other composite tensor `x/0`,
    `x/1` and so on. Raises GraphError if the graph has no such signature.
    """

    def __init__(self, graph: Graph, key: str) -> None:
        if graph.meta is None or key not in graph.meta.signature_def:
            known = signature_keys(graph)
            hint = f"it has {listing(known, 20)}" if known else "it has none; name tensors with --feed and --fetch"
            raise GraphError("unknown-signature", f"the model has no signature {key!r}", hint=hint)
        self.key = key
        self._graph = graph
        self._definition = graph.meta.signature_def[key]
        self.inputs = _flattened(self._definition.inputs)
        self.outputs = _flattened(self._definition.outputs)

    def input_name(self, key: str) -> str:
        """Return the tensor for an input's key. The name of any tensor stands for itself."""
        return self._name(key, self.inputs, "input")

    def output_name(self, key: str) -> str:
        """Return the tensor for an output's key. The name of any tensor stands for itself."""
        return self._name(key, self.outputs, "output")

    def defaults(self) -> dict[str, Array]:
        """Return the values that the signature gives to inputs that are left out, by tensor name."""
        stored = self._definition.defaults
        return {name: StoredTensor(stored[key]).array for key, name in self.inputs.items() if key in stored}

    def input_shapes(self) -> dict[Output, Shape]:
        dense = (info for info in self._definition.inputs.values() if info.name)
        return {self._graph.output(info.name): _stated_shape(info) for info in dense}

    def warnings(self) -> Iterator[Diagnostic]:
        """Yield each input of which the signature states another dtype or shape than the graph, which decides."""
        shapes = StaticShapes(self._graph)
        for key, info in sorted(self._definition.inputs.items()):
            if not info.name:
                continue
            output = self._graph.output(info.name)
            dtype, shape = dtypes.from_enum(info.dtype).base, _stated_shape(info)
            if (info.dtype and dtype is not output.dtype.base) or not compatible(shape, shapes.of(output)):
                stated, actual = (
                    f"{dtype} {format_shape(shape)}",
                    f"{output.dtype.base} {format_shape(shapes.of(output))}",
                )
                message = f"signature {self.key!r} states that input {key!r} is {stated}, but the tensor is {actual}"
                yield Diagnostic("signature-mismatch", message, output.node.location, severity=Severity.WARNING)

    def in_own_terms(self, finding: Diagnostic) -> Diagnostic:
        """Return a finding about a fed tensor with the key that the user knows it by."""
        if finding.code in ("missing-feed", "bad-feed"):
            for key, name in self.inputs.items():
                if self._graph.node(name).name == finding.location.node:
                    hint = finding.hint and finding.hint.replace(f" {finding.location.node}=", f" {key}=")
                    return finding._replace(message=f"signature input {key!r}: {finding.message}", hint=hint)
        return finding

    def _name(self, key: str, names: Mapping[str, str], role: str) -> str:
        if key in names:
            return names[key]
        try:
            self._graph.element(key)
        except GraphError:
            hint = did_you_mean(key, names) or f"its {role}s are {listing(names, 20) or 'none'}"
            raise GraphError("unknown-name", f"signature {self.key!r} has no {role} {key!r}", hint=hint) from None
        return key


def _stated_shape(info: proto.TensorInfo) -> Shape:
    return shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None


def _flattened(infos: Mapping[str, proto.TensorInfo]) -> dict[str, str]:
    return {part: name for key in sorted(infos) for part, name in _parts(key, infos[key])}


def _parts(key: str, info: proto.TensorInfo) -> Iterator[tuple[str, str]]:
    if info.HasField("coo_sparse"):
        for part in ("indices", "values", "dense_shape"):
            yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
    elif info.HasField("composite_tensor"):
        for index, component in enumerate(info.composite_tensor.components):
            yield from _parts(f"{key}/{index}", component)
    else:
        yield key, info.name
