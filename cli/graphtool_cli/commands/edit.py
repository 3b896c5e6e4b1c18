"""graphtool edit."""

from typing import TYPE_CHECKING, Any

import click

from graphtool_cli.options import Source, consumer_options, model_argument, pairs_option
from graphtool_cli.rewriting import Delivery, delivery_options

if TYPE_CHECKING:
    from graphtool import proto


@click.command("edit")
@model_argument
@pairs_option(
    "--rename",
    "rename",
    "OLD=NEW",
    "Rename a node, or a scope that ends in /; OLD/= removes the scope. Every mention follows.",
    right_may_be_empty=True,
)
@pairs_option("--set-shape", "shapes", "NAME=1,?,3", "Set a placeholder's shape, and refresh the recorded ones.")
@pairs_option("--set-attr", "attrs", "NODE.ATTR=VALUE", "Set an attr.")
@click.option("--bypass", multiple=True, metavar="NODE", help="Give a node's readers its first input.")
@pairs_option("--fix", "fix", "NAME=VALUE", "Give a placeholder or a constant a value, as JSON or a .npy file.")
@click.option("--clear-devices", is_flag=True, help="Remove every device pin.")
@consumer_options
@delivery_options
def command(
    source: Source,
    *,
    rename: dict[str, str],
    shapes: dict[str, str],
    attrs: dict[str, str],
    bypass: tuple[str, ...],
    fix: dict[str, str],
    clear_devices: bool,
    consumer_ops: "proto.OpList | None",
    delivery: Delivery,
) -> None:
    """Rename, reshape, bypass or fix nodes, or fit a graph to an older runtime.

    A node inside a function is NODE@FUNCTION. With --target or --consumer-ops, attrs that the runtime lacks are
    stripped, and ops that it lacks become older ones where that is exact.

    \b
    Examples:
      graphtool edit model.pb --fix is_training=false --set-shape 'image=?,224,224,3' -o served.pb
      graphtool edit model.pb --rename Identity=scores --target tf1.15 -o old.pb
    """
    if not (rename or shapes or attrs or bypass or fix or clear_devices or consumer_ops is not None):
        raise click.UsageError("name at least one edit, such as --rename OLD=NEW")
    from graphtool.rewrite.edits import edit_with_report
    from graphtool.rewrite.renaming import NodeFinder
    from graphtool_cli.edit_values import attr_value, shape_value, tensor_value

    model = source.load()
    finder = NodeFinder(model, rename)
    values: dict[str, dict[str, Any]] = {}
    for path, text in attrs.items():
        name, _, attr = path.rpartition(".")
        if not (name and attr):
            raise click.BadParameter(f"{path!r} is not of the form NODE.ATTR", param_hint="--set-attr")
        values.setdefault(name, {})[attr] = attr_value(finder.nodes(name)[0], attr, text)
    outcome = edit_with_report(
        model,
        rename=rename,
        shapes={name: shape_value(text) for name, text in shapes.items()},
        attrs=values,
        bypass=bypass,
        fix={name: tensor_value(finder.nodes(name)[0], text) for name, text in fix.items()},
        clear_devices=clear_devices,
        consumer=consumer_ops,
    )
    delivery.deliver(outcome)
