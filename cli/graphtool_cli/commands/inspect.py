"""`graphtool inspect`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import FileError, did_you_mean
from graphtool_cli import inspect_details as details
from graphtool_cli.options import Source, json_option, model_argument, pairs_option
from graphtool_cli.terminal import print_json, print_note

if TYPE_CHECKING:
    from graphtool import Graph

_PRINTERS: dict[str, Callable[[Any], None]] = {
    "node": details.print_node,
    "matches": details.print_matches,
    "tensors": details.print_tensors,
    "objects": details.print_objects,
}


@click.command("inspect")
@model_argument
@json_option
@click.option("--all", "in_full", is_flag=True, help="Do not shorten the overview to fit a screen.")
@click.option("--tensors", is_flag=True, help="List every tensor's dtype and shape.")
@click.option("--node", metavar="NAME", help="Show one node with its attrs, producers and consumers.")
@click.option("--find", metavar="PATTERN", help="List the nodes whose names contain this, or match it with * and ?.")
@click.option("--op", "op_types", metavar="TYPE", multiple=True, help="List the nodes of this op.")
@click.option("--function", metavar="NAME", help="Have the four options above look in this function.")
@click.option(
    "--signature", metavar="KEY", help="The one that --node, --find and --cost go by.  [default: serving_default]"
)
@click.option("--objects", is_flag=True, help="Show the object graph of a SavedModel or checkpoint.")
@click.option("--cost", is_flag=True, help="Count one step's FLOPs, parameters and activation memory, by op and layer.")
@pairs_option("--shape", "shapes", "INPUT=1,224,224,3", "An input's shape for --cost. An unknown batch size is 1.")
def command(source: Source, as_json: bool, in_full: bool, objects: bool, **question: Any) -> None:
    """Show what a graph holds: inputs, likely outputs, ops, parameters, scopes and signatures.

    It does not judge the graph; `graphtool validate` does.

    \b
    Examples:
      graphtool inspect model.pb
      graphtool inspect model.pb --find 'conv*/weights'
      graphtool inspect model.pb --node conv1/Conv2D
      graphtool inspect saved_model/ --cost --shape image=8,224,224,3
    """
    if question["shapes"] and not question["cost"]:
        raise click.UsageError("--shape is for --cost; `graphtool edit --set-shape` changes a model")
    report: dict[str, Any]
    try:
        graph = source.load()
    except FileError:
        if not objects or (tree := _checkpoint_objects(source.path)) is None:
            raise
        report = {"format": "checkpoint", "objects": tree}
    else:
        report = {"objects": _model_objects(graph, source.path)} if objects else {}
        report = _with_answers(report, graph, as_json=as_json, **question)
    if as_json:
        print_json(report)
    elif (sections := [key for key in _PRINTERS if key in report]) or "cost" in report:
        for key in sections:
            _PRINTERS[key](report[key])
        if "cost" in report:
            from graphtool_cli.inspect_cost import print_cost

            print_cost(report["cost"], in_full=in_full)
    else:
        from graphtool_cli.inspect_overview import print_overview

        print_overview("standard input" if source.path == "-" else source.path, report, in_full=in_full)


def _with_answers(
    report: dict[str, Any],
    graph: "Graph",
    *,
    as_json: bool,
    tensors: bool,
    node: str | None,
    find: str | None,
    op_types: tuple[str, ...],
    function: str | None,
    signature: str | None,
    cost: bool,
    shapes: dict[str, str],
) -> dict[str, Any]:
    """Add what the options ask for to the report.

    A JSON document always has the overview; a terminal gets it when nothing else is asked.
    """
    from graphtool import inspection

    if cost:
        from graphtool_cli.edit_values import shape_value

        sizes = {name: shape_value(text) for name, text in shapes.items()}
        report["cost"] = inspection.cost(graph, sizes, signature=signature)
    elif signature is not None:
        inspection.describe_signature(graph, signature)  # A wrong key is an error whatever is asked.
    if node is not None:
        report["node"] = inspection.describe_node(graph, node, function=function, signature=signature)
    if tensors and (function is not None or not as_json):
        report["tensors"] = inspection.list_tensors(graph, function=function)
    if find is not None or op_types or (function is not None and not report):
        report["matches"] = inspection.find_nodes(graph, find, ops=op_types, function=function, signature=signature)
    if op_types:
        _note_misspelt(op_types, graph, function)
    if as_json or not report:
        return {**inspection.summarize(graph, tensors=tensors and function is None), **report}
    return report


def _note_misspelt(op_types: tuple[str, ...], graph: "Graph", function: str | None) -> None:
    from graphtool.inspection import function_bodies

    bodies: dict[str | None, Graph] = {None: graph}
    bodies.update(function_bodies(graph).items())
    present = {node.op for name, body in bodies.items() if function in (None, name) for node in body}
    for op in op_types:
        if op not in present and (hint := did_you_mean(op, present)):
            print_note(f"no node has the op {op!r}; {hint}")


def _model_objects(graph: "Graph", path: str) -> list[dict[str, Any]]:
    from graphtool.inspection import list_objects

    is_log = graph.origin is not None and graph.origin.encoding == "events"  # A training folder has a checkpoint too.
    return [] if graph.meta is None and not is_log else list_objects(graph) or _checkpoint_objects(path) or []


def _checkpoint_objects(path: str) -> list[dict[str, Any]] | None:
    """Return None if the path names no checkpoint."""
    from graphtool.inspection import list_objects

    try:
        return list_objects(path)
    except FileError as error:
        if error.code == "missing-checkpoint" or error.diagnostics[0].location.file == path:
            return None
        raise
