"""Running a model by its signature, or by names as users give them."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import Diagnostic, GraphError, UsageError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.names import CONTROL
from graphtool.graph.node import Output
from graphtool.model.names import Names, Place, Side, resolved
from graphtool.model.signatures import find_output, needed_for, signature_keys
from graphtool.model.weights import CheckpointLike
from graphtool.ops.traits import BATCH_TAKERS, NEEDS_FEED
from graphtool.runtime.advice import checkpoint_beside, with_advice
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.runtime.naming import is_variable_value, with_port
from graphtool.runtime.profile import Profile
from graphtool.runtime.session import Session
from graphtool.runtime.signatures import in_keys_of, misstated_inputs
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

_INPUTS = NEEDS_FEED | BATCH_TAKERS


def run(
    graph: Graph,
    feeds: Mapping[str, Any] = {},
    fetches: Iterable[str] = (),
    *,
    signature: str | None = None,
    setup: Iterable[str] = (),
    random_feeds: bool = False,
    seed: int = 0,
    checkpoint: CheckpointLike | None = None,
    allow_io: bool = False,
    timeout: float | None = None,
) -> dict[str, Array]:
    """Run a model once from its saved state, and return each result under its key or the name that fetched it.

    Without `fetches` it runs `signature` (which may name a function of a SavedModel's object), or else the default one,
    or else computes the likely outputs. The `setup` ops run first. `random_feeds` gives seeded values to the inputs
    that `feeds` lacks. The last three arguments are those of `Session`. For many steps, keep a `runtime.Job` and a
    `Session`. Raises GraphError for a wrong name or feed, and for a node that fails.

        scores = run(load("saved_model/"), {"image": batch})["scores"]
    """
    if signature is not None and signature not in signature_keys(graph):
        from graphtool.model.object_graph.callables import serving

        graph = serving(graph, signature)
    job = Job(graph, fetches, signature=signature, setup=setup)
    job.feed(feeds.items())
    if random_feeds:
        job.feed_the_rest_at_random(seed)
    checkpoint = job.found_checkpoint if checkpoint is None else checkpoint
    with Session(graph, checkpoint=checkpoint, allow_io=allow_io, timeout=timeout) as session:
        return job.run(session).values


class Results(NamedTuple):
    """The fetched tensors' `values` and `dtypes`, by the names that fetched them, and the `seconds` of each step."""

    values: dict[str, Array]
    dtypes: dict[str, DType]
    seconds: list[float]


class Job:
    """What to feed, set up and fetch, with every name resolved once. `graphtool.run` explains the arguments.

    `expected` are the names of known results, which are fetched where neither `fetches` nor a signature names others.

        job = Job(model, signature="predict")
        with Session(model) as session:
            for batch in batches:
                job.feed({"image": batch})
                print(job.run(session).values["scores"])
    """

    def __init__(
        self,
        graph: Graph,
        fetches: Iterable[str] = (),
        *,
        signature: str | None = None,
        setup: Iterable[str] = (),
        expected: Collection[str] = (),
    ) -> None:
        fetches, setup = ([names] if isinstance(names, str) else list(names) for names in (fetches, setup))
        self._graph = graph
        self._names = Names(graph, signature)
        self._shapes = StaticShapes(graph)
        self._known = self._names.signature  # Its keys and defaults hold even where it is not what runs.
        self._running = self._known if signature is not None or not fetches else None
        self._is_guess = not (fetches or expected or self._running)
        self._scores: list[Output] = []  # Likely losses and metrics, which are fetched if their labels are fed.
        if self._running is not None:
            fetches = fetches or self._signature_fetches(list(self._running.outputs), expected)
        elif self._is_guess:
            fetches, self._scores = _likely_outputs(graph)
        elif not fetches:
            fetches = list(expected)
        self._setup = [_spelled(place._replace(port=CONTROL)) for place in map(self._place, setup)]
        self._fetches = {name: self._place(name) for name in fetches}
        defaults = self._known.defaults() if self._known is not None else {}
        self._feeds: dict[str, Any] = {graph.output(name).name: value for name, value in defaults.items()}
        self._made_up: dict[str, Array] = {}

    @property
    def signature(self) -> str | None:
        """The key of the signature that runs, if one does."""
        return None if self._running is None else self._running.key

    @property
    def fetches(self) -> list[str]:
        """The names that are fetched."""
        return list(self._fetches)

    @property
    def is_guess(self) -> bool:
        """Whether those are the likely outputs, since nothing named any."""
        return self._is_guess

    @property
    def feeds(self) -> dict[str, Any]:
        """The values so far, by tensor name."""
        return dict(self._feeds)

    @property
    def warnings(self) -> list[Diagnostic]:
        """A warning for each input of which the signature states another dtype or shape than the graph."""
        return [] if self._running is None else list(misstated_inputs(self._running))

    def input_type(self, name: str) -> tuple[DType, Shape]:
        """Return the dtype and the static shape that a feed of this name must have."""
        place = self._place(name, "inputs")
        return _dtype_of(place), None if place.calls else self._shapes.of(Output(place.node, place.port or 0))

    def output_name(self, name: str) -> str | None:
        """Return the one spelling that all names of a result share, or None if this name means nothing."""
        try:
            return _spelled(self._place(name))
        except GraphError:
            return None

    def feed(self, values: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        """Give inputs these values, in place of earlier ones. Raises UsageError for two values of one tensor."""
        given: dict[str, Any] = {}
        for name, value in values.items() if isinstance(values, Mapping) else values:
            tensor = _spelled(self._place(name, "inputs"))
            # Two keys of a signature may stand for one tensor.
            if tensor in given and not np.array_equal(np.asarray(given[tensor], object), np.asarray(value, object)):
                raise UsageError("bad-feed", f"tensor {tensor!r} is fed twice, and {name!r} gives another value")
            given[tensor] = value
        self._feeds |= given

    def feed_the_rest_at_random(self, seed: int = 0) -> None:
        """Give seeded values that the graph accepts to the inputs that are needed and not yet fed."""
        from graphtool.runtime.feeding.random_feeds import random_feeds

        graph, names = resolved(self._graph, [*self._feeds, *self._elements(), *(x.name for x in self._scores)])
        stated = {} if self._running is None else self._running.input_shapes()
        shapes = {graph.output(tensor.name): shape for tensor, shape in stated.items()}
        count = len(self._feeds)
        for name, value in zip(names, self._feeds.values()):
            with suppress(ValueError):  # A ragged list, which the session reports.
                shapes[graph.output(name)] = np.shape(value)
        self._made_up = random_feeds(graph, names[count:], names[:count], seed=seed, shapes=shapes)
        self._feeds |= self._made_up

    @property
    def found_checkpoint(self) -> Path | None:
        """For a trial of the likely outputs on random feeds, the checkpoint that has the name of a GraphDef's file."""
        return checkpoint_beside(self._graph) if self._is_guess and self._made_up and not self._setup else None

    def require_values(self) -> None:
        """Raise GraphError if a fetch is a resource or a variant, which has no values to save or compare."""
        for name, place in self._fetches.items():
            if place.port != CONTROL and _dtype_of(place).kind in ("resource", "variant"):
                message = f"{name!r} is a {_dtype_of(place)}, which has no values to save or compare"
                hint = "fetch a tensor that reads it, such as a ReadVariableOp or TensorListStack"
                raise GraphError("not-fetchable", message, place.node.location, hint)

    def run(self, session: Session, *, repeat: int = 1, profile: Profile | None = None) -> Results:
        """Run the setup ops, and then the fetches `repeat` times, once all of them are known to be runnable."""
        if repeat < 1:
            raise UsageError("bad-argument", f"a job runs at least once, not {repeat} times")
        self._add_fed_scores()
        fetches = {name: _spelled(place) for name, place in self._fetches.items()}
        seconds = []
        with self._in_signature_keys():
            if self._setup:
                session.prepare(self._elements(), self._feeds)
            for op in self._setup:
                session.run(op, self._feeds)
            for _ in tracked(range(repeat), "Repeating") if repeat > 1 else range(1):
                start = time.perf_counter()
                values = session.run(fetches, self._feeds, profile=profile)
                seconds.append(time.perf_counter() - start)
        declared = {name: _dtype_of(place) for name, place in self._fetches.items() if place.port != CONTROL}
        types = {
            name: dtypes.as_dtype(values[name].dtype) if dtype is dtypes.invalid else dtype
            for name, dtype in declared.items()
        }
        return Results({name: values[name] for name in types}, types, seconds)

    def _add_fed_scores(self) -> None:
        fed = [tensor for name in self._feeds if (tensor := find_output(self._graph, name))] if self._scores else []
        if self._scores and not any(node.op in _INPUTS for node in needed_for(self._scores, fed)):
            self._fetches |= {tensor.name: self._place(tensor.name) for tensor in self._scores}
            self._scores = []

    def _elements(self) -> list[str]:
        return [*self._setup, *map(_spelled, self._fetches.values())]

    @contextmanager
    def _in_signature_keys(self) -> Iterator[None]:
        """Have the block's errors about feeds use the signature's keys, and say what to give."""
        try:
            yield
        except GraphError as error:
            error.diagnostics = tuple(with_advice(each, self._graph, self._made_up) for each in error.diagnostics)
            if self._known is not None:
                error.diagnostics = tuple(in_keys_of(self._known, each) for each in error.diagnostics)
            raise

    def _signature_fetches(self, outputs: Sequence[str], expected: Collection[str]) -> list[str]:
        """Return what to fetch from a signature. The known results may be inner tensors in place of the outputs."""
        held = list(map(self.output_name, expected))
        is_inner = held and all(held) and set(held).isdisjoint(map(self.output_name, outputs))
        return list(expected if is_inner else outputs)

    def _place(self, name: str, side: Side = "outputs") -> Place:
        """Return what a feed's or a fetch's name means.

        A node's name means its first output, if it has one; `^name` means only running it.
        """
        keys = {} if self._running is None else getattr(self._running, side)
        place = self._names.place(keys.get(name, name), side)
        self._names.require_reachable(place)
        port = place.port if side == "outputs" else max(place.port or 0, 0)
        place = with_port(place._replace(port=port))
        if place.port != CONTROL:
            place.node.graph.output(Output(place.node, place.port or 0))  # It refuses a port that the node lacks.
        return place


def _spelled(place: Place) -> str:
    """Return the name by which a Session knows a place, whichever signature is the default."""
    if place.port == CONTROL:
        return f"^{place.path}"
    return place.path if is_variable_value(place) else f"{place.path}:{place.port}"


def _dtype_of(place: Place) -> DType:
    if is_variable_value(place):
        dtype: DType = place.node.signature.attrs["dtype"]
        return dtype
    return Output(place.node, place.port or 0).dtype.base


def _likely_outputs(graph: Graph) -> tuple[list[str], list[Output]]:
    """Return the predictions' names, and the other outputs."""
    if keys := signature_keys(graph):
        raise UsageError(
            "no-fetch", "say what to run", hint=f"give `fetches=`, or `signature=` with {listing(keys, 20)}"
        )
    from graphtool.model.endpoints import Endpoints

    endpoints = Endpoints(graph)
    names = [output.name for output in endpoints.predictions()]
    if not names:
        from graphtool.model.object_graph.callables import require_no_choice

        require_no_choice(graph)
        raise UsageError("no-fetch", "the graph has no likely output", hint="name a tensor with `fetches=`")
    return names, endpoints.outputs()[len(names) :]
