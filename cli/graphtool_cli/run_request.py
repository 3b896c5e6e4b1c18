"""What `graphtool run` is to feed and fetch, from the names and values that the user gave."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError, UsageError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.names import CONTROL
from graphtool.graph.node import Output
from graphtool.model.names import Names, Place, Side, resolved
from graphtool.model.signatures import default_signature_key, signature_keys
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.runtime.naming import is_variable_value, with_port
from graphtool.runtime.signatures import in_keys_of, misstated_inputs
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool_cli.feed_values import feed_value
from graphtool_cli.terminal import print_diagnostics, print_note


class Request:
    """`fetches` is keyed by each name as it was typed. `expected` are the names in a golden file.

    Without any fetch it runs the signature, or else fetches what the golden file holds, or else the likely outputs.
    """

    def __init__(
        self, graph: Graph, key: str | None, fetches: Sequence[str], setups: Sequence[str], expected: Collection[str]
    ) -> None:
        self.graph = graph
        self._names = Names(graph, key)
        self._signature = signature = self._names.signature
        self._runs_signature = key is not None or (signature is not None and not fetches)
        if signature is not None and self._runs_signature:
            if key is None:
                print_note(f"Running signature {default_signature_key(graph)!r}.")
            if warnings := list(misstated_inputs(signature)):
                print_diagnostics(warnings)
            fetches = fetches or self._signature_fetches(list(signature.outputs), expected)
        elif not fetches:
            fetches = list(expected) or _likely_outputs(graph)
        self.setups = [spelled(place._replace(port=CONTROL)) for place in map(self._place, setups)]
        self.fetches = {name: self._place(name) for name in fetches}
        self.feeds: dict[str, Any] = {}

    @property
    def elements(self) -> list[str]:
        """All that will be run."""
        return [*self.setups, *map(spelled, self.fetches.values())]

    def fetchable(self, name: str) -> Place | None:
        """Return what a name in a golden file means, if anything."""
        try:
            return self._place(name)
        except GraphError:
            return None

    def feed(self, arrays: Mapping[str, Array], pairs: Sequence[tuple[str, str]], *, allow_io: bool) -> None:
        """Take the signature's defaults, a file's arrays and `--feed` values, each in place of those before."""
        if self._signature is not None:
            self.feeds |= {self.graph.output(name).name: value for name, value in self._signature.defaults().items()}
        self.feeds |= self._by_tensor(arrays.items())
        shapes = StaticShapes(self.graph)

        def parsed(name: str, text: str) -> Any:
            place = self._place(name, "inputs")
            shape = None if place.calls else shapes.of(Output(place.node, place.port or 0))
            return feed_value(name, text, dtype_of(place), shape, opens_files=allow_io)

        self.feeds |= self._by_tensor((name, parsed(name, text)) for name, text in pairs)

    def feed_the_rest_at_random(self, seed: int) -> None:
        from graphtool.runtime.feeding.random_feeds import random_feeds

        graph, names = resolved(self.graph, [*self.feeds, *self.elements])
        stated = self._signature.input_shapes() if self._signature and self._runs_signature else {}
        shapes = {graph.output(tensor.name): shape for tensor, shape in stated.items()}
        self.feeds |= random_feeds(graph, names[len(self.feeds) :], names[: len(self.feeds)], seed=seed, shapes=shapes)

    @contextmanager
    def in_users_terms(self) -> Iterator[None]:
        """Have the block's errors about feeds use the signature's keys."""
        try:
            yield
        except GraphError as error:
            if self._signature is not None:
                error.diagnostics = tuple(in_keys_of(self._signature, each) for each in error.diagnostics)
            raise

    def _signature_fetches(self, outputs: list[str], expected: Collection[str]) -> list[str]:
        """A golden file may hold inner tensors in place of the outputs."""
        held = [self.fetchable(name) for name in expected]
        return list(expected) if held and all(held) and set(held).isdisjoint(map(self._place, outputs)) else outputs

    def _place(self, name: str, side: Side = "outputs") -> Place:
        """A node's name means its first output, if it has one; `^name` means only running it."""
        keys = getattr(self._signature, side) if self._runs_signature else {}
        place = self._names.place(keys.get(name, name), side)
        self._names.require_reachable(place)
        port = place.port if side == "outputs" else max(place.port or 0, 0)
        place = with_port(place._replace(port=port))
        if place.port != CONTROL:
            place.node.graph.output(Output(place.node, place.port or 0))  # It refuses a port that the node lacks.
        return place

    def _by_tensor(self, named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """Two keys of a signature may stand for one tensor, so two names are refused only if their values differ."""
        values: dict[str, Any] = {}
        for name, value in named:
            tensor = spelled(self._place(name, "inputs"))
            if tensor in values and not np.array_equal(np.asarray(values[tensor], object), np.asarray(value, object)):
                raise UsageError("bad-feed", f"tensor {tensor!r} is fed twice, and {name!r} gives another value")
            values[tensor] = value
        return values


def spelled(place: Place) -> str:
    """Return the name by which a Session knows a place, whichever signature is the default."""
    if place.port == CONTROL:
        return f"^{place.path}"
    return place.path if is_variable_value(place) else f"{place.path}:{place.port}"


def dtype_of(place: Place) -> DType:
    if is_variable_value(place):
        dtype: DType = place.node.signature.attrs["dtype"]
        return dtype
    return Output(place.node, place.port or 0).dtype.base


def _likely_outputs(graph: Graph) -> list[str]:
    if keys := signature_keys(graph):
        raise UsageError("no-fetch", "say what to run", hint=f"give --fetch, or --signature with {listing(keys, 20)}")
    from graphtool.model.endpoints import Endpoints

    names = [output.name for output in Endpoints(graph).outputs()]
    if not names:
        raise UsageError("no-fetch", "the graph has no likely output", hint="name a tensor with --fetch")
    print_note(f"Fetching the likely outputs: {listing(names, 10)}.")
    return names
