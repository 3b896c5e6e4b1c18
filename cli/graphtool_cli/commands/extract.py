"""graphtool extract."""

import click

from graphtool_cli.options import Source, model_argument, signature_option
from graphtool_cli.rewriting import Delivery, delivery_options


@click.command("extract")
@model_argument
@click.option("--output", "outputs", multiple=True, required=True, metavar="NAME", help="A tensor or op to keep.")
@click.option("--input", "inputs", multiple=True, metavar="NAME", help="A tensor to cut at, and make a placeholder.")
@signature_option
@delivery_options
def command(
    source: Source, outputs: tuple[str, ...], inputs: tuple[str, ...], signature: str | None, delivery: Delivery
) -> None:
    """Keep only what lies between the inputs and the outputs.

    What the outputs take from a queue or an iterator becomes a placeholder too. A name may also be a signature's
    key, or a layer inside a function.

    \b
    Examples:
      graphtool extract model.pb --output pool5 -o features.pb
      graphtool extract train.pb --input batch --output probs -o serving.pb
    """
    from graphtool.rewrite import extract_with_report

    model = source.load()
    delivery.deliver(extract_with_report(model, outputs, inputs, signature=signature, bare=delivery.is_bare(model)))
