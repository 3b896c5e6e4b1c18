"""`graphtool query`."""

from typing import Any

import click

from graphtool_cli.options import Source, json_option, model_argument
from graphtool_cli.terminal import print_json, print_line, print_note

_QUESTIONS = ("path", "between", "ancestors", "descendants", "cuts", "match")


@click.command("query")
@model_argument
@click.option("--path", nargs=2, metavar="FROM TO", help="The nodes on one shortest path.")
@click.option("--between", nargs=2, metavar="FROM TO", help="The nodes on any path.")
@click.option("--ancestors", metavar="NAME", help="The nodes that NAME needs.")
@click.option("--descendants", metavar="NAME", help="The nodes that depend on NAME.")
@click.option("--cuts", is_flag=True, default=None, help="The tensors through which all data passes.")
@click.option("--match", metavar="PATTERN", help="The outermost node of each match, with its captures.")
@click.option("--input", "inputs", multiple=True, metavar="NAME", help="With --cuts: where the data starts.")
@click.option("--output", "outputs", multiple=True, metavar="NAME", help="With --cuts: where it ends.")
@click.option("--data-only", is_flag=True, help="Do not follow control edges.")
@click.option("--signature", metavar="KEY", help="Look only at what this signature executes, and take its keys.")
@json_option
def command(
    source: Source,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    data_only: bool,
    signature: str | None,
    as_json: bool,
    **questions: Any,
) -> None:
    """Find paths, dependencies, places to cut and patterns, inside functions too.

    It prints one name per line, in an order in which the nodes can run. Every command takes those names.

    \b
    Examples:
      graphtool query model.pb --between conv1/Relu pool5
      graphtool query model/ --cuts
      graphtool query model.pb --match 'Relu(BiasAdd(MatMul(*, weights=Const), *))'
    """
    asked = [name for name in _QUESTIONS if questions[name] is not None]
    if len(asked) != 1:
        raise click.UsageError(f"give exactly one of {', '.join(f'--{name}' for name in _QUESTIONS)}")
    [question] = asked
    if (inputs or outputs) and question != "cuts":
        raise click.UsageError("--input and --output go with --cuts")

    from graphtool import matching, query

    document: dict[str, Any]
    if question == "match":
        pattern = matching.pattern(questions["match"])  # A mistake in it shows before a large file is read.
        found = query.find(source.load(), pattern, signature=signature)
        document = {"nodes": [each.root for each in found], "matches": [each._asdict() for each in found]}
        lines = ["  ".join([root, *(f"{key}={name}" for key, name in captures.items())]) for root, captures in found]
    elif question == "cuts":
        lines = query.cuts(source.load(), inputs=inputs, outputs=outputs, signature=signature)
        document = {"tensors": lines}
    else:
        names = questions[question] if question in ("path", "between") else [questions[question]]
        lines = getattr(query, question)(source.load(), *names, signature=signature, control_edges=not data_only)
        document = {"nodes": lines}
    if as_json:
        print_json(document)
        return
    for line in lines:
        print_line(line)
    if not lines:
        print_note(
            "No path leads from {!r} to {!r}".format(*names) if question in ("path", "between") else "None found"
        )
