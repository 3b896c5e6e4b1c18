"""Which variables hold other values than in an earlier model."""

from collections.abc import Iterator

from graphtool.compare.arrays import compare_arrays
from graphtool.diff.changes import Change
from graphtool.graph.graph import Graph
from graphtool.model.resources import resource_of, top_level_resources
from graphtool.model.state import present_weights


def value_changes(earlier: Graph, graph: Graph) -> Iterator[Change]:
    """Variables are matched by their nodes' names, since one more layer shifts the keys of a checkpoint.

    Raises FileError if a checkpoint is damaged.
    """
    old, new = present_weights(earlier), present_weights(graph)
    if old is None or new is None:
        return
    for resource, node in top_level_resources(graph).items():
        namesake = earlier.get(node.name)
        before = namesake and resource_of(namesake)
        if before and before.is_variable and resource.is_variable and old.fits(before) and new.fits(resource):
            was, now = dict(old.read([before]))[before][0], dict(new.read([resource]))[resource][0]
            if mismatch := compare_arrays(now, was, rtol=0, atol=0):
                yield Change("changed", "weight", node.name, mismatch.description, largest=mismatch.largest)
