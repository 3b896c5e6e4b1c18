"""`graphtool copy`."""

from typing import Any

import click

from graphtool.diagnostics import FileError, Location, plural
from graphtool_cli.options import (
    Destination,
    Source,
    destination_options,
    json_option,
    model_argument,
    pairs_option,
    signature_option,
)
from graphtool_cli.terminal import print_diagnostics, print_json, print_line
from graphtool_cli.user_files import read_json_object


@click.command("copy")
@model_argument
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@pairs_option("--swap", "swaps", "OLD=NEW", "Copies that would read OLD read NEW; ^a=^b swaps a control edge.")
@click.option("--swap-file", type=click.Path(), help="More swaps, as a JSON object of OLD to NEW.")
@click.option("--scope", default="copied", show_default=True, help="The scope of the copies.")
@click.option("--replace-itself", is_flag=True, help="A target that is an OLD gives its NEW, not a copy.")
@click.option("--copy-swapped", is_flag=True, help="Copy each NEW too, with the swaps applied to its ancestors.")
@click.option("--minimal", is_flag=True, help="Copy only what lies between a swap and a target.")
@signature_option
@click.option("--as-signature", metavar="KEY", help="Add a signature that returns the copies, on the same variables.")
@destination_options(required=False)
@json_option
def command(
    source: Source,
    targets: tuple[str, ...],
    swaps: dict[str, str],
    swap_file: str | None,
    signature: str | None,
    as_signature: str | None,
    destination: Destination,
    as_json: bool,
    **options: Any,
) -> None:
    """Copy targets and their ancestors, swapping some tensors.

    The output holds the whole graph plus the copies. Placeholders, variables, tables and queues are shared, not copied.
    A name may be a signature's key, a variable, or a layer inside a function. Without -o nothing is written.

    \b
    Examples:
      graphtool copy product.pbtxt z:0 --swap x=qx -o both.pb
      graphtool copy model/ scores --swap hidden/Relu=hidden/BiasAdd --as-signature linear -o both/
    """
    from graphtool.splice import CopyOptions, copy_in_model

    if swap_file is not None:
        swaps = _read_swaps(swap_file) | swaps
    graph = source.load()
    copied = copy_in_model(
        graph, targets, CopyOptions(swaps=swaps, **options), signature=signature, as_signature=as_signature
    )
    print_diagnostics(copied.warnings)
    destination.write(graph)
    names = {target: result.name for target, result in zip(targets, copied.results)}
    if as_json:
        print_json({"copied": names, "added_nodes": copied.added_nodes, "unreached_swaps": copied.unreached})
        return
    print_line(f"Added {plural(copied.added_nodes, 'node')} under {copied.scope!r}")
    for target, name in names.items():
        print_line(f"  {target} -> {name}")
    if as_signature is not None:
        print_line(f"Added the signature {as_signature!r}")
    print_line(destination.outcome)


def _read_swaps(path: str) -> dict[str, str]:
    hint = 'write it as {"old:0": "new:0"}'
    swaps = read_json_object(path, "bad-swap-file", hint)
    if not all(isinstance(new, str) for new in swaps.values()):
        raise FileError("bad-swap-file", "it is not a JSON object whose values are names", Location(file=path), hint)
    return swaps
