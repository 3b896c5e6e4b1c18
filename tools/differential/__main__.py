"""Compare graphtool with TensorFlow on random graphs and jobs. Needs TensorFlow; exits 1 on an unexplained difference.

python -m tools.differential --graphs 100
python -m tools.differential --seed 57 --graphs 1 --job freeze --shrink-into found
"""

import sys
from collections import Counter
from pathlib import Path

import click

from tools.differential.outcomes import Outcome
from tools.differential.worker import Worker


def describe(outcome: Outcome) -> str:
    return f"seed {outcome.seed}, {outcome.job} {outcome.number}: {outcome.verdict}\n    {outcome.detail}"


@click.command(help=__doc__)
@click.option("--seed", default=0, help="The seed of the first graph; the others follow it.")
@click.option("--graphs", default=100, help="How many graphs to try.")
@click.option("--job", "jobs", multiple=True, help="Run only this kind of job.")
@click.option("--shrink-into", type=Path, help="Shrink the first difference of each kind, into this folder.")
def main(seed: int, graphs: int, jobs: tuple[str, ...], shrink_into: Path | None) -> None:
    worker, counts = Worker(), Counter[tuple[str, str]]()
    differences: list[Outcome] = []
    aborted: list[int] = []
    for current in range(seed, seed + graphs):
        outcomes = worker.call("try_graph", current, jobs)
        if outcomes is None:
            aborted.append(current)
        if current % 25 == 0:
            print(f"seed {current}: {counts.total():,} jobs so far", file=sys.stderr, flush=True)
        for outcome in outcomes or ():
            counts[outcome.job, outcome.verdict] += 1
            if outcome.detail is None:
                continue
            differences.append(outcome)
            print(describe(outcome), flush=True)
            if shrink_into and counts[outcome.job, outcome.verdict] == 1:
                folder = shrink_into / f"{current}-{outcome.job}-{outcome.number}"
                if shrunk := worker.call("shrink", outcome, folder):
                    print(f"  shrunk to {shrunk[1]} nodes in {folder}:\n    {shrunk[0].detail}", flush=True)
    for (job, verdict), count in sorted(counts.items()):
        print(f"{count:7,}  {job:9}{verdict}")
    if aborted:
        print(f"The process aborted on the graphs with seeds {aborted}; their jobs are not counted.")
    print(f"{counts.total():,} jobs on {graphs - len(aborted):,} graphs: {len(differences):,} unexplained differences")
    sys.exit(1 if differences else 0)


if __name__ == "__main__":
    main()
