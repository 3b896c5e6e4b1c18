"""How the files beside two graphs differ: their checkpoints and assets."""

import filecmp
from collections.abc import Iterator
from pathlib import Path

from graphtool.checkpoint.comparison import KeyChange, compare_checkpoints
from graphtool.checkpoint.locating import at_prefix
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diff.changes import Change
from graphtool.diff.values import Tolerance
from graphtool.graph.graph import Graph
from graphtool.model.companions import asset_names, checkpoint_prefix

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"  # It describes the other keys, and is no weight.


def variable_changes(first: Graph, second: Graph, tolerance: Tolerance) -> Iterator[Change]:
    """A GraphDef cannot have a checkpoint, so comparing with one leaves the variables out."""
    prefixes = [prefix for graph in (first, second) if (prefix := checkpoint_prefix(graph))]
    if len(prefixes) < 2:
        return
    old, new = (Checkpoint(prefix) if at_prefix(prefix) else None for prefix in prefixes)
    if old is not None and new is not None:
        changes = compare_checkpoints(old, new, *tolerance)
        yield from (_weight_change(change, old, new) for change in changes if change.key != _OBJECT_GRAPH)
    elif old is not None or new is not None:
        yield Change("added" if old is None else "removed", "weight", "variables", "only one model has a checkpoint")


def _weight_change(change: KeyChange, old: Checkpoint, new: Checkpoint) -> Change:
    key = change.key
    if change.kind in ("added", "removed"):
        return Change(change.kind, "weight", key, str((new if change.kind == "added" else old).entries[key]))
    if change.differing is None:
        return Change("changed", "weight", key, f"{old.entries[key]} -> {new.entries[key]}")
    extent = "" if change.largest is None else f" by up to {change.largest:.3g}"
    detail = f"{change.differing:,} of {old.entries[key].size:,} values differ{extent}"
    return Change("changed", "weight", key, detail, largest=change.largest)


def asset_changes(first: Graph, second: Graph) -> Iterator[Change]:
    old, new = _asset_files(first), _asset_files(second)
    if old is None or new is None:
        return
    for name in sorted(old.keys() | new.keys()):
        if name not in old or name not in new:
            yield Change("added" if name in new else "removed", "asset", name)
        elif not filecmp.cmp(old[name], new[name], shallow=False):
            yield Change("changed", "asset", name, "its content differs")


def _asset_files(graph: Graph) -> dict[str, Path] | None:
    """Return the assets that a SavedModel has inside its folder, or None for another kind of model."""
    origin = graph.origin
    if origin is None or origin.path is None or origin.format != "savedmodel" or graph.meta is None:
        return None
    folder = origin.path.parent / "assets"
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: present[name] for name in asset_names(graph.meta) if name in present}
