"""graphtool diff"""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import plural
from graphtool_cli.options import Source, json_option, reading_options, require_one_stdin
from graphtool_cli.terminal import print_json, print_line

if TYPE_CHECKING:
    from graphtool import Graph
    from graphtool.diff import Change

_MARKS = {"added": "+", "removed": "-", "changed": "~", "renamed": "~"}
_MODEL = click.Path(allow_dash=True, readable=False)


@click.command("diff")
@click.argument("first", metavar="A", type=_MODEL)
@click.argument("second", metavar="B", type=_MODEL)
@click.option(
    "--signatures", is_flag=True, help="Compare what callers see, and fail only on a change that breaks them."
)
@click.option("--run", is_flag=True, help="Run both on the same feeds, and fail only if the results differ.")
@click.option("--feeds", metavar="FILE", help="With --run: .npz or .json values by signature key or tensor name.")
@click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="N",
    default=0,
    help="With --run: the seed of the other feeds.  [default: 0]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=10,
    help="With --run: seconds for a step; 0 is no limit.  [default: 10]",
)
@click.option(
    "--rtol", type=click.FloatRange(0), metavar="R", help="Relative tolerance.  [default: 0; 1e-4 with --run]"
)
@click.option(
    "--atol", type=click.FloatRange(0), metavar="A", help="Absolute tolerance.  [default: 0; 1e-5 with --run]"
)
@json_option
@reading_options
@click.pass_context
def command(ctx: click.Context, /, first: str, second: str, signatures: bool, run: bool, **options: Any) -> None:
    """Show how B differs from A: nodes, edges, attrs, functions and weights.

    Node order and attrs at their defaults make no difference. The exit status is 0 when the two are the same, and 1
    when they differ.

    \b
    Examples:
      graphtool diff old.pb new.pb
      graphtool diff serving/1 serving/2 --signatures
      graphtool diff model.pb optimized.pb --run
    """
    from graphtool.diff import diff, diff_signatures

    require_one_stdin(first, second)
    for name in () if run else ("feeds", "seed", "timeout"):
        if ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} needs --run")
    old, new = (Source(path, options["tags"]).load() for path in (first, second))
    tolerances = {name: options[name] for name in ("rtol", "atol") if options[name] is not None}
    changes = diff_signatures(old, new) if signatures else []
    failing = [change for change in changes if change.is_breaking]
    if run or not signatures:
        found = _differing_results(old, new, options, tolerances) if run else diff(old, new, **tolerances)
        changes, failing = changes + found, failing + found
    if options["as_json"]:
        print_json({"ok": not failing, "same": not changes, "changes": list(map(_as_json, changes))})
    else:
        for change in changes:
            print_line(f"{_MARKS[change.verb]} {change}" + (" [breaks callers]" if change.is_breaking else ""))
        print_line(_summary(changes, signatures=signatures, run=run))
    ctx.exit(1 if failing else 0)


def _differing_results(
    old: "Graph", new: "Graph", options: dict[str, Any], tolerances: dict[str, Any]
) -> list["Change"]:
    from graphtool.diff import diff_results
    from graphtool_cli.feed_values import read_feeds

    feeds = read_feeds(options["feeds"])
    return diff_results(old, new, feeds=feeds, seed=options["seed"], timeout=options["timeout"] or None, **tolerances)


def _as_json(change: "Change") -> dict[str, Any]:
    fields = change._asdict()
    fields["breaking"] = fields.pop("is_breaking")
    return fields


def _summary(changes: list["Change"], *, signatures: bool, run: bool) -> str:
    subjects = Counter(change.subject for change in changes)
    parts = []
    if signatures:
        breaking = sum(change.is_breaking for change in changes)
        parts.append(f"{plural(subjects['signature'], 'signature change')}, {breaking:,} breaking")
    if run:
        parts.append(
            f"differences in {plural(subjects['result'], 'result')}" if subjects["result"] else "the same results"
        )
    if parts or not changes:
        return "; ".join(parts) or "the graphs are the same"
    largest = max((change.largest for change in changes if change.largest is not None), default=None)
    counts = ", ".join(plural(count, subject) for subject, count in subjects.items())
    return f"differences in {counts}" + ("" if largest is None else f"; the largest in a weight is {largest:.6g}")
