"""graphtool view"""

import os
from pathlib import Path
from typing import Any

import click

from graphtool.view import FORMATS, format_of, require_renderer
from graphtool_cli.flags import with_flags
from graphtool_cli.options import Source, model_argument, require_one_stdin
from graphtool_cli.terminal import print_note


@click.command("view")
@model_argument
@click.option(
    "-o",
    "--out",
    type=click.Path(allow_dash=True),
    metavar="PICTURE",
    required=True,
    help="Where to write; - is standard output. Its suffix (.svg, .png, .html, .dot, .mmd) names the format.",
)
@click.option("--to", type=click.Choice(FORMATS), help="The format to write, whatever the suffix.")
@click.option("--against", metavar="OTHER", help="Colour what was added, removed, rewired and changed since OTHER.")
@click.option("--stored", is_flag=True, help="Draw the graph as it is stored, with its calls, savers and optimizers.")
@click.option("--function", metavar="NAME", help="Draw this function's body.")
@click.option("--inline", is_flag=True, help="As --stored, but with function bodies in place of their calls.")
@click.option("--scope", metavar="SCOPE", help="Draw only this scope, or those that match a pattern with *.")
@click.option("--around", metavar="NODE", multiple=True, help="Draw only the neighbourhood of this node.")
@click.option(
    "--signature", metavar="KEY", help="Draw this signature, and take names as it does.  [default: serving_default]"
)
@click.option("--radius", type=int, metavar="N", help="With --around: how many edges to follow.  [default: 2]")
@click.option("--expand", metavar="SCOPE", multiple=True, help="Unfold this scope, with all in it.")
@click.option("--max-boxes", type=int, metavar="N", help="Unfold all that fits in N boxes, from 40 to 1000.")
@click.option("--constants", is_flag=True, help="Give each constant a box, instead of a line in its reader's.")
@click.option("--faults/--no-faults", default=True, help="Mark what `validate` finds.  [default: on]")
@click.option("--horizontal", is_flag=True, help="Draw from left to right.")
def command(source: Source, out: str, to: str | None, against: str | None, radius: int | None, **options: Any) -> None:
    """Draw a model, with dtypes and shapes on its edges and its faults marked.

    It shows what the signature executes, from the inputs down, and scopes fold until that is readable. An .html page
    works offline, and has search, each node's details and weights, and the insides of folded scopes and functions.

    \b
    Examples:
      graphtool view model.pb -o model.html
      graphtool view model.pb --around conv1/Relu -o conv1.svg
      graphtool view edited.pb --against model.pb -o changes.png
    """
    from graphtool import draw

    require_one_stdin(source.path, against)
    if radius is not None:
        if not options["around"]:
            raise click.UsageError("--radius needs --around")
        options["radius"] = radius
    to = format_of(out, to)
    _start_renderer(to)
    model, earlier = source.load(), None if against is None else Source(against, source.tags).load()
    picture = draw(model, against=earlier, reword=with_flags, **options)
    if out == "-":
        click.echo(picture.encoded(to), nl=False)
    else:
        picture.save(out, to=to)
        print_note("; ".join([f"Wrote {out}", *picture.notes]))


def _start_renderer(format: str) -> None:
    """Name a missing extra before the slow work. Graphviz's font library grumbles once about newer settings."""
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            require_renderer(format)
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
