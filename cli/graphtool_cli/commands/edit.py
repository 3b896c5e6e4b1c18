"""graphtool edit."""

from typing import TYPE_CHECKING, Any

import click

from graphtool_cli.options import Source, consumer_options, model_argument, pairs_option, signature_option
from graphtool_cli.rewriting import Delivery, delivery_options

if TYPE_CHECKING:
    from graphtool import Graph, proto


@click.command("edit")
@model_argument
@signature_option
@pairs_option(
    "--rename",
    "rename",
    "OLD=NEW",
    "Rename a node, or a scope that ends in /; OLD/= removes the scope. Every mention follows.",
    right_may_be_empty=True,
)
@pairs_option("--set-shape", "shapes", "NAME=1,?,3", "Set a placeholder's shape, and refresh the recorded ones.")
@pairs_option("--set-attr", "attrs", "NODE.ATTR=VALUE", "Set an attr.")
@pairs_option("--fix", "fix", "NAME=VALUE", "Give a placeholder or a constant a value, as JSON or a .npy file.")
@pairs_option("--swap", "swap", "OLD=NEW", "Have what reads the tensor OLD read NEW.")
@click.option("--bypass", multiple=True, metavar="NODE", help="Give a node's readers its first input.")
@click.option("--bypass-op", "bypass_ops", multiple=True, metavar="TYPE", help="Bypass every node of this op.")
@pairs_option("--add-output", "add_outputs", "KEY=NAME", "Have the signature also return a tensor or a variable.")
@click.option("--drop-output", "drop_outputs", multiple=True, metavar="KEY", help="Remove an output of the signature.")
@pairs_option("--rename-key", "rename_keys", "OLD=NEW", "Rename an input or an output of the signature.")
@pairs_option("--rename-signature", "rename_signatures", "OLD=NEW", "Give a signature another key.")
@click.option("--drop-signature", "drop_signatures", multiple=True, metavar="KEY", help="Remove a signature.")
@pairs_option("--set-dtype", "dtypes", "INPUT=DTYPE", "Have an input take this dtype, and cast it.")
@click.option(
    "--decode-images",
    multiple=True,
    metavar="INPUT[=LOW,HIGH]",
    help="Have an input take JPEG, PNG, GIF or BMP files, which are resized, and scaled to LOW..HIGH.",
)
@pairs_option("--set-variable", "variables", "NAME=VALUE", "Give a variable another value, as JSON or a .npy file.")
@click.option(
    "--asset", "assets", multiple=True, metavar="FILE", help="Bundle FILE in place of the one with its base name."
)
@click.option("--clear-devices", is_flag=True, help="Remove every device pin.")
@click.option("--clear-xla", is_flag=True, help="Remove the marks that demand an XLA compiler.")
@consumer_options
@delivery_options
def command(
    source: Source, *, signature: str | None, consumer_ops: "proto.OpList | None", delivery: Delivery, **options: Any
) -> None:
    """Change nodes, signatures, inputs, variables or assets, or fit a graph to an older runtime.

    A name is that of a node, a key of the signature, a variable, or a layer inside functions, and means the model as it
    is before the edits. With --target or --consumer-ops, attrs that the runtime lacks are stripped, and ops that it
    lacks become older ones where that is exact.

    \b
    Examples:
      graphtool edit model.pb --fix is_training=false --set-shape 'image=?,224,224,3' -o served.pb
      graphtool edit model.pb --rename Identity=scores --target tf1.15 -o old.pb
      graphtool edit saved_model --decode-images image=-1,1 --add-output features=pool/Mean -o served
    """
    if not (any(options.values()) or consumer_ops is not None):
        raise click.UsageError("name at least one edit, such as --rename OLD=NEW")
    from graphtool.rewrite import Edits, edit_with_report
    from graphtool_cli.edit_values import parsed_values

    model = source.load()
    _require_room(model, delivery, options)
    values = parsed_values(model, signature, options)
    delivery.deliver(edit_with_report(model, Edits(signature=signature, consumer=consumer_ops, **options | values)))


def _require_room(model: "Graph", delivery: Delivery, options: dict[str, Any]) -> None:
    """Refuse an edit that the output's format cannot hold, and so would lose."""
    from graphtool.formats import output_format

    written = output_format(model, delivery.destination.path or "", delivery.destination.to)[0]
    if options["assets"] and written != "savedmodel":
        raise click.UsageError("only a SavedModel holds assets: with --asset, give -o a folder")
    if options["variables"] and written == "graphdef":
        raise click.UsageError("a GraphDef holds no variable's value: with --set-variable, give -o a folder or a .meta")
