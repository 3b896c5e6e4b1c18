"""Colocation: the `loc:@node` entries of the `_class` attr, which name nodes without being edges."""

from collections.abc import Callable, Container, Iterable, Mapping
from functools import cache

from graphtool.graph.node import Node
from graphtool.opdefs.attrs import Attr, Attrs

_PREFIX = "loc:@"


def colocated_names(attrs: Attrs) -> list[str]:
    entry = attrs.entries.get("_class")
    if entry is None or entry.kind != "list(string)":
        return []
    return [text[len(_PREFIX) :] for text in entry.value if text.startswith(_PREFIX)]


def with_colocation_renamed(attrs: Attrs, names: Mapping[str, str | None]) -> Attrs:
    """Return the attrs with each mention of an old name changed to the new one, or dropped for None."""
    if not any(names.get(name, name) != name for name in colocated_names(attrs)):
        return attrs
    entries: dict[str, None] = {}
    for entry in attrs["_class"]:
        old = entry.removeprefix(_PREFIX)
        if old == entry:
            entries[entry] = None
        elif (new := names.get(old, old)) is not None:
            entries[_PREFIX + new] = None
    return attrs.updated({"_class": list(entries)}) if entries else attrs.without("_class")


def colocation_renamer(names: Mapping[str, str]) -> Callable[[Attrs], Attrs]:
    """Return `with_colocation_renamed` for many attrs that have a `_class`. What they share, their results share."""

    @cache
    def renamed_entry(entry: Attr) -> Attr:
        return with_colocation_renamed(Attrs([entry]), names).entries["_class"]

    @cache
    def renamed(attrs: Attrs) -> Attrs:
        entry = renamed_entry(attrs.entries["_class"])
        return attrs if entry is attrs.entries["_class"] else Attrs((*attrs.entries.values(), entry))

    return renamed


def with_colocation_within(attrs: Attrs, present: Container[str]) -> Attrs:
    """Return the attrs without the mentions of any other names than these."""
    absent = {name: None for name in colocated_names(attrs) if name not in present}
    return with_colocation_renamed(attrs, absent) if absent else attrs


def colocation_attr(names: list[str]) -> list[str]:
    """Return the value of `_class` for a node that is colocated with these."""
    return [_PREFIX + name for name in names]


class ColocationIndex:
    """The nodes that may be colocated with each name, so that renaming one node does not scan them all."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes: dict[str, dict[Node, None]] = {}
        for node in nodes:
            self.add(node)

    def add(self, node: Node) -> None:
        for name in colocated_names(node.attrs):
            self._nodes.setdefault(name, {})[node] = None

    def take(self, names: Iterable[str]) -> list[Node]:
        """Remove and return the nodes under these names, each once."""
        return list({node: None for name in names for node in self._nodes.pop(name, ())})
