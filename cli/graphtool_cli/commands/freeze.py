"""graphtool freeze."""

from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import UsageError, listing, plural
from graphtool_cli.options import Source, model_argument
from graphtool_cli.rewriting import Delivery, delivery_options
from graphtool_cli.terminal import print_line

if TYPE_CHECKING:
    from graphtool.rewrite import Frozen


@click.command("freeze")
@model_argument
@click.option("--checkpoint", metavar="PREFIX", help="The variables' values.  [default: the model's own]")
@click.option("--output", "outputs", multiple=True, metavar="NAME", help="A tensor or op to keep.")
@click.option("--signature", metavar="KEY", help="Keep this signature.  [default: serving_default, without --output]")
@click.option("--name-by-keys", is_flag=True, help="Name the signature's inputs and outputs after its keys.")
@click.option("--keep-devices", is_flag=True, help="Keep the device pins, which are cleared otherwise.")
@click.option(
    "--inference", is_flag=True, help="Use moving statistics in batch norms; drop dropout and training flags."
)
@click.option("--state-as-io", is_flag=True, help="Make each updated variable v the input v and the output next_v.")
@delivery_options
def command(
    source: Source,
    *,
    checkpoint: str | None,
    outputs: tuple[str, ...],
    delivery: Delivery,
    **options: Any,
) -> None:
    """Turn variables into constants, inline calls, and keep only what the outputs need.

    \b
    Examples:
      graphtool freeze train/model.ckpt-20.meta --output probs -o frozen.pb
      graphtool freeze saved_model/ --name-by-keys -o frozen.pb
    """
    from graphtool.rewrite import freeze_with_report

    model = source.load()
    is_bare = delivery.is_bare(model)
    frozen = freeze_with_report(model, outputs, checkpoint=checkpoint, **options)
    if frozen.always_trained and delivery.check is not None:
        message = "--check has nothing to compare with: the original always trains, so its results are meant to differ"
        raise UsageError("nothing-to-compare", message, hint="leave out --check")
    inputs, results = frozen.tensors
    counts = {"nodes": len(frozen.graph), "variables": frozen.variables}
    facts = {"inputs": inputs, "outputs": results, "setup": frozen.setup, "assets": list(map(str, frozen.assets))}
    facts["state"] = dict(frozen.outcome.state)
    # All that the MetaGraph held is printed below, so it is no loss to warn of.
    delivery.deliver(frozen.outcome, bare=is_bare, checkpoint=checkpoint, more={**counts, **facts})
    if not delivery.as_json:
        _print_summary(frozen, inputs, results, is_bare=is_bare)


def _print_summary(frozen: "Frozen", inputs: dict[str, str], outputs: dict[str, str], *, is_bare: bool) -> None:
    print_line(f"Froze {plural(frozen.variables, 'variable')} into a graph of {plural(len(frozen.graph), 'node')}.")
    for role, tensors in (("input", inputs), ("output", outputs)):
        for key, name in tensors.items():
            print_line(f"  {role} {key}: {name}")
    for current, following in frozen.outcome.state.items():
        print_line(f"  state {current}: feed it the last step's {following}")
    if frozen.setup is not None and is_bare:
        print_line(f"Fill its tables first: run it with --setup {frozen.setup}")
    if frozen.assets and is_bare:
        print_line(f"It reads {listing(map(str, frozen.assets))}: keep them there, and run it with --allow-io")
