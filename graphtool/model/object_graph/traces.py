"""Whether the functions of a model's objects, such as `model(x)`, still agree with its signatures.

Each is a traced copy of the model, which an edit of the served nodes does not reach. So a model remembers itself as it
was when they were last known to agree. Whatever changed it since, a comparison with that tells which are stale.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from graphtool.diagnostics import Diagnostic, Severity, listing
from graphtool.graph.calls import functions_above, functions_under
from graphtool.graph.graph import Graph
from graphtool.model.initializers import init_ops
from graphtool.model.object_graph.fingerprints import Computation, Fingerprints, as_written, fingerprint
from graphtool.model.object_graph.reader import bound_inputs, children, saved_objects, signature_objects, traces_of
from graphtool.model.signatures import DEFAULT_SIGNATURE, SignatureTensors, find_output, served_nodes, signature_keys

EVERY_TRACE = "*"

_Served = dict[str, tuple[dict[str, bytes], frozenset[bytes]]]


def has_objects(graph: Graph) -> bool:
    return graph.meta is not None and graph.meta.HasField("object_graph_def")


def remember(graph: Graph) -> None:
    """Take the model as it now is for the one that its objects' functions agree with."""
    graph.contents = graph.contents._replace(traced=None)
    if has_objects(graph):
        graph.contents = graph.contents._replace(traced=graph.clone())


def review(graph: Graph) -> None:
    """Note in `graph.contents` what the changes since `remember` have made stale."""
    traced = graph.contents.traced
    if traced is None:
        return
    if not has_objects(graph):
        graph.contents = graph.contents._replace(traced=None, is_recomputed=True)
        return
    old, new = traced.library, graph.library
    edited = {name for name in old if name in new and new.definition(name) is not old.definition(name)}
    edited = {name for name in edited if as_written(new.definition(name)) != as_written(old.definition(name))}
    fingerprints = Fingerprints(graph)
    stale = set[str]()
    if _serves_otherwise(_served(traced, fingerprints), _served(graph, fingerprints)) or not (
        _loading(traced, fingerprints).effects <= _loading(graph, fingerprints).effects
    ):
        stale.add(EVERY_TRACE)
    else:  # A trace that calls every edited function shares the edit.
        for name in edited.intersection(functions_under(served_nodes(graph), graph)):
            stale |= set(new) - functions_above(graph, [name])
        stale -= _edited_alike(traced, graph) if stale else set()
    contents = graph.contents
    graph.contents = contents._replace(
        stale=contents.stale | stale, is_recomputed=contents.is_recomputed or bool(stale or edited)
    )
    remember(graph)


@contextmanager
def traces_kept_true(graph: Graph, *, changes_results: bool = False) -> Iterator[None]:
    """Vouch for the block's changes: they leave the results alone, or reach every traced copy alike."""
    review(graph)
    yield
    remember(graph)
    if changes_results:
        graph.contents = graph.contents._replace(is_recomputed=True)


def review_default_signature(graph: Graph, original: Graph) -> None:
    """Mark the object's own functions as stale if the default signature has changed.

    `model(x)` and Keras stand for the default signature, so they are stale once another has taken its key.
    """
    fingerprints = Fingerprints(graph)
    old, new = (
        {key: each for key, each in _served(side, fingerprints).items() if key == DEFAULT_SIGNATURE}
        for side in (original, graph)
    )
    if _serves_otherwise(old, new):
        graph.contents = graph.contents._replace(stale=graph.contents.stale | {EVERY_TRACE}, is_recomputed=True)


def lost_functions(names: Iterable[str]) -> Diagnostic:
    shown = sorted(set(names), key=lambda name: (name.startswith("_") and name != "__call__", name))
    message = (
        f"the object's own functions were left out, as they would not agree with the signatures: {listing(shown, 4)}"
    )
    return Diagnostic(
        "lost-mention", message, hint="in Python, call `model.signatures[KEY]`", severity=Severity.WARNING
    )


def _edited_alike(before: Graph, after: Graph) -> set[str]:
    """Return the traces of the root's functions that computed what a signature's did, and still do."""
    objects = saved_objects(after)
    sides = [(side.library, Fingerprints(side)) for side in (before, after)]

    def computations(numbers: Iterable[int]) -> dict[str, tuple[Computation, ...]]:
        found = {}
        for trace in (trace for number in numbers for trace in traces_of(objects.nodes[number])):
            if all(trace in library for library, _ in sides):
                bound = bound_inputs(objects, trace)
                count = len(after.library.definition(trace).signature.input_arg) - len(bound)
                arguments = (
                    *(fingerprint("input", n) for n in range(count)),
                    *(fingerprint("object", n) for n in bound),
                )
                found[trace] = tuple(fingerprints.of_call(trace, arguments) for _, fingerprints in sides)
        return found

    served = set(computations(signature_objects(objects).values()).values())
    return {trace for trace, pair in computations(children(objects, 0).values()).items() if pair in served}


def _served(graph: Graph, fingerprints: Fingerprints) -> _Served:
    served: _Served = {}
    for key in signature_keys(graph):
        signature = SignatureTensors(graph, key)
        outputs = {name: tensor for name, text in signature.outputs.items() if (tensor := find_output(graph, text))}
        results, effects = fingerprints.of(list(outputs.values()))
        served[key] = dict(zip(outputs, results)), effects
    return served


def _loading(graph: Graph, fingerprints: Fingerprints) -> Computation:
    return fingerprints.of([], ops=init_ops(graph))


def _serves_otherwise(old: _Served, new: _Served) -> bool:
    """Keys may be added, dropped or renamed. But no key may mean something else, nor a result give way to another."""
    for key in old.keys() & new.keys():
        (before, effects_before), (after, effects_after) = old[key], new[key]
        if not effects_before <= effects_after or any(before[name] != after[name] for name in before.keys() & after):
            return True
        if set(before.values()) - set(after.values()) and set(after.values()) - set(before.values()):
            return True
    gone, added = (
        {value for key in one.keys() - other.keys() for value in one[key][0].values()}
        for one, other in ((old, new), (new, old))
    )
    return bool(gone - added and added - gone)
