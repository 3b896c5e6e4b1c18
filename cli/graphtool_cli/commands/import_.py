"""`graphtool import`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import GraphError, listing, plural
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
from graphtool_cli.terminal import print_diagnostics, print_json, print_line, print_note

if TYPE_CHECKING:
    from graphtool import proto
    from graphtool.edit.importing import Imported
    from graphtool.graph.graph import Graph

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

    Without --into the destination is an empty graph. Without -o nothing is written.

    \b
    Example:
      graphtool import model.pb --into preprocess.pb --map x=scaled --return probs:0 -o served.pb
    """
    from graphtool.edit.default_attrs import require_consumer_loads, strip_for_consumer
    from graphtool.edit.importing import ImportOptions, import_graph
    from graphtool.formats.op_lists import read_op_list
    from graphtool.formats.writing import output_format
    from graphtool.graph.graph import Graph

    if options["input_map"] and into is None:
        raise click.UsageError("--map needs --into: its right side names a tensor of that graph")
    require_one_stdin(source.path, into)
    producer = None if producer_ops is None else read_op_list(producer_ops)
    graph = Graph() if into is None else _load_base(into, source.tags)
    imported = import_graph(source.load(), graph, ImportOptions(producer_ops=producer, **options))
    if consumer_ops is not None:
        imported.stripped_attrs += strip_for_consumer(graph, consumer_ops)
        require_consumer_loads(graph, consumer_ops)
    print_diagnostics(imported.warnings)
    destination.write(graph)
    if destination.path is not None and output_format(graph, destination.path, destination.to)[0] != "graphdef":
        _note_skipped_work(graph, options["input_map"].values())
    if as_json:
        print_json(_document(imported))
    else:
        _print_summary(imported, options["returns"], destination)


def _load_base(path: str, tags: tuple[str, ...] | None) -> "Graph":
    """The tags may be meant for either model, so a BASE without them gives its default meta graph."""
    try:
        return Source(path, tags).load()
    except GraphError as error:
        if error.code != "unknown-tags" or tags is None or path == "-":
            raise
        return Source(path).load()


def _note_skipped_work(graph: "Graph", replacements: Iterable[str]) -> None:
    """A signature keeps its inputs, so a server would not run what was put in front of them."""
    from graphtool.model.signatures import callable_signatures, find_output

    tensors = filter(None, (find_output(graph, name) for name in replacements if not name.startswith("^")))
    computed = {
        tensor.name for tensor in tensors if tensor.node.inputs and not tensor.node.op.startswith("Placeholder")
    }
    for key, signature in callable_signatures(graph).items():
        if skipped := sorted(computed.intersection(info.name for info in signature.inputs.values())):
            cure = "to serve that too, replace the signature with `graphtool convert --input --output`"
            print_note(f"Signature {key!r} feeds {listing(skipped)}, and so skips what computes it: {cure}")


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
        for old, new in renamed.items():
            print_line(f"  renamed   {kind} {old} -> {new}")
    for name, element in zip(returns, imported.returned):
        print_line(f"  returned  {name} -> {element.name}")
    print_line(destination.outcome)
