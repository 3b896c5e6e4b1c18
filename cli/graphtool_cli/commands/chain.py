"""`graphtool chain`."""

from typing import TYPE_CHECKING, Any

import click

from graphtool_cli.options import (
    Destination,
    Source,
    destination_options,
    json_option,
    pairs_option,
    reading_options,
    require_one_stdin,
)
from graphtool_cli.terminal import print_json, print_line

if TYPE_CHECKING:
    from graphtool.splice import End


@click.command("chain")
@click.argument(
    "files", metavar="FILE FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False)
)
@pairs_option("--map", "input_map", "NEXT_KEY=PREVIOUS_KEY", "Feed a model's input from an earlier output or input.")
@click.option("--keep", metavar="KEY", multiple=True, help="Also return this output of an earlier model.")
@reading_options
@destination_options()
@json_option
def command(
    files: tuple[str, ...],
    input_map: dict[str, str],
    keep: tuple[str, ...],
    tags: tuple[str, ...] | None,
    destination: Destination,
    as_json: bool,
) -> None:
    """Join models end to end, each on its own variables, tables and assets.

    Each model's outputs feed the next: equal keys are connected, or the only output to the only input. The result has
    one signature, which takes the inputs that are still open and gives the last model's outputs.

    \b
    Example:
      graphtool chain features/ head/ --keep embedding -o classifier/
    """
    if len(files) < 2:
        raise click.UsageError("name at least two models")
    require_one_stdin(*files)
    from graphtool.splice import chain_with_report

    chained = chain_with_report([Source(file, tags).load_leniently() for file in files], input_map, keep)
    destination.write(chained.graph)
    if as_json:
        joints = [{"output": _described(given), "input": _described(taken)} for given, taken in chained.joints]
        sides = {
            side: {key: _described(end) for key, end in getattr(chained, side).items()}
            for side in ("inputs", "outputs")
        }
        print_json({"joints": joints, **sides})
        return
    for key, end in chained.inputs.items():
        print_line(f"Takes {end}{_renamed(key, end)}")
    for given, taken in chained.joints:
        print_line(f"Feeds {given} to {taken.key!r} of {taken.model}")
    for key, end in chained.outputs.items():
        print_line(f"Gives {end}{_renamed(key, end)}")
    print_line(destination.outcome)


def _renamed(key: str, end: "End") -> str:
    return "" if key == end.key else f" as {key!r}"


def _described(end: "End") -> dict[str, Any]:
    return {"model": end.model, "key": end.key, "dtype": end.dtype.name, "shape": end.shape}
