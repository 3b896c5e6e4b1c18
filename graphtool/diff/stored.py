"""How the files beside two graphs differ: their checkpoints and assets."""

import filecmp
from collections.abc import Iterator
from pathlib import Path

from graphtool.checkpoint.reader import Checkpoint
from graphtool.compare.checkpoints import KeyChange, compare_checkpoints
from graphtool.diff.changes import Change
from graphtool.diff.values import Tolerance
from graphtool.graph.graph import Graph
from graphtool.model.assets import asset_faults, asset_path
from graphtool.model.companions import asset_names, saved_model_folder
from graphtool.model.state import present_weights
from graphtool.model.weights import may_have_checkpoint

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"  # It describes the other keys, and is no weight.


def variable_changes(first: Graph, second: Graph, tolerance: Tolerance) -> Iterator[Change]:
    """Yield how the variables' values differ.

    A GraphDef cannot have a checkpoint, so comparing with one leaves the variables out.
    """
    if not (may_have_checkpoint(first) and may_have_checkpoint(second)):
        return
    old, new = (None if weights is None else weights.checkpoint for weights in map(present_weights, (first, second)))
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
    """Return the files of a model's assets, or None for a kind of model that holds none."""
    if graph.meta is None or not (saved_model_folder(graph) or graph.contents.assets):
        return None
    unsafe = bool(list(asset_faults(graph)))
    paths = {name: asset_path(graph, name) for name in asset_names(graph.meta) if not unsafe}
    return {name: path for name, path in paths.items() if path is not None and path.is_file()}
