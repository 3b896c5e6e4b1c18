"""How `inspect --cost` prints: the totals, and the costliest ops and layers."""

from collections.abc import Iterator, Mapping

from graphtool.diagnostics import byte_size, listing, plural
from graphtool_cli.inspect_details import Description, type_cells
from graphtool_cli.terminal import print_columns, print_line

_ROWS = 10
_FIGURES = ("FLOPs", "share", "parameters", "activations")
_GAPS = {
    "sizes": "have sizes that are unknown (--shape gives an input's)",
    "loops": "are in loops of unknown length, and count once",
    "ops": "do work that the graph does not show",
}


def print_cost(cost: Description, *, in_full: bool) -> None:
    step = "the likely predictions" if cost["signature"] is None else f"signature {cost['signature']!r}"
    shapes = [f"{name} {type_cells({'dtype': None, 'shape': shape})[1]}" for name, shape in cost["inputs"].items()]
    more = f" and {len(shapes) - 4:,} more" if shapes[4:] else ""
    print_line(f"One step of {step}" + (f", for {', '.join(shapes[:4])}{more}" if shapes else ""))
    memory = (
        f"{byte_size(cost['activation_bytes'])} of activations ({byte_size(cost['peak_activation_bytes'])} at once)"
    )
    print_line(f"{plural(cost['flops'], 'FLOP')}, {plural(cost['parameters'], 'parameter')}, {memory}")
    for header, groups in (("op", cost["by_op"]), ("layer", _layers(cost["by_scope"]))):
        costliest = sorted(groups, key=lambda name: (-groups[name]["flops"], -groups[name]["activation_bytes"]))
        shown = dict.fromkeys(costliest if in_full else costliest[:_ROWS])
        names = list(shown) if header == "op" else [name for name in groups if name in shown]
        if names:
            print_line("")
            print_columns((header, *_FIGURES), [(n, *_cells(groups[n], cost)) for n in names], numeric=_FIGURES)
        if len(shown) < len(groups):
            print_line(f"... and {len(groups) - len(shown):,} more (--all shows them)")
    for key, paths in cost["unknown"].items():
        if paths:
            print_line("")
            print_line(f"The totals are too low. These nodes {_GAPS[key]}: {listing(paths, 3)}")


def _layers(scopes: Mapping[str, Description]) -> dict[str, Description]:
    """Leave out a scope that says no more than one inside it."""
    repeated = {outer for name, totals in scopes.items() if scopes.get(outer := name.rpartition("/")[0]) == totals}
    return {name: totals for name, totals in scopes.items() if name and name not in repeated}


def _cells(totals: Description, whole: Description) -> Iterator[str]:
    yield f"{totals['flops']:,}"
    yield f"{totals['flops'] / (whole['flops'] or 1):.1%}"
    yield f"{totals['parameters']:,}"
    yield byte_size(totals["activation_bytes"])
