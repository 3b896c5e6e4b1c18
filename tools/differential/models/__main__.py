"""Put whole models through commands, and have TensorFlow's loaders judge what is written. Exits 1 on a finding.

\b
python -m tools.differential.models sequences --pool POOL --seed 0 --count 1000 --log first.log
python -m tools.differential.models folders FOLDER...
"""

import json
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import click

from tools.differential.models.report import Report
from tools.differential.worker import Worker

_TRIALS = "tools.differential.models.trials"
_keep = click.option(
    "--keep", type=click.Path(path_type=Path, resolve_path=True), help="Leave each finding's files here."
)
_log = click.option("--log", type=click.File("a"), help="Append a line of JSON for each result.")


def _aborted(subject: str) -> Report:
    return Report(subject, [], [], [], [], "the process aborts")


def _announced(report: Report, log: TextIO | None = None) -> Report:
    if log:
        print(json.dumps(report._asdict()), file=log, flush=True)
    if report.finding:
        lines = textwrap.indent("\n".join([*report.commands, report.detail]), "    ")
        print(f"{report.subject}: {report.finding}\n{lines}", flush=True)
    elif report.detail:
        print(f"{report.subject}: note: {report.detail}", flush=True)
    return report


def _summarize(reports: Iterable[Report], noun: str) -> None:
    reports = list(reports)
    findings = [report.finding for report in reports if report.finding]
    for title, field in (("steps", "steps"), ("models", "kinds"), ("further checks passed", "checks")):
        _print_counts(title, (item for report in reports for item in getattr(report, field)))
    _print_counts("findings", findings)
    commands = sum(len(report.commands) for report in reports)
    if seconds := sum(report.cpu_seconds for report in reports):
        print(f"The sequences took {seconds:,.0f} s of CPU time")
    print(f"{len(reports):,} {noun} of {commands:,} commands: {len(findings):,} findings")
    sys.exit(1 if findings else 0)


def _print_counts(title: str, items: Iterable[str]) -> None:
    if counts := sorted(Counter(items).items()):
        print(title, *(f"{count:7,}  {item}" for item, count in counts), sep="\n")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option(
    "--pool", type=click.Path(path_type=Path, resolve_path=True), required=True, help="Where exports are kept."
)
@click.option("--pool-size", default=64, help="How many models to draw from; an even number.")
@click.option("--seed", default=0, help="The seed of the first sequence; the others follow it.")
@click.option("--count", default=100, help="How many sequences to try.")
@click.option("--skip", "skipped", multiple=True, metavar="STEP", help="Leave out a step, named as in the summary.")
@_keep
@_log
def sequences(
    pool: Path, pool_size: int, seed: int, count: int, skipped: tuple[str, ...], keep: Path | None, log: TextIO | None
) -> None:
    """Try seeded sequences of commands on random models."""
    # A new process starts TensorFlow's counters anew, so that names clash as they do between real exports.
    exporter = Worker(_TRIALS, calls=2)
    done = {int(record.stem.rpartition("_")[2]) for record in pool.glob("*.json")}
    for number in sorted(set(range(pool_size)) - done):
        if exporter.call("exported", number, pool) is None:
            raise click.ClickException(f"the process aborted on model {number} of the pool")
    worker = Worker(_TRIALS, calls=100)
    reports = (
        worker.call("try_sequence", each, pool, pool_size, keep, skipped) or _aborted(f"seed {each}")
        for each in range(seed, seed + count)
    )
    _summarize((_announced(report, log) for report in reports), "sequences")


@main.command()
@click.argument("roots", metavar="FOLDER...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@_keep
@_log
def folders(roots: tuple[Path, ...], keep: Path | None, log: TextIO | None) -> None:
    """Try three commands on every SavedModel under the folders."""
    paths, worker = (
        sorted({file.parent for root in roots for file in root.rglob("saved_model.pb*")}),
        Worker(_TRIALS, 5),
    )
    reports = (report for path in paths for report in worker.call("try_model", path, keep) or [_aborted(str(path))])
    _summarize((_announced(report, log) for report in reports), "jobs")


@main.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.File())
def summary(logs: tuple[TextIO, ...]) -> None:
    """Count what several runs have logged."""
    _summarize((Report(**json.loads(line)) for log in logs for line in log), "results")


if __name__ == "__main__":
    main()
