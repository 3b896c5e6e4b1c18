"""Count the steps per second that one and two threads get from one Session, each on one core.

Usage: python -m benchmarks.threads FOLDER      (FOLDER holds what `benchmarks/models.py` wrote)
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Before NumPy reads them.

import numpy as np

import graphtool
from benchmarks.versus import MODELS, print_header, print_row

SECONDS = 2


def steps_per_second(session: graphtool.Session, feeds: dict[str, np.ndarray], threads: int) -> float:
    def work(_thread: int) -> float:
        start, steps = perf_counter(), 0
        while perf_counter() - start < SECONDS:
            session.run("y:0", feeds)
            steps += 1
        return steps / (perf_counter() - start)

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads)))


if __name__ == "__main__":
    print_header("steps per second", "one thread", "two threads", "ratio")
    for name in MODELS:
        path = Path(sys.argv[1], f"{name}.pb")
        session, feeds = graphtool.Session(graphtool.load(path)), {"x:0": np.load(path.with_suffix(".npy"))}
        for _ in range(20):
            session.run("y:0", feeds)
        one, two = (steps_per_second(session, feeds, threads) for threads in (1, 2))
        print_row(name, f"{one:.0f}", f"{two:.0f}", f"{two / one:.2f}")
