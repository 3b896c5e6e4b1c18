"""graphtool optimize."""

import click

from graphtool_cli.options import ByteSize, Source, model_argument
from graphtool_cli.rewriting import Delivery, delivery_options
from graphtool_cli.terminal import print_columns


def _list_passes(ctx: click.Context, _param: click.Parameter, wanted: bool) -> None:
    if wanted:
        from graphtool.rewrite import list_passes

        rows = (
            (name, "default" if each.is_default else "on request", each.summary) for name, each in list_passes().items()
        )
        print_columns(("pass", "runs", "what it does"), rows)
        ctx.exit()


@click.command("optimize")
@model_argument
@click.option(
    "--output", "outputs", multiple=True, metavar="NAME", help="A tensor or op to keep.  [default: signatures]"
)
@click.option("--input", "inputs", multiple=True, metavar="NAME", help="A tensor, other than a placeholder, to feed.")
@click.option("--signature", metavar="KEY", help="Keep only this signature, and take names as it does.")
@click.option("--pass", "passes", multiple=True, metavar="NAME", help="Run this pass; `default` is all default ones.")
@click.option("--list", is_flag=True, is_eager=True, expose_value=False, callback=_list_passes, help="List the passes.")
@click.option("--max-constant-size", type=ByteSize(), default="1M", show_default=True, help="The limit of folding.")
@delivery_options
def command(
    source: Source,
    *,
    outputs: tuple[str, ...],
    inputs: tuple[str, ...],
    signature: str | None,
    passes: tuple[str, ...],
    max_constant_size: int,
    delivery: Delivery,
) -> None:
    """Make a graph smaller and simpler. Without --pass, every pass that keeps the results runs.

    \b
    Examples:
      graphtool optimize frozen.pb --output probs --check -o small.pb
      graphtool optimize frozen.pb --output probs --pass default --pass drop-dropout -o small.pb
    """
    from graphtool.rewrite import optimize_with_report

    model = source.load()
    outcome = optimize_with_report(
        model,
        outputs,
        passes=passes or ["default"],
        inputs=inputs,
        max_constant_bytes=max_constant_size,
        signature=signature,
        bare=delivery.is_bare(model),
    )
    delivery.deliver(outcome)
