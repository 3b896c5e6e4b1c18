"""What `graphtool run` is to feed and fetch, from the names and values that the user gave."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError, UsageError, listing
from graphtool.graph.graph import Element, Graph
from graphtool.graph.node import Node, Output
from graphtool.model.signatures import SignatureTensors, default_signature_key, signature_keys
from graphtool.runtime.feeds import StaticShapes
from graphtool.runtime.signatures import in_keys_of, misstated_inputs
from graphtool.tensors.arrays import Array
from graphtool_cli.feed_values import feed_value
from graphtool_cli.terminal import print_diagnostics, print_note


class Request:
    """`fetches` is keyed by each name as it was typed."""

    def __init__(self, graph: Graph, signature_key: str | None, fetch_names: Sequence[str], setups: Sequence[str]):
        self.graph = graph
        if signature_key is None and not fetch_names and (signature_key := default_signature_key(graph)):
            print_note(f"Running signature {signature_key!r}.")
        self.signature = None if signature_key is None else SignatureTensors(graph, signature_key)
        if self.signature is not None:
            if warnings := list(misstated_inputs(self.signature)):
                print_diagnostics(warnings)
            fetch_names = fetch_names or list(self.signature.outputs)
        self.setups = list(map(graph.node, setups))
        self.fetches = {name: self.fetched(name) for name in fetch_names}
        self.feeds: dict[Output, Any] = {}

    @property
    def elements(self) -> list[Element]:
        """All that will be run."""
        return [*self.setups, *self.fetches.values()]

    def fetched(self, name: str) -> Element:
        """A node's name means its first output, if it has one; `^name` means only running it."""
        element = self.graph.element(self.signature.output_name(name) if self.signature else name)
        if isinstance(element, Node) and not name.startswith("^"):
            signature = element.find_signature()
            return Output(element) if signature is None or signature.output_dtypes else element
        return element

    def choose_fetches(self, expected: Iterable[str]) -> None:
        """Without any named, fetch what the golden file holds, or else the graph's likely outputs."""
        if self.fetches or self.signature is not None:
            return
        names = list(expected) or _likely_outputs(self.graph)
        self.fetches = {name: self.fetched(name) for name in names}

    def feed(self, arrays: Mapping[str, Array], pairs: Sequence[tuple[str, str]], *, allow_io: bool) -> None:
        """Take the signature's defaults, a file's arrays and `--feed` values, each in place of those before."""
        if self.signature is not None:
            self.feeds |= {self.graph.output(name): value for name, value in self.signature.defaults().items()}
        self.feeds |= self._by_tensor(arrays.items())
        if pairs:
            shapes = StaticShapes(self.graph)
            given = [(name, text, self._fed_tensor(name)) for name, text in pairs]
            self.feeds |= self._by_tensor(
                (name, feed_value(name, text, output.dtype.base, shapes.of(output), opens_files=allow_io))
                for name, text, output in given
            )

    def feed_the_rest_at_random(self, seed: int) -> None:
        from graphtool.runtime.random_feeds import random_feeds

        shapes = self.signature.input_shapes() if self.signature else {}
        made = random_feeds(self.graph, self.elements, self.feeds, seed=seed, shapes=shapes)
        self.feeds |= {self.graph.output(name): value for name, value in made.items()}

    @contextmanager
    def in_users_terms(self) -> Iterator[None]:
        """Have the block's errors about feeds use the signature's keys."""
        try:
            yield
        except GraphError as error:
            if self.signature is not None:
                error.diagnostics = tuple(in_keys_of(self.signature, each) for each in error.diagnostics)
            raise

    def _fed_tensor(self, name: str) -> Output:
        return self.graph.output(self.signature.input_name(name) if self.signature else name)

    def _by_tensor(self, named: Iterable[tuple[str, Any]]) -> dict[Output, Any]:
        """Two keys of a signature may stand for one tensor, so two names are refused only if their values differ."""
        values: dict[Output, Any] = {}
        for name, value in named:
            output = self._fed_tensor(name)
            if output in values and not np.array_equal(np.asarray(values[output], object), np.asarray(value, object)):
                raise UsageError("bad-feed", f"tensor {output.name!r} is fed twice, and {name!r} gives another value")
            values[output] = value
        return values


def _likely_outputs(graph: Graph) -> list[str]:
    if keys := signature_keys(graph):
        raise UsageError("no-fetch", "say what to run", hint=f"give --fetch, or --signature with {listing(keys, 20)}")
    from graphtool.model.endpoints import Endpoints

    names = [output.name for output in Endpoints(graph).outputs()]
    if not names:
        raise UsageError("no-fetch", "the graph has no likely output", hint="name a tensor with --fetch")
    print_note(f"Fetching the likely outputs: {listing(names, 10)}.")
    return names
