"""Writing a .meta file together with the checkpoint beside it."""

import os
from pathlib import Path

from graphtool.checkpoint.identity import are_identical
from graphtool.checkpoint.locating import files_of
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import draft_checkpoint, draft_copy
from graphtool.diagnostics import Diagnostic, FileError, Location
from graphtool.formats.encoding import encode
from graphtool.formats.source import require_current
from graphtool.graph.graph import Graph
from graphtool.graph.origin import Encoding
from graphtool.model import companions
from graphtool.model.writing.packaging import Package, meta_graph_package
from graphtool.system.atomic import Transaction, replacing_file, replacing_files
from graphtool.system.stamps import are_equal_files, is_same_file


def write_meta_graph(graph: Graph, path: Path, encoding: Encoding) -> list[Diagnostic]:
    """Write the graph and its variables' values. Raises FileError if another checkpoint lies where these belong."""
    package = meta_graph_package(graph)
    pieces, losses = encode(package.graph, "metagraph", encoding)
    own = _own_prefix(graph, path)
    if package.tensors is None and (own is not None or not package.checkpoint_files):
        with replacing_file(path) as draft, draft.open("wb") as file:
            file.writelines(pieces)
            require_current(graph, package)
    else:
        in_place = own is not None and graph.origin is not None and graph.origin.is_at(path)
        with replacing_files(path) as transaction:
            _draft_values(transaction, package, own or companions.meta_prefix(path), path, in_place)
            with transaction.draft(path).open("wb") as file:
                file.writelines(pieces)
            require_current(graph, package)
    return [*losses, *package.warnings]


def _own_prefix(graph: Graph, path: Path) -> Path | None:
    """Return the prefix of the graph's own checkpoint, if that is the one that a .meta file here would find."""
    source = graph.origin.path if graph.origin and graph.origin.format == "metagraph" else None
    if source is None or not is_same_file(source.parent, path.parent):
        return None
    own = companions.checkpoint_prefix(graph)
    is_found = companions.meta_prefix(source).name == companions.meta_prefix(path).name or is_same_file(source, path)
    return path.with_name(own.name) if own is not None and is_found else None


def _draft_values(transaction: Transaction, package: Package, prefix: Path, path: Path, in_place: bool) -> None:
    copies = [Path(f"{prefix}{suffix}") for suffix in package.checkpoint_files] if package.tensors is None else []
    if not in_place and (files_of(prefix) or any(copy == path or os.path.lexists(copy) for copy in copies)):
        if not _holds(prefix, package):
            message = f"cannot write: another checkpoint is at {str(prefix)!r}, and the graph would run on its values"
            hint = "give the output another name, or remove that checkpoint"
            raise FileError("cannot-write", message, Location(file=str(path)), hint)
    elif package.tensors is not None:
        draft_checkpoint(transaction, prefix, package.tensors)
    else:
        draft_copy(transaction, prefix, package.checkpoint_files)


def _holds(prefix: Path, package: Package) -> bool:
    try:
        wanted = package.tensors
        if wanted is None:
            files = package.checkpoint_files
            if all(are_equal_files(source, Path(f"{prefix}{suffix}")) for suffix, source in files.items()):
                return True
            wanted = Checkpoint(files.get(".index") or next(iter(files.values())))
        return are_identical(wanted, Checkpoint(prefix))
    except FileError:
        return False
