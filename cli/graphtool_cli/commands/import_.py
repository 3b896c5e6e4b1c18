"""`graphtool import`."""

from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import plural
from graphtool_cli.options import (
    Destination,
    Source,
    consumer_options,
    destination_options,
    json_option,
    model_argument,
    pairs_option,
    require_one_stdin,
)
from graphtool_cli.terminal import print_diagnostics, print_json, print_line

if TYPE_CHECKING:
    from graphtool import proto
    from graphtool.splice import Imported

_RENAMINGS_SHOWN = 5
_COUNTS = {
    "added_nodes": ("added", "node"),
    "added_functions": ("added", "function"),
    "pruned_nodes": ("pruned", "node"),
    "mapped_edges": ("mapped", "edge"),
    "rewritten_colocations": ("rewrote", "colocation"),
    "changed_devices": ("rewrote", "device"),
    "filled_attrs": ("filled", "default attr"),
    "stripped_attrs": ("stripped", "default attr"),
}


@click.command("import")
@model_argument
@click.option("--into", metavar="BASE", type=click.Path(allow_dash=True), help="The graph to import into.")
@click.option("--name", "prefix", metavar="PREFIX", default="import", show_default=True, help='The scope; "" for none.')
@pairs_option(
    "--map", "input_map", "IMPORTED=EXISTING", "Have the readers of a tensor read one of BASE; ^a=^b for control."
)
@click.option("--return", "returns", metavar="NAME", multiple=True, help="Print the new name of a node or tensor.")
@click.option("--producer-ops", metavar="OPLIST", help="Drop unknown attrs that are at this OpList's defaults.")
@consumer_options
@click.option("--strip-default-attrs", is_flag=True, help="Drop attrs that are at their defaults.")
@click.option("--clear-devices", is_flag=True, help="Drop the imported nodes' device pins.")
@click.option("--rename-functions", is_flag=True, help="Rename functions that differ from their namesakes in BASE.")
@click.option("--share-state", is_flag=True, help="Equal names mean one variable or table, with the value in BASE.")
@click.option(
    "--prune", is_flag=True, help="Import only what --return needs or, with no --return, all but what --map cuts off."
)
@destination_options(required=False)
@json_option
def command(
    source: Source,
    into: str | None,
    producer_ops: str | None,
    consumer_ops: "proto.OpList | None",
    destination: Destination,
    as_json: bool,
    **options: Any,
) -> None:
    """Import one graph into another, as import_graph_def does.

    A model brings its variables' values, tables, assets and signatures, and keeps its state apart from that of BASE.
    Without --into the destination is an empty graph. Without -o nothing is written.

    \b
    Example:
      graphtool import model.pb --into preprocess.pb --map x=scaled --return probs:0 -o served.pb
    """
    from graphtool import Graph
    from graphtool.formats import read_op_list
    from graphtool.splice import ImportOptions, import_graph, require_consumer_loads, strip_for_consumer

    if options["input_map"] and into is None:
        raise click.UsageError("--map needs --into: its right side names a tensor of that graph")
    require_one_stdin(source.path, into)
    producer = None if producer_ops is None else read_op_list(producer_ops)
    graph = Graph() if into is None else Source(into, source.tags).load_leniently()
    imported = import_graph(source.load(), graph, ImportOptions(producer_ops=producer, **options))
    if consumer_ops is not None:
        imported.stripped_attrs += strip_for_consumer(graph, consumer_ops)
        require_consumer_loads(graph, consumer_ops)
    print_diagnostics(imported.warnings)
    destination.write(graph)
    if as_json:
        print_json(_document(imported))
    else:
        _print_summary(imported, options["returns"], destination)


def _document(imported: "Imported") -> dict[str, Any]:
    return {
        "prefix": imported.prefix,
        "returned": [element.name for element in imported.returned],
        **{key: getattr(imported, key) for key in (*_COUNTS, "renamed_frames", "renamed_functions")},
    }


def _print_summary(imported: "Imported", returns: tuple[str, ...], destination: Destination) -> None:
    print_line(f"Imported under {imported.prefix!r}" if imported.prefix else "Imported without a prefix")
    by_verb: dict[str, list[str]] = {}
    for key, (verb, noun) in _COUNTS.items():
        if (count := getattr(imported, key)) or key == "added_nodes":
            by_verb.setdefault(verb, []).append(plural(count, noun))
    for verb, counts in by_verb.items():
        print_line(f"  {verb:9} {', '.join(counts)}")
    for kind, renamed in (("frame", imported.renamed_frames), ("function", imported.renamed_functions)):
        for old, new in list(renamed.items())[:_RENAMINGS_SHOWN]:
            print_line(f"  renamed   {kind} {old} -> {new}")
        if len(renamed) > _RENAMINGS_SHOWN:
            print_line(f"  renamed   {plural(len(renamed) - _RENAMINGS_SHOWN, f'more {kind}')}")
    for name, element in zip(returns, imported.returned):
        print_line(f"  returned  {name} -> {element.name}")
    print_line(destination.outcome)
