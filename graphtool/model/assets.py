"""A model's assets: files that travel with it, whose paths a loader feeds to the init op."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath

from graphtool import proto
from graphtool.diagnostics import Diagnostic, FileError, GraphError, Location, listing
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import ASSETS_KEY, asset_files
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.companions import saved_model_entries, saved_model_folder
from graphtool.model.initializers import init_ops, run_on_load
from graphtool.model.names import Names
from graphtool.model.resources import add_read
from graphtool.model.signatures import find_output, served_nodes
from graphtool.ops.traits import FILE_INITIALIZERS, IDENTITIES, INITIALIZATION_TESTS, PLACEHOLDERS
from graphtool.system.stamps import stamp_of
from graphtool.tensors import dtypes

ASSETS_FOLDER = "assets"
_SAME_PATH = (IDENTITIES - {"IdentityN"}) | PLACEHOLDERS
_LOOKS = INITIALIZATION_TESTS | {"ReadVariableOp"}


def asset_tensors(graph: Graph) -> dict[Output, str]:
    """Return the name of the asset whose path each of these tensors is fed."""
    assets = asset_files(graph.meta) if graph.meta is not None else []
    return {tensor: asset.filename for asset in assets if (tensor := find_output(graph, asset.tensor_info.name))}


def asset_paths(graph: Graph) -> dict[Output, Path]:
    """Return the absolute path to feed to each of a model's asset tensors, whether the file is there or not.

    Raises GraphError with every asset whose path, or a link on it, leaves the model's folder.
    """
    _require_unchanged(graph)
    if faults := list(asset_faults(graph)):
        raise GraphError.of(faults)
    paths = {tensor: asset_path(graph, name) for tensor, name in asset_tensors(graph).items()}
    return {tensor: path for tensor, path in paths.items() if path is not None}


def asset_path(graph: Graph, name: str) -> Path | None:
    """Return where an asset should be, unchecked. Only a SavedModel has a folder for them."""
    folder = saved_model_folder(graph)
    return graph.contents.assets.get(name) or (folder and folder.resolve() / ASSETS_FOLDER / name)


def asset_faults(graph: Graph) -> Iterator[Diagnostic]:
    if graph.meta is None or (folder := saved_model_folder(graph)) is None:
        return
    folder = folder.resolve()
    for name in (asset.filename for asset in asset_files(graph.meta) if asset.filename not in graph.contents.assets):
        if not _is_inside(folder / ASSETS_FOLDER / name, folder):
            message = f"the asset path {name!r} leaves the model's folder"
            hint = "an asset must be a file in assets/; replace a link with what it points to, as `cp -rL` does"
            yield Diagnostic("unsafe-path", message, Location(file=str(folder)), hint)


def may_exist(path: str) -> bool:
    """Whether a path that the model wrote may name a file. Nothing is asked of another machine or of a bucket."""
    is_remote = "://" in path or PureWindowsPath(path).drive.startswith("\\\\")
    return is_remote or os.path.isfile(path)  # noqa: PTH113 - It never raises.


def _is_inside(path: Path, folder: Path) -> bool:
    # On Windows, resolving a path on another machine's share would already call that machine.
    return "\0" not in str(path) and path.drive == folder.drive and Path(os.path.realpath(path)).is_relative_to(folder)


def asset_sources(graph: Graph) -> dict[str, Path]:
    """Return every file and folder that belongs in assets/, by its name there: some ops read an asset's neighbours."""
    _require_unchanged(graph)
    folder = saved_model_folder(graph)
    entries = saved_model_entries(folder, [ASSETS_FOLDER]) if folder else ()
    own = {path.relative_to(ASSETS_FOLDER).as_posix(): real for path, real in entries if path.parent != Path()}
    return {**own, **graph.contents.assets}


def path_keepers(graph: Graph) -> dict[Node, str]:
    """Return each assignment by which the init op keeps an asset's path in a variable that is only read otherwise."""
    tensors = asset_tensors(graph)
    loading = ancestors(init_ops(graph)) if tensors else {}
    return {
        node: name
        for tensor, name in tensors.items()
        for node in graph.readers(tensor.node)
        if node.op == "AssignVariableOp" and node in loading and node.inputs[1:] == (tensor,)
        if all(user is node or user.op in _LOOKS for user in graph.readers(node.inputs[0].node))
    }


def asset_reads(graph: Graph) -> dict[Output, str]:
    """Return the tensors that hold an asset's path: those that are fed it, and reads of a variable that keeps it."""
    reads = {
        Output(user): name
        for node, name in path_keepers(graph).items()
        for user in graph.readers(node.inputs[0].node)
        if user.op == "ReadVariableOp"
    }
    return asset_tensors(graph) | reads


def keep_paths_for_signatures(graph: Graph) -> list[str]:
    """Have signatures read assets' paths from variables, as only the init op is fed them. Return those assets."""
    tensors = asset_tensors(graph)
    served = served_nodes(graph) if tensors else {}
    needed = [tensor for tensor in tensors if tensor.node in served]
    for tensor in needed:
        name = graph.unique_name(f"{tensor.node.name}/path")
        typed = {"dtype": dtypes.string}
        variable = Output(graph.add_node(name, "VarHandleOp", attrs={**typed, "shape": (), "shared_name": name}))
        read = add_read(variable, f"{name}/read")
        loading = ancestors(init_ops(graph))
        for reader in [node for node in graph.readers(tensor.node) if node in served and node not in loading]:
            graph.update_node(reader, inputs=[read if each == tensor else each for each in reader.inputs])
        assert graph.meta is not None
        for info in (info for each in graph.meta.signature_def.values() for info in each.outputs.values()):
            if info.name and find_output(graph, info.name) == tensor:
                info.name = read.name
        keep = graph.add_node(graph.unique_name(f"{name}/Assign"), "AssignVariableOp", [variable, tensor], typed)
        run_on_load(graph, [*init_ops(graph), keep])
    return [tensors[tensor] for tensor in needed]


def list_assets_once(meta: proto.MetaGraphDef) -> None:
    """Loaders read `asset_file_def` or, only if that is empty, the collection."""
    if ASSETS_KEY in meta.collection_def:
        assets = {asset.SerializeToString(deterministic=True): asset for asset in asset_files(meta)}
        del meta.collection_def[ASSETS_KEY], meta.asset_file_def[:]
        meta.asset_file_def.extend(map(proto.AssetFileDef.FromString, assets))


def written_paths(graph: Graph, nodes: Iterable[Node]) -> dict[Node, str]:
    """Return the constants from which these top-level nodes take the paths of table files that are no assets."""
    sources = (node.inputs[1].node for node in nodes if node.op in FILE_INITIALIZERS and len(node.inputs) > 1)
    fed = {tensor.node for tensor in asset_tensors(graph)}
    behind = ancestors(sources, lambda node: node.sources() if node.op in _SAME_PATH else (), fed)
    return {node: path for node in behind if (path := _text_of(node))}


def _text_of(node: Node) -> str | None:
    value = node.attrs.of_kind("value", "tensor") if node.op == "Const" else None
    if value is None or value.dtype is not dtypes.string or value.shape != ():
        return None
    return os.fsdecode(value.array.item())


def bundle_table_files(graph: Graph, nodes: Iterable[Node]) -> list[str]:
    """Make assets of the files that these nodes fill tables from, and return their names.

    The model is untrusted, so it gets only files from the folder that it lies in. Raises GraphError for any other.
    """
    path = graph.origin and graph.origin.path
    folder = (path.parent if path else Path.cwd()).resolve()
    names = []
    for node, written in written_paths(graph, nodes).items():
        places = (Path(written).absolute(), folder / written)
        inside = (place for place in places if _is_inside(place, folder) and os.path.isfile(place))  # noqa: PTH113
        file = next((place for place in inside if not _is_hidden(place.resolve().relative_to(folder))), None)
        if file is None:
            message = f"a table is filled from {written!r}, which is no asset, and is not in the model's folder"
            hint = "bundle it with `edited(assets=...)`"
            raise GraphError("missing-asset", message, node.location, hint)
        names.append(_add_asset(graph, [node], file))
    return names


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _base_name(path: str) -> str:
    return PureWindowsPath(path).name  # It takes both kinds of slash.


def set_asset(graph: Graph, file: str | os.PathLike[str]) -> str:
    """Bundle a file in place of the asset, or the path written in the graph, that has its base name. Return its name.

    Raises FileError if the file is not there, and GraphError if the model names none like it.
    """
    path = Path(file).absolute()
    if not os.path.isfile(path):  # noqa: PTH113 - It never raises.
        raise FileError("missing-file", "no such file", Location(file=os.fspath(file)))
    tensors = asset_tensors(graph)
    assets = list(dict.fromkeys(name for name in tensors.values() if _base_name(name) == path.name))
    if len(assets) > 1 and path.name not in assets:
        raise GraphError("ambiguous-name", f"{path.name!r} is the base name of the assets {listing(assets)}")
    if assets:
        name = path.name if path.name in assets else assets[0]
        take_files(graph, {name: path})
        return name
    names = Names(graph)
    texts = {
        node: text for node in (*graph, *names.served()) if Output(node) not in tensors and (text := _text_of(node))
    }
    matching = [node for node, text in texts.items() if _base_name(text) == path.name]
    if len(written := {texts[node] for node in matching}) > 1:
        raise GraphError("ambiguous-name", f"{path.name!r} is the base name of the paths {listing(sorted(written))}")
    if not matching:
        known = [*dict.fromkeys(tensors.values()), *written_paths(graph, graph).values()]
        hint = f"give the file the base name of one of {listing(known, 10)}" if known else "the model reads no file"
        raise GraphError("missing-asset", f"the model has no asset or path with the base name {path.name!r}", hint=hint)
    places = [place for node in matching for place in names.places_of([node])]
    return _add_asset(graph, [graph[split_name(name)[0]] for name in names.top_level_names(places)], path)


def _add_asset(graph: Graph, constants: list[Node], file: Path) -> str:
    graph.meta = meta = graph.meta or proto.MetaGraphDef()
    taken = {*asset_tensors(graph).values(), *asset_sources(graph)}
    own = asset_sources(graph).get(file.name)
    name = file.name if own is not None and own == file.resolve() else free_asset_name(file.name, taken)
    list_assets_once(meta)
    for node in constants:
        meta.asset_file_def.add(filename=name, tensor_info={"name": Output(node).name})
    take_files(graph, {name: file.resolve()})
    return name


def take_files(graph: Graph, files: Mapping[str, Path]) -> None:
    """Make these files the assets of these names."""
    contents, stamps = graph.contents, {path: stamp_of(path) for path in files.values() if path.is_file()}
    graph.contents = contents._replace(assets={**contents.assets, **files}, stamps={**contents.stamps, **stamps})


def _require_unchanged(graph: Graph) -> None:
    for path in graph.contents.assets.values():
        if graph.contents.stamps.get(path) not in (None, stamp_of(path)):
            message = "this asset has been changed or replaced since it became part of the model"
            raise FileError("changed-file", message, Location(file=str(path)), "load or import the model again")


def free_asset_name(name: str, taken: set[str]) -> str:
    """Return `vocab.txt`, or else `vocab_1.txt` and so on."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 - The name may have folders.
    lowered = {each.lower() for each in taken}  # Some file systems ignore case.
    candidates = (f"{stem}_{number}{suffix}" if number else name for number in range(len(taken) + 1))
    return next(candidate for candidate in candidates if candidate.lower() not in lowered)
