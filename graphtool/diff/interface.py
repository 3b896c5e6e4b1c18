"""How two models differ for their callers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphtool import proto
from graphtool.diff.changes import Change, Verb
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.node import Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.inference.hints import refined
from graphtool.model.endpoints import Endpoints
from graphtool.model.signatures import callable_signatures, find_output
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, format_shape, relax, shape_from_proto

IMPLICIT = "(inputs and outputs)"  # Stands for the key of a graph that has no signatures.


class _Port(NamedTuple):
    """One input or output, as a caller sees it."""

    dtype: DType
    shape: Shape
    layout: str = "dense"
    is_optional: bool = False

    def __str__(self) -> str:
        return f"{self.dtype} {format_shape(self.shape)}" + ("" if self.layout == "dense" else f" ({self.layout})")


class _Interface(NamedTuple):
    inputs: dict[str, _Port]
    outputs: dict[str, _Port]
    method: str = ""


def diff_signatures(first: Graph, second: Graph) -> list[Change]:
    """Return what changes for callers; `is_breaking` marks what they cannot survive.

    If the first model has no signatures, its callers feed its placeholders and fetch its outputs by name.
    """
    return list(_signature_changes(first, second))


def _signature_changes(first: Graph, second: Graph) -> Iterator[Change]:
    old_facts, new_facts = Inference(first), Inference(second)
    old, new = callable_signatures(first), callable_signatures(second)
    if not old:
        yield from _interface_changes(IMPLICIT, *_implicit_interfaces(old_facts, new_facts))
    for key in sorted(old.keys() | new.keys()):
        if key not in new:
            yield Change("removed", "signature", key, is_breaking=True)
        elif key not in old:
            yield Change("added", "signature", key)
        else:
            yield from _interface_changes(key, _declared(old[key], old_facts), _declared(new[key], new_facts))


def _declared(signature: proto.SignatureDef, facts: Inference) -> _Interface:
    inputs = {key: _declared_port(info, facts) for key, info in signature.inputs.items()}
    inputs |= {key: inputs[key]._replace(is_optional=True) for key in signature.defaults if key in inputs}
    outputs = {key: _declared_port(info, facts) for key, info in signature.outputs.items()}
    # A signature that leads to no tensor offers nothing, whatever it declares.
    for ports, infos in ((inputs, signature.inputs), (outputs, signature.outputs)):
        for key, info in infos.items():
            if any(find_output(facts.graph, name) is None for name in tensor_names(info)):
                del ports[key]
    return _Interface(inputs, outputs, signature.method_name)


def _declared_port(info: proto.TensorInfo, facts: Inference) -> _Port:
    """Describe a signature's input or output.

    What the signature states comes first, and the graph fills in the rest.
    """
    dtype = dtypes.from_enum(info.dtype).base
    stated = shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None
    output = find_output(facts.graph, info.name)
    if output is None:
        return _Port(dtype, stated, "sparse" if info.HasField("coo_sparse") else "composite")
    actual, fact = _port(output, facts), facts.fact(output)
    shape = refined(fact, stated).dims if compatible(stated, fact.dims) else stated
    return actual._replace(dtype=actual.dtype if dtype is dtypes.invalid else dtype, shape=shape)


def _port(output: Output, facts: Inference, *, is_needed: bool = True) -> _Port:
    is_optional = not is_needed or output.node.op == "PlaceholderWithDefault"
    return _Port(output.dtype.base, facts.fact(output).dims, is_optional=is_optional)


def _implicit_interfaces(old: Inference, new: Inference) -> tuple[_Interface, _Interface]:
    """Return the likely inputs and outputs of both graphs.

    An old name still works while the new graph has such a tensor, even if that is now in the middle.
    """

    def surviving(tensors: list[Output]) -> list[Output]:
        return [found for tensor in tensors if (found := find_output(new.graph, tensor.name))]

    def interface(facts: Inference, inputs: list[Output], outputs: list[Output], fetched: list[Output]) -> _Interface:
        needed = ancestors(tensor.node for tensor in fetched)
        return _Interface(
            {tensor.name: _port(tensor, facts, is_needed=tensor.node in needed) for tensor in inputs},
            {tensor.name: _port(tensor, facts) for tensor in outputs},
        )

    before, after = Endpoints(old.graph), Endpoints(new.graph)
    inputs, outputs = before.inputs(), before.outputs()
    kept = surviving(outputs)
    return (
        interface(old, inputs, outputs, outputs),
        interface(new, [*surviving(inputs), *after.inputs()], [*kept, *after.outputs()], kept),
    )


def _interface_changes(key: str, old: _Interface, new: _Interface) -> Iterator[Change]:
    if old.method != new.method:
        yield Change("changed", "signature", key, f"method {old.method!r} -> {new.method!r}", is_breaking=True)
    for role, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        for verb, detail, is_breaking in _port_changes(role, before, after):
            yield Change("changed", "signature", key, f"{verb} {role} {detail}", is_breaking=is_breaking)


def _port_changes(role: str, old: Mapping[str, _Port], new: Mapping[str, _Port]) -> Iterator[tuple[Verb, str, bool]]:
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if after is None:
            yield "removed", f"{name!r} ({before})", True
        elif before is None:
            yield "added", f"{name!r} ({after})", role == "input" and not after.is_optional
        elif str(before) != str(after):
            yield "changed", f"{name!r}: {before} -> {after}", _breaks(role, before, after)
        elif role == "input" and before.is_optional and not after.is_optional:
            yield "changed", f"{name!r}: it must now be fed", True


def _breaks(role: str, old: _Port, new: _Port) -> bool:
    """Whether a change to an input or output breaks its callers.

    An input must take all that it took. An output may be known better or worse, but must not be another shape.
    """
    if old.dtype is not new.dtype or old.layout != new.layout:
        return True
    if role == "input":
        return relax(old.shape, new.shape) != new.shape or (old.is_optional and not new.is_optional)
    return not compatible(old.shape, new.shape)
