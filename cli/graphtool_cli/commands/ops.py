"""graphtool ops."""

import click

from graphtool.diagnostics import GraphError, did_you_mean
from graphtool_cli.options import json_option, ops_option
from graphtool_cli.terminal import print_json, print_line, print_note


@click.command("ops")
@click.argument("name", required=False)
@ops_option
@json_option
def command(name: str | None, as_json: bool) -> None:
    """Show an op's signature and whether it runs.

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
    from graphtool.opdefs.registry import find_op, op_names
    from graphtool_cli.op_report import op_document, print_op

    spec = find_op(name)
    if spec is None:
        hint = did_you_mean(name, op_names()) or "if it is a custom op, give its signature with --ops"
        raise GraphError("unknown-op", f"Op type not registered {name!r}", hint=hint)
    if as_json:
        print_json(op_document(spec))
    else:
        print_op(spec)


def _list_ops(pattern: str, *, as_json: bool) -> None:
    from fnmatch import fnmatchcase

    from graphtool.runtime.support import running_ops

    ops = {op: runs for op, runs in running_ops().items() if fnmatchcase(op.lower(), pattern.lower())}
    if as_json:
        print_json({"ops": [{"name": op, "runs": runs} for op, runs in ops.items()]})
        return
    for op, runs in ops.items():
        print_line(f"{op:<48} {'runs' if runs else 'no kernel'}")
    print_note(f"{sum(ops.values()):,} of {len(ops):,} run.")
