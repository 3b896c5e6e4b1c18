"""How two function libraries differ. TensorFlow numbers its functions anew at each export, so names alone mislead."""

import re
from collections.abc import Iterable, Iterator, Mapping

from graphtool.diff.changes import Change
from graphtool.diff.nodes import NodeComparison
from graphtool.graph.calls import called_functions
from graphtool.graph.graph import Graph
from graphtool.opdefs.attrs import NO_ATTRS

_SERIAL = re.compile(r"_(\d{1,18})$")


def renamed_functions(first: Graph, second: Graph) -> dict[str, str]:
    """Pair the functions that only one side has: by the node that calls them, or else by all but their number."""
    gone = dict.fromkeys(name for name in first.library if name not in second.library)
    fresh = dict.fromkeys(name for name in second.library if name not in first.library)
    if not (gone and fresh):
        return {}
    renamed: dict[str, str] = {}
    kept = (name for name in first.library if name not in gone)
    pending = [(first, second), *((first.library[name].body, second.library[name].body) for name in kept)]
    for old_body, new_body in pending:
        for old, new in _called_alike(old_body, new_body):
            if old in gone and new in fresh:
                del gone[old], fresh[new]
                renamed[old] = new
                pending.append((first.library[old].body, second.library[new].body))
    successors = _by_stem(fresh)
    for stem, names in _by_stem(gone).items():
        renamed.update(zip(names, successors.get(stem, ())))
    return renamed


def numbered_by_stem(names: Iterable[str]) -> dict[str, str]:
    """Return names for functions that outlast a new export: `f_812` and `f_977` become `f#1` and `f#2`."""
    groups = _by_stem(dict.fromkeys(name for name in names if _SERIAL.search(name)))
    return {name: f"{stem}#{number}" for stem, group in groups.items() for number, name in enumerate(group, 1)}


def _called_alike(first: Graph, second: Graph) -> Iterator[tuple[str, str]]:
    for node in first:
        if (namesake := second.get(node.name)) is not None and (references := called_functions(node)):
            others = called_functions(namesake)
            if len(references) == len(others):
                yield from ((old.name, new.name) for old, new in zip(references, others))


def _by_stem(names: Mapping[str, None]) -> dict[str, list[str]]:
    numbered = [(int(match[1]), name[: match.start()], name) for name in names if (match := _SERIAL.search(name))]
    groups: dict[str, list[str]] = {}
    for _, stem, name in sorted(numbered):
        groups.setdefault(stem, []).append(name)
    return groups


def function_changes(
    first: Graph, second: Graph, renamed: Mapping[str, str], nodes: NodeComparison
) -> Iterator[Change]:
    for name in sorted(first.library):
        successor = renamed.get(name, name)
        if successor not in second.library:
            yield Change("removed", "function", name)
            continue
        if successor != name:
            yield Change("renamed", "function", name, f"now {successor!r}")
        if first.library.definition(name) != second.library.definition(successor):
            old, new = first.library[name], second.library[successor]
            for _, gap in nodes.attr_gaps(NO_ATTRS.updated(old.header.attr), NO_ATTRS.updated(new.header.attr)):
                yield Change("changed", "function", name, gap.description)
            yield from nodes.changes(old.body, new.body)
    matched = {*first.library, *renamed.values()}
    yield from (Change("added", "function", name) for name in sorted(second.library) if name not in matched)
    yield from _gradient_changes(first, second, renamed)


def _gradient_changes(first: Graph, second: Graph, renamed: Mapping[str, str]) -> Iterator[Change]:
    old = {
        renamed.get(entry.function_name, entry.function_name): renamed.get(entry.gradient_func, entry.gradient_func)
        for entry in first.header.library.gradient
    }
    new = {entry.function_name: entry.gradient_func for entry in second.header.library.gradient}
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield Change("changed", "function", name, f"gradient: {old.get(name, 'unset')} -> {new.get(name, 'unset')}")
