"""graphtool repair."""

import click

from graphtool.diagnostics import Diagnostic, GraphError, plural
from graphtool_cli.options import Source, model_argument
from graphtool_cli.rewriting import Delivery, delivery_options


@click.command("repair")
@model_argument
@click.option("--partial", is_flag=True, help="Write the result even if errors remain.")
@delivery_options
def command(source: Source, partial: bool, delivery: Delivery) -> None:
    """Mend the known damage from old freezers and optimizers.

    That is: nodes that still take a frozen variable for a ref or a resource, constants with data inputs or outside
    their loop, colocation with and control edges from missing nodes, stale recorded shapes, and removed ops. In a
    SavedModel: an init op, saver or object graph that does not fit its signatures.

    \b
    Example:
      graphtool repair frozen.pb -o mended.pb
    """
    from graphtool.rewrite import repair_with_report

    outcome = repair_with_report(source.load())
    if outcome.faults and not partial:
        if outcome.changes or delivery.as_json:
            delivery.report(outcome)
        message = f"{plural(len(outcome.faults), 'error')} could not be mended, so nothing was written"
        hint = "--partial writes what was mended" if outcome.changes else None
        faults = (fault._replace(hint=None) if "repair`" in (fault.hint or "") else fault for fault in outcome.faults)
        raise GraphError.of([*faults, Diagnostic("invalid-result", message, hint=hint)])
    delivery.deliver(outcome)
