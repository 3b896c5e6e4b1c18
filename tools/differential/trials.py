"""All the jobs on one random graph, and the shrinking of a difference."""

import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from tools.differential.bench import Bench
from tools.differential.choices import Choices, Unsuitable
from tools.differential.damage_jobs import damage_job
from tools.differential.edit_jobs import copy_job, import_job
from tools.differential.graphs import ALL_STEPS, make_sample
from tools.differential.known import explanation
from tools.differential.outcomes import Outcome
from tools.differential.rewrite_jobs import extract_job, freeze_job, optimize_job
from tools.differential.run_jobs import run_job, shapes_job
from tools.differential.sides import Difference

# Each kind of job, and how many of it a graph gets.
JOBS: dict[str, tuple[Callable[[Bench, Choices], str], int]] = {
    "run": (run_job, 30),
    "shapes": (shapes_job, 1),
    "damage": (damage_job, 30),
    "import": (import_job, 2),
    "copy": (copy_job, 2),
    "freeze": (freeze_job, 2),
    "optimize": (optimize_job, 4),
    "extract": (extract_job, 1),
}


def attempt(bench: Bench, seed: int, job: str, number: int) -> Outcome | None:
    """Return None if the graph offers no such job."""
    try:
        return Outcome(seed, job, number, JOBS[job][0](bench, Choices(f"{seed}/{job}/{number}")))
    except Unsuitable:
        return None
    except Difference as difference:
        kind, detail = difference.kind, difference.detail
    except Exception as error:
        kind, detail = f"{job}: {type(error).__name__}", traceback.format_exc(-3)
    reason = explanation(kind, detail)
    return Outcome(seed, job, number, reason or kind, None if reason else detail)


def try_graph(seed: int, jobs: Sequence[str]) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(make_sample(seed), Path(folder))
        outcomes = [attempt(bench, seed, job, number) for job in jobs or JOBS for number in range(JOBS[job][1])]
    return [outcome for outcome in outcomes if outcome is not None]


def shrink(found: Outcome, folder: Path) -> tuple[Outcome, int]:
    """Drop every step that the difference does not need. Leave the graph in `folder`, and return its size too."""
    folder.mkdir(parents=True, exist_ok=True)

    def retry(steps: list[int]) -> tuple[Outcome | None, Bench]:
        bench = Bench(make_sample(found.seed, steps), folder)
        return attempt(bench, found.seed, found.job, found.number), bench

    steps = list(ALL_STEPS)
    for size in (4, 1):
        for start in reversed(range(0, len(ALL_STEPS), size)):
            fewer = [step for step in steps if step not in ALL_STEPS[start : start + size]]
            if fewer != steps and (outcome := retry(fewer)[0]) and outcome.verdict == found.verdict:
                steps = fewer
    outcome, bench = retry(steps)
    (folder / "graph.pbtxt").write_text(str(bench.graph_def), "utf-8")
    return outcome or found, len(bench.graph_def.node)
