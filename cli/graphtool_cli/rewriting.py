"""What the rewriting commands share: `--check`, writing the result, and the before-and-after table."""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from graphtool.diagnostics import Diagnostic, Severity, byte_size, listing, plural
from graphtool_cli.options import Command, Destination, destination_options, json_option
from graphtool_cli.terminal import print_columns, print_diagnostics, print_json, print_line

if TYPE_CHECKING:
    from graphtool import Graph
    from graphtool.rewrite import Census, Checked, Rewritten

_NAMES_SHOWN = 3
_OPS_SHOWN = 15
_FAULTS_SHOWN = 10


class Delivery(NamedTuple):
    """How a rewritten graph is checked, written and reported. `check` holds the options of `--check`, if it is on."""

    destination: Destination
    check: Mapping[str, Any] | None
    as_json: bool

    def is_bare(self, graph: "Graph") -> bool:
        """Whether the result will be a GraphDef, which holds no signatures, savers or collections."""
        from graphtool.formats import output_format

        return output_format(graph, self.destination.path or "", self.destination.to)[0] == "graphdef"

    def deliver(
        self, outcome: "Rewritten", *, bare: bool = False, checkpoint: str | None = None, more: Mapping[str, Any] = {}
    ) -> None:
        """Check a result if asked to, write it and report on it.

        With `bare`, the MetaGraph is left out without a warning. `more` joins the JSON document.
        """
        checked = self._checked(outcome, checkpoint)
        if bare:
            outcome.graph.meta = None
        self.destination.write(outcome.graph)
        left = [_as_warning(fault) for fault in outcome.faults[:_FAULTS_SHOWN]]
        print_diagnostics([*outcome.warnings, *left])
        self.report(outcome, checked, more)

    def report(self, outcome: "Rewritten", checked: "Checked | None" = None, more: Mapping[str, Any] = {}) -> None:
        from graphtool.rewrite import census

        before, after = census(outcome.original), census(outcome.graph)
        if self.as_json:
            document = {"before": before._asdict(), "after": after._asdict(), "changes": outcome.changes}
            faults = [{"code": fault.code, "message": str(fault._replace(hint=None))} for fault in outcome.faults]
            print_json({**document, "faults": faults, "check": checked and checked._asdict(), **more})
            return
        print_columns(("", "before", "after"), _rows(before, after), numeric=("before", "after"))
        print_line("")
        for change, names in outcome.changes.items():
            print_line(f"{change[0].upper()}{change[1:]}: {listing(dict.fromkeys(names), _NAMES_SHOWN)}")
        if not outcome.changes and before == after:
            print_line("Nothing needed changing.")
        if checked is not None:
            print_line(_verdict(checked))

    def _checked(self, outcome: "Rewritten", checkpoint: str | None) -> "Checked | None":
        if self.check is None:
            return None
        from graphtool.rewrite import check_rewrite
        from graphtool_cli.feed_values import read_feeds

        options = dict(self.check)
        options["feeds"] = read_feeds(options.get("feeds"))
        if options.get("timeout") == 0:
            options["timeout"] = None
        return check_rewrite(outcome, checkpoint=checkpoint, **options)


def delivery_options(command: Command) -> Command:
    """Add `-o`, `--to`, `--json`, and `--check` with its options, passed as `delivery`."""

    @destination_options()
    @click.option("--check", is_flag=True, help="Run both graphs, and write nothing if their results differ.")
    @click.option("--feeds", metavar="FILE", help="With --check: .npz or .json values by signature key or tensor name.")
    @click.option(
        "--seed", type=click.IntRange(0), metavar="N", help="With --check: the seed of the other feeds.  [default: 0]"
    )
    @click.option(
        "--rtol", type=click.FloatRange(0), metavar="R", help="With --check: relative tolerance.  [default: 1e-4]"
    )
    @click.option(
        "--atol", type=click.FloatRange(0), metavar="A", help="With --check: absolute tolerance.  [default: 1e-5]"
    )
    @click.option(
        "--timeout",
        type=click.FloatRange(0),
        metavar="SECONDS",
        help="With --check: seconds for a step; 0 is no limit.  [default: 10]",
    )
    @json_option
    @functools.wraps(command)
    def with_delivery(destination: Destination, check: bool, as_json: bool, **options: Any) -> Any:
        values = {name: options.pop(name) for name in ("feeds", "seed", "rtol", "atol", "timeout")}
        given = {name: value for name, value in values.items() if value is not None}
        if given and not check:
            raise click.UsageError(f"--{next(iter(given))} needs --check")
        return command(delivery=Delivery(destination, given if check else None, as_json), **options)

    return with_delivery


def _as_warning(fault: Diagnostic) -> Diagnostic:
    return fault._replace(message=f"still invalid: {fault.message}", severity=Severity.WARNING)


def _rows(before: "Census", after: "Census") -> Iterator[tuple[str, str, str]]:
    yield "nodes", f"{before.nodes:,}", f"{after.nodes:,}"
    labels = {"functions": "functions", "function_nodes": "nodes in functions", "control_edges": "control edges"}
    for field, text in labels.items():
        if any(counts := [getattr(side, field) for side in (before, after)]):
            yield text, f"{counts[0]:,}", f"{counts[1]:,}"
    yield "constants", byte_size(before.constant_bytes), byte_size(after.constant_bytes)
    moved = {op: abs(after.ops[op] - before.ops[op]) for op in before.ops | after.ops}
    ops = sorted(filter(moved.get, moved), key=lambda op: (op in before.ops, -moved[op], op))
    for op in ops[:_OPS_SHOWN]:
        yield f"  {op}", f"{before.ops[op]:,}", f"{after.ops[op]:,}"
    if rest := ops[_OPS_SHOWN:]:
        old, new = (sum(side.ops[op] for op in rest) for side in (before, after))
        yield f"  {plural(len(rest), 'other op')}", f"{old:,}", f"{new:,}"


def _verdict(checked: "Checked") -> str:
    if checked.agreed < checked.run:
        return (
            f"Checked: the new graph gives {plural(checked.run, 'result')}; the original is invalid and does not run."
        )
    skipped = f" Not checked, for want of --feeds that suit: {listing(checked.skipped, 10)}." if checked.skipped else ""
    return f"Checked: both graphs give the same {plural(checked.agreed, 'result')}.{skipped}"
