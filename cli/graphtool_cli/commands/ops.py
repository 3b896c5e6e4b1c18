"""graphtool ops."""

import click

from graphtool_cli.options import json_option, ops_option
from graphtool_cli.terminal import print_json, print_line, print_note


@click.command("ops")
@click.argument("name", required=False)
@ops_option
@json_option
def command(name: str | None, as_json: bool) -> None:
    """Show an op's signature, and whether it runs and exports to ONNX.

    Without NAME, or with a pattern such as '*Conv*', list the ops.

    \b
    Example:
      graphtool ops Conv2D
    """
    if name is None or not set(name).isdisjoint("*?["):
        _list_ops(name or "*", as_json=as_json)
    else:
        _show_op(name, as_json=as_json)


def _show_op(name: str, *, as_json: bool) -> None:
    from graphtool.inspection import describe_op
    from graphtool_cli.op_report import print_op

    (print_json if as_json else print_op)(describe_op(name))


def _list_ops(pattern: str, *, as_json: bool) -> None:
    from graphtool.inspection import exporting_ops, list_ops

    ops, exporting = list_ops(pattern), exporting_ops()
    if as_json:
        print_json({"ops": [{"name": op, "runs": runs, "exports": op in exporting} for op, runs in ops.items()]})
        return
    for op, runs in ops.items():
        print_line(f"{op:<48} {'runs' if runs else 'no kernel'}{', exports to ONNX' if op in exporting else ''}")
    print_note(f"{sum(ops.values()):,} of {len(ops):,} run, and {len(exporting.intersection(ops)):,} export.")
