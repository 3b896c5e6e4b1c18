"""Putting the values of variables and saved tables into a graph."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from graphtool.diagnostics import GraphError, Location, listing, plural
from graphtool.diagnostics.wording import byte_size
from graphtool.formats.limits import MAX_MESSAGE_BYTES
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.model.resources import Resource, resources_used
from graphtool.model.weights import CheckpointLike, Weights, declared_shape, opened, own_checkpoint
from graphtool.rewrite.constants import constant_attrs
from graphtool.runtime.session import Session
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape


class Embedded(NamedTuple):
    """The constants that a variable's nodes have become, and the shape that it declared."""

    aliases: list[Node]
    shape: Shape


def table_contents(scope: Node, arrays: Mapping[str, tuple[Array, DType]]) -> list[Output]:
    """Add a constant for each array, under the name of the node that will read it."""
    graph = scope.graph
    return [
        Output(graph.add_node(graph.unique_name(f"{scope.name}/{name}"), "Const", attrs=constant_attrs(*typed)))
        for name, typed in arrays.items()
    ]


class Values:
    """The values that `model` has once it is loaded: what its init op assigns, and else what its checkpoint holds."""

    def __init__(
        self, model: Graph, checkpoint: CheckpointLike | None, assigned: Mapping[Resource, Output], fits_one_file: bool
    ) -> None:
        self._fits_one_file = fits_one_file
        self._model = model
        self._given = None if checkpoint is None else opened(checkpoint)
        self._assigned = assigned

    def embed(self, draft: Graph) -> tuple[dict[Resource, Embedded], list[Node]]:
        """Turn the variables of a part of the model into constants. Return those, and the ops that refill tables."""
        used = resources_used(draft, list(draft))
        saved = self._saved(used)
        constants, imports = {}, []
        for resource, values in self._values([key for key in used if key in self._assigned], saved):
            if resource.is_variable:
                constants[resource] = _make_constant(used[resource], values[0])
            else:
                imports.append(_add_import(draft, used[resource][0], values))
        return constants, imports

    @cached_property
    def _weights(self) -> Weights | None:
        checkpoint = own_checkpoint(self._model) if self._given is None else self._given
        return None if checkpoint is None else Weights(self._model, checkpoint)

    def _saved(self, used: Mapping[Resource, list[Node]]) -> list[Resource]:
        """Return what comes from the checkpoint, once it is known to be all there and to fit in a graph."""
        wanted = [resource for resource in used if resource not in self._assigned]
        weights = self._weights if wanted else None
        saved = [resource for resource in wanted if weights is not None and resource in weights.state]
        faults = [] if weights is None else weights.faults(saved)
        if unsaved := [
            used[key][0].name for key in wanted if key.is_variable and not (weights and key in weights.state)
        ]:
            cause = "there is no checkpoint for" if weights is None else "the checkpoint and the saver leave out"
            message = f"{cause} {plural(len(unsaved), 'variable')}: {listing(unsaved)}"
            faults += GraphError("missing-key", message, hint="name one that has them with `checkpoint=`").diagnostics
        if faults:
            raise GraphError.of(faults)
        if weights is not None:
            sizes = {resource.name: weights.nbytes(resource) for resource in saved}
            for part in [sizes] if self._fits_one_file else ({name: size} for name, size in sizes.items()):
                _require_room(part, weights.checkpoint.location)
        return saved

    def _values(self, assigned: list[Resource], saved: list[Resource]) -> Iterator[tuple[Resource, list[Array]]]:
        if assigned:
            with Session(self._model, checkpoint=self._given) as session:
                arrays = session.run([self._assigned[resource] for resource in assigned])
            yield from ((resource, [array]) for resource, array in zip(assigned, arrays))
        if saved and self._weights is not None:
            yield from self._weights.read(saved)


def _require_room(sizes: Mapping[str, int], location: Location) -> None:
    if (total := sum(sizes.values())) > MAX_MESSAGE_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        message = (
            f"the weights take {byte_size(total)}, but protobuf limits a graph to 2 GB; "
            f"the largest is {largest!r}, with {byte_size(sizes[largest])}"
        )
        hint = "keep the model unfrozen, which `graphtool run` and TensorFlow both run, or freeze fewer outputs"
        raise GraphError("too-large", message, location, hint)


def _make_constant(aliases: list[Node], value: Array) -> Embedded:
    attrs, shape = constant_attrs(value, aliases[0].signature.attrs["dtype"]), declared_shape(aliases[0])
    for node in aliases:
        node.graph.update_node(node, op="Const", attrs=attrs)
    return Embedded(aliases, shape)


def _add_import(draft: Graph, table: Node, values: list[Array]) -> Node:
    if table.graph is not draft:  # It lies in a branch or a loop body, and is shared by name.
        shared = table.attrs.updated({"shared_name": table.attrs.get("shared_name") or table.name})
        if table.inputs:
            raise GraphError("needs-variable", "a dense table inside a function cannot be frozen", table.location)
        table = draft.add_node(draft.unique_name(table.name), table.op, attrs=shared)
    key_type, value_type = table.attrs["key_dtype"], table.attrs["value_dtype"]
    contents = table_contents(table, {"keys": (values[0], key_type), "values": (values[1], value_type)})
    if values[0].ndim > 1:  # A dense table's keys are a matrix, which TensorFlow's import refuses if it can see that.
        hidden, attrs = draft.unique_name(f"{table.name}/buckets"), {"dtype": key_type, "shape": None}
        contents[0] = Output(draft.add_node(hidden, "PlaceholderWithDefault", contents[:1], attrs))
    op = "LookupTableImport" if Output(table).dtype.is_ref else "LookupTableImportV2"
    name = draft.unique_name(f"{table.name}/import")
    return draft.add_node(name, op, [Output(table), *contents], {"Tin": key_type, "Tout": value_type})
