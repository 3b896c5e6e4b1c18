"""Where a model's variables and assets lie, as plain data. This is the only part of a network that names paths."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphtool import proto
from graphtool.checkpoint.entries import Entry, add_entry
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.diagnostics import GraphToolError
from graphtool.graph.graph import Graph
from graphtool.graph.origin import Origin
from graphtool.model.resources import Resource
from graphtool.model.saved_state import Saved, SavedTensor
from graphtool.model.state import present_weights, saved_resources
from graphtool.network.plain import packed, unpacked
from graphtool.tensors.codec import StoredTensor, encode_tensor


def describe_files(graph: Graph) -> dict[str, Any]:
    """Files are named, not read. Only a checkpoint that the model was given after loading is held by value."""
    contents = graph.contents
    files = {
        "origin": graph.origin and _plain_origin(graph.origin),
        "assets": {name: str(path) for name, path in contents.assets.items()},
        "checkpoint": None if contents.checkpoint is None else _plain_checkpoint(contents.checkpoint),
        "saved": _plain_saved(contents.saved),
        "restored": _plain_saved(_restored(graph)),
    }
    return {key: value for key, value in files.items() if value not in (None, [], {})}


def attach_files(graph: Graph, files: Mapping[str, Any], *, is_part: bool) -> None:
    """Tell a graph where its checkpoint and assets lie.

    A part of a model may have lost its saver, so it is told where each value lies.
    """
    graph.origin = _origin(files["origin"]) if "origin" in files else None
    graph.contents = graph.contents._replace(
        assets={name: Path(path) for name, path in files.get("assets", {}).items()},
        checkpoint=_checkpoint(files["checkpoint"]) if "checkpoint" in files else None,
        saved=_saved(files.get("saved", [])) | _saved(files.get("restored", []) if is_part else []),
    )


def _restored(graph: Graph) -> Mapping[Resource, Saved]:
    try:
        return saved_resources(graph, present_weights(graph))
    except GraphToolError:  # Whoever needs the values reports what is wrong with them.
        return {}


def _plain_origin(origin: Origin) -> dict[str, Any]:
    return {
        **origin._asdict(),
        "path": origin.path and str(origin.path),
        "other_forms": list(origin.other_forms),
        "saved_model": None if origin.saved_model is None else packed(origin.saved_model),
        "signatures": {key: packed(signature) for key, signature in origin.signatures.items()},
        "stamps": {str(path): stamp and list(map(str, stamp)) for path, stamp in origin.stamps.items()},
    }


def _origin(plain: Mapping[str, Any]) -> Origin:
    stamps: dict[Path, Any] = {Path(path): stamp and tuple(map(int, stamp)) for path, stamp in plain["stamps"].items()}
    return Origin(**plain)._replace(
        path=plain["path"] and Path(plain["path"]),
        saved_model=None if plain["saved_model"] is None else unpacked(proto.SavedModel, plain["saved_model"]),
        signatures={key: unpacked(proto.SignatureDef, text) for key, text in plain["signatures"].items()},
        stamps=stamps,
        other_forms=tuple(plain.get("other_forms", ())),
    )


def _plain_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    with checkpoint.all_damage_named(checkpoint):
        pieces = [
            [key, _plain_slice(piece.part), packed(encode_tensor(piece.load(), entry.dtype))]
            for key, entry in checkpoint.entries.items()
            for piece in entry.pieces
        ]
    return {"pieces": pieces}


def _checkpoint(plain: Mapping[str, Any]) -> Checkpoint:
    entries: dict[str, Entry] = {}
    for key, part, text in plain["pieces"]:
        tensor = StoredTensor(unpacked(proto.TensorProto, text))
        add_entry(entries, key, Entry.of(tensor.array, tensor.dtype, _slice(part)))
    return Checkpoint.of(entries)


def _plain_saved(saved: Mapping[Resource, Saved]) -> list[Any]:
    return [
        [list(resource), each.is_trainable, [[t.key, _plain_slice(t.part), t.is_reshaped] for t in each.tensors]]
        for resource, each in saved.items()
    ]


def _saved(plain: list[Any]) -> dict[Resource, Saved]:
    return {
        Resource(*resource): Saved(tuple(SavedTensor(k, _slice(part), r) for k, part, r in tensors), is_trainable)
        for resource, is_trainable, tensors in plain
    }


def _plain_slice(part: Slice | None) -> list[Any] | None:
    return None if part is None else [list(part.full_shape), [*map(list, part.extents)]]


def _slice(plain: list[Any] | None) -> Slice | None:
    return None if plain is None else Slice(tuple(plain[0]), tuple(map(tuple, plain[1])))
