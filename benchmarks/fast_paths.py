"""Measure what each of NumPy's fast paths earns, by leaving it out. ONNX Runtime is kept out, as in a plain install.

Usage: python -m benchmarks.fast_paths FOLDER      (FOLDER holds what `benchmarks/models.py` wrote)
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any
from unittest.mock import patch

import numpy as np

import graphtool
from benchmarks.versus import MODELS, print_header, print_row

ROUNDS = 15
FAST = "graphtool.runtime.fast"
WITHOUT: dict[str, AbstractContextManager[Any]] = {
    "all on": nullcontext(),
    "no fused layers": patch(f"{FAST}.replay.with_layers", lambda trace: trace.steps),
    "no loop shortcuts": patch(f"{FAST}.grouping.shortcut", lambda _: None),
    "no straight-line bodies": patch(f"{FAST}.source.MAX_STEPS", -1),
    "all off": patch("graphtool.runtime.warming.WarmingProgram._is_repeated", lambda *_: False),
}


def warmed_step(path: Path, change: AbstractContextManager[Any]) -> Callable[[], object]:
    session = graphtool.Session(graphtool.load(path))
    step = partial(session.run, "y:0", {"x:0": np.load(path.with_suffix(".npy"))})
    with change:
        timeit(step, number=5)
    return step


def milliseconds(step: Callable[[], object], change: AbstractContextManager[Any]) -> float:
    with change:
        return timeit(step, number=1) * 1000


if __name__ == "__main__":
    print_header("median step, ms", *WITHOUT)
    with patch(f"{FAST}.onnx.grouping.has_onnx_runtime", lambda: False):
        for name in MODELS:
            steps = [(warmed_step(Path(sys.argv[1], f"{name}.pb"), change), change) for change in WITHOUT.values()]
            # In alternation, so that the machine's noise falls on all alike.
            rounds = [[milliseconds(*each) for each in steps] for _ in range(ROUNDS)]
            print_row(name, *(f"{median(times):.0f}" for times in zip(*rounds)))
