"""A checkpoint under other keys."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from graphtool.checkpoint.derived import breaking, output_prefix, write_derived
from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.locating import saved_model_file_of, without_suffix
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY, follow_keys, read_object_graph
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, GraphError, Location, Severity, UsageError, listing
from graphtool.tensors.arrays import boxed


class Renaming(NamedTuple):
    """`new_keys` has every old key, with None for one that is dropped. `prefix` is where it was written."""

    new_keys: dict[str, str | None]
    warnings: list[Diagnostic]
    prefix: Path | None = None


def rename_checkpoint(
    checkpoint: Checkpoint,
    prefix: str | os.PathLike[str] | None,
    *,
    substitutions: Iterable[tuple[str, str]] = (),
    drops: Iterable[str] = (),
) -> Renaming:
    """Write a checkpoint under other keys, or with None for `prefix` only tell what they would be.

    The keys in which a pattern of `drops` is found go, and each (pattern, replacement) is applied to the others in turn
    by `re.sub`. Raises GraphError if two keys would become one.

        rename_checkpoint(load_checkpoint("old.ckpt"), "new.ckpt", substitutions=[("/weights$", "/kernel")])
    """
    renaming = plan_renaming(checkpoint, substitutions, [drops] if isinstance(drops, str) else drops)
    if prefix is None:
        return renaming
    written = write_renamed(checkpoint, renaming.new_keys, prefix)
    is_changed = any(old != new for old, new in renaming.new_keys.items())
    if is_changed and written.resolve() == checkpoint.prefix.resolve() and (meta := Path(f"{written}.meta")).is_file():
        message = "this graph's saver still asks for the old keys"
        renaming.warnings.append(
            Diagnostic("missing-key", message, Location(file=str(meta)), severity=Severity.WARNING)
        )
    return renaming._replace(prefix=written)


def plan_renaming(keys: Iterable[str], substitutions: Iterable[tuple[str, str]], drops: Iterable[str] = ()) -> Renaming:
    """Drop the keys in which a pattern of `drops` is found, then apply each `re.sub` in turn to the others.

    The object graph's own key is never renamed. Raises GraphError if two keys would become one.
    """
    original = list(keys)
    kept = {key: key for key in original}
    idle = []
    for pattern in drops:
        dropped = list(filter(_compiled(pattern).search, original))
        idle += [] if dropped else [pattern]
        for key in dropped:
            kept.pop(key, None)
    for pattern, replacement in substitutions:
        expression = _compiled(pattern, replacement)
        changed = {old: new for old, new in kept.items() if old != OBJECT_GRAPH_KEY and expression.search(new)}
        idle += [] if changed else [pattern]
        kept.update((old, expression.sub(replacement, new)) for old, new in changed.items())
    _require_distinct(kept)
    warnings = [Diagnostic("no-match", f"{pattern!r} matches no key", severity=Severity.WARNING) for pattern in idle]
    return Renaming({key: kept.get(key) for key in original}, warnings)


def write_renamed(checkpoint: Checkpoint, new_keys: Mapping[str, str | None], prefix: str | os.PathLike[str]) -> Path:
    """Write the checkpoint with these keys changed or, for None, dropped. Slices stay; the object graph follows.

    Raises FileError rather than change the keys that a SavedModel's own graph asks for.
    """
    kept = {old: new for old in checkpoint if (new := new_keys.get(old, old)) is not None}
    _require_distinct(kept)
    model = saved_model_file_of(without_suffix(output_prefix(prefix, [checkpoint])))
    is_own = model is not None and model == saved_model_file_of(checkpoint.prefix)
    if model and is_own and (changed := [key for key in checkpoint if kept.get(key) != key]):
        raise breaking(model, f"its graph would still ask for {listing(changed, 3)}")
    entries = {new: checkpoint.entries[old] for old, new in kept.items()}
    if OBJECT_GRAPH_KEY in kept:
        with checkpoint.all_damage_named(kept):
            objects = read_object_graph(checkpoint)
        if objects is not None:
            follow_keys(objects, new_keys)
            entries[kept[OBJECT_GRAPH_KEY]] = Entry.of(boxed(objects.SerializeToString()))
    return write_derived(prefix, entries, [checkpoint])


def _compiled(pattern: str, replacement: str = "") -> re.Pattern[str]:
    try:
        expression = re.compile(pattern)
        expression.sub(replacement, "")
    except (re.error, IndexError, OverflowError) as error:
        raise UsageError("bad-pattern", f"the pattern {pattern!r} or its replacement is malformed: {error}") from None
    return expression


def _require_distinct(new_keys: Mapping[str, str]) -> None:
    claims: dict[str, list[str]] = {}
    for old, new in new_keys.items():
        claims.setdefault(new, []).append(old)
    faults = [
        Diagnostic("duplicate-name", f"{listing(olds)} would share the key {new!r}")
        for new, olds in claims.items()
        if len(olds) > 1
    ]
    if "" in claims:
        faults.append(Diagnostic("illegal-name", f"{listing(claims[''])} would get an empty key"))
    if faults:
        raise GraphError.of(faults)
