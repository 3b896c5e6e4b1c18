"""How `inspect` prints its overview: shortened to fit a screen, whatever the size of the graph."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from graphtool.diagnostics import byte_size, listing, plural
from graphtool.formats import format_title
from graphtool_cli.inspect_details import Description, type_cells
from graphtool_cli.terminal import print_columns, print_line, print_side_by_side

_CONTAINERS = {"tfjs": "TensorFlow.js graph model", "events": "TensorBoard event log"}
_BAR_WIDTH = 10
_LONGEST_LABEL = 28


class _Room(NamedTuple):
    """How many rows or names each part may show; None is all."""

    tensors: int | None = 5
    signature_rows: int | None = 8
    histogram: int | None = 10
    names: int | None = 3


class _Scope(NamedTuple):
    name: str
    depth: int
    nodes: int


def print_overview(title: str, summary: Description, *, in_full: bool) -> None:
    room = _Room(None, None, None, None) if in_full else _Room()
    print_line(f"{summary['packed'] or title}: {', '.join(_provenance(summary))}")
    if summary["other_forms"]:
        print_line(f"The archive also holds {listing(summary['other_forms'], room.names)}.")
    print_line(", ".join(_sizes(summary)))
    if summary["opencv_companion"]:
        print_line("This is a text graph for OpenCV, without weights. The model is the .pb file that goes with it.")
    inputs = [(t["name"], *type_cells(t), "optional" if t["optional"] else "") for t in summary["inputs"]]
    outputs = [(tensor["name"], *type_cells(tensor)) for tensor in summary["outputs"]]
    signatures = list(_signature_rows({key: summary["signatures"][key] for key in summary["signature_keys"]}))
    _print_shortened(("input", "dtype", "shape", ""), inputs, room.tensors)
    _print_shortened(("output" if signatures else "likely output", "dtype", "shape"), outputs, room.tensors)
    _print_shortened(("signature", "", "key", "tensor", "dtype", "shape"), signatures, room.signature_rows)
    functions = list(_function_rows(summary["object_functions"]))
    _print_shortened(("function (for --signature)", "", "key", "dtype", "shape"), functions, room.signature_rows)
    if summary["nodes"]:
        print_line("")
        if executed := summary["executed"]:
            print_line(f"The signatures execute {plural(executed['nodes'], 'node')}:")
        _print_histograms(executed or summary, room.histogram)
    if notes := list(_notes(summary, room.names)):
        print_line("")
        for note in notes:
            print_line(note)


def _provenance(summary: Description) -> Iterator[str]:
    versions = summary["versions"]
    encoding = summary["encoding"]
    yield _CONTAINERS.get(encoding) or f"{format_title(summary['format'])} ({encoding})"
    if summary["tags"]:
        yield f"tags {listing(summary['tags'], 5)}"
    if versions["tensorflow"]:
        yield f"TensorFlow {versions['tensorflow']}"
    yield f"producer {versions['producer']}"
    if versions["min_consumer"]:
        yield f"min consumer {versions['min_consumer']}"


def _sizes(summary: Description) -> Iterator[str]:
    parameters = summary["parameters"]
    yield plural(summary["nodes"], "node")
    if summary["functions"]:
        yield plural(summary["functions"], "function")
    counts = {noun: parameters[f"{noun}s"]["tensors"] for noun in ("variable", "constant")}
    holders = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    if holders:
        yield f"{plural(parameters['count'], 'parameter')} ({byte_size(parameters['bytes'])}) in {holders}"


def _signature_rows(signatures: Mapping[str, Description]) -> Iterator[tuple[str, ...]]:
    for key in sorted(signatures, key=lambda key: key != "serving_default"):
        for side, label in (("inputs", "in"), ("outputs", "out")):
            for name, tensor in signatures[key][side].items():
                yield key, label, name, tensor["name"] or ", ".join(tensor.get("components", ())), *type_cells(tensor)


def _function_rows(functions: Mapping[str, Description]) -> Iterator[tuple[str, ...]]:
    for name, function in functions.items():
        fixed = ", ".join(f"{argument}={value}" for argument, value in function["fixed"].items())
        for side, label in (("inputs", "in"), ("outputs", "out")):
            for key, tensor in function[side].items():
                yield f"{name} ({fixed})" if fixed else name, label, key, *type_cells(tensor)


def _print_shortened(headers: Sequence[str], rows: Sequence[Sequence[str]], most: int | None) -> None:
    if not rows:
        return
    shown = rows if most is None or len(rows) <= most + 1 else rows[:most]
    print_line("")
    print_columns(headers, shown)
    if len(shown) < len(rows):
        print_line(f"... and {len(rows) - len(shown):,} more (--all shows them)")


def _print_histograms(summary: Description, most: int | None) -> None:
    ops = list(summary["ops"].items())
    scopes = _scope_rows(summary["scopes"], most)
    if most is None or not ops:  # A rich table is too slow for a row per scope.
        print_columns(("op", "nodes"), [(op, f"{count:,}") for op, count in ops], numeric=("nodes",))
        _print_shortened(("scope", "nodes"), [(name, f"{count:,}") for name, count in scopes], None)
        return
    bar = "▇" if sys.stdout.encoding.lower().startswith("utf") else "#"
    op_rows = [(_clipped(op), f"{count:,}", bar * round(_BAR_WIDTH * count / ops[0][1])) for op, count in ops[:most]]
    if rest := ops[most:]:
        op_rows.append((f"... {len(rest):,} more", f"{sum(count for _, count in rest):,}", ""))
    tables: list[Sequence[Sequence[str]]] = [[("op", "nodes", ""), *op_rows]]
    if scopes:
        tables.append([("scope", "nodes"), *((_clipped(name), f"{count:,}") for name, count in scopes)])
    print_side_by_side(tables, numeric=("nodes",))


def _scope_rows(scopes: Description, most: int | None) -> list[tuple[str, int]]:
    """Return the largest scopes as an indented tree. None is larger than its parent, so they hang together."""
    everything = list(_walk_scopes(scopes, 0, most))
    by_size = sorted(range(len(everything)), key=lambda index: -everything[index].nodes)
    rows = [(f"{'  ' * s.depth}{s.name}/", s.nodes) for s in map(everything.__getitem__, sorted(by_size[:most]))]
    hidden = [everything[index].nodes for index in by_size[len(rows) :] if everything[index].depth == 0]
    return [*rows, (f"... {len(hidden):,} more", sum(hidden))] if hidden else rows


def _walk_scopes(scopes: Description, depth: int, most: int | None) -> Iterator[_Scope]:
    """Only the `most` largest at each level are opened: nothing inside another can outrank them."""
    for rank, (name, scope) in enumerate(sorted(scopes.items(), key=lambda item: -item[1]["nodes"])):
        yield _Scope(name, depth, scope["nodes"])
        if most is None or rank < most:
            yield from _walk_scopes(scope["scopes"], depth + 1, most)


def _clipped(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}..."


def _notes(summary: Description, most: int | None) -> Iterator[str]:
    counted = {
        "devices": summary["devices"],
        "colocation groups": {leader: len(members) + 1 for leader, members in summary["colocation"].items()},
        "functions": {name: function["nodes"] for name, function in summary["library"].items()},
        "collections": summary["collections"],
    }
    for label, counts in counted.items():
        if counts:
            largest = sorted(counts, key=lambda name: -counts[name])[:most]
            rest = f" and {len(counts) - len(largest):,} more" if len(largest) < len(counts) else ""
            yield f"{label}: {', '.join(f'{name} ({counts[name]:,})' for name in largest)}{rest}"
    if summary["assets"]:
        yield f"assets: {listing(summary['assets'], most)}"
    if len(summary["meta_graphs"]) > 1:
        yield f"meta graphs (choose with --tags): {listing(map(','.join, summary['meta_graphs']), most)}"
    if summary["unknown_ops"]:
        yield f"unknown ops (describe them with --ops): {listing(summary['unknown_ops'], most)}"
    if modules := summary["xla"]["modules"]:
        what = "a StableHLO program, as jax2tf writes, which needs TensorFlow with XLA"
        yield f"XlaCallModule ({what}): {_places(modules, most)}"
    if marks := summary["xla"]["marks"]:
        yield f"marked for XLA (`graphtool edit --clear-xla` removes the marks): {_places(marks, most)}"


def _places(entries: Sequence[Description], most: int | None) -> str:
    def place(function: str | None, node: str | None) -> str:
        if node is None:
            return f"function {function!r}"
        return f"node {node!r}" if function is None else f"node {node!r} in {function!r}"

    places = list(dict.fromkeys(place(entry["function"], entry["node"]) for entry in entries))
    shown = places[:most]
    return ", ".join(shown) + (f" and {len(places) - len(shown):,} more" if len(shown) < len(places) else "")
