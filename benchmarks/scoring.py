"""What `run --records` costs for a million rows of a small model, and for half of them.

Usage: python -m benchmarks.scoring [ROWS]      (needs 300 MB of temporary disk space)
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import graphtool
from benchmarks.measure import GRAPHTOOL, measure
from graphtool import raw_ops
from graphtool.runtime import serialized_example
from tests.record_files import framed

NUMBERS = ("a", "b", "c", "d")
TOWNS = ("York", "Umeå", "Leeds", "007")
JOBS = (
    ("columns", "csv", "csv"),
    ("columns", "jsonl", "jsonl"),
    ("columns", "tfrecord", "npz"),
    ("examples", "tfrecord", "npz"),
    ("examples", "csv", "csv"),
)
_DISTINCT_ROWS = 10_000


def write_model(path: Path, *, parses: bool) -> None:
    """Four numbers and a string's length go through 32 hidden units to three scores."""
    graph, generator = graphtool.Graph(), np.random.default_rng(0)
    with graph.as_default():
        if parses:
            *numbers, town = raw_ops.ParseExample(
                serialized=graphtool.placeholder("string", [None], name="examples"),
                names=graphtool.constant([], "string"),
                sparse_keys=[],
                dense_keys=[graphtool.constant(key) for key in (*NUMBERS, "town")],
                dense_defaults=[graphtool.constant([], dtype) for dtype in ["float32"] * 4 + ["string"]],
                sparse_types=[],
                dense_shapes=[()] * 5,
            )[3]
        else:
            numbers = [graphtool.placeholder("float32", [None], name=key) for key in NUMBERS]
            town = graphtool.placeholder("string", [None], name="town")
        length = graphtool.cast(raw_ops.StringLength(input=town), "float32")
        first, second = (graphtool.constant(generator.random(shape, np.float32) / 9) for shape in ((5, 32), (32, 3)))
        hidden = raw_ops.Relu(features=raw_ops.MatMul(a=raw_ops.Pack(values=[*numbers, length], axis=1), b=first))
        raw_ops.Softmax(logits=raw_ops.MatMul(a=hidden, b=second), name="scores")
    graphtool.save(graph, path)


def write_files(folder: Path, counts: list[int]) -> None:
    write_model(folder / "columns.pb", parses=False)
    write_model(folder / "examples.pb", parses=True)
    values = np.random.default_rng(1).normal(size=(_DISTINCT_ROWS, 4)).round(5).tolist()
    rows = [{**dict(zip(NUMBERS, row)), "town": TOWNS[index % 4]} for index, row in enumerate(values)]
    blocks = {
        "csv": "".join(",".join(map(str, row.values())) + "\n" for row in rows).encode(),
        "jsonl": "".join(json.dumps(row) + "\n" for row in rows).encode(),
        "tfrecord": framed(*map(serialized_example, rows)),
    }
    for count in counts:
        for suffix, block in blocks.items():
            with (folder / f"{count}.{suffix}").open("wb") as file:
                file.write(b"a,b,c,d,town\n" if suffix == "csv" else b"")
                file.writelines([block] * (count // _DISTINCT_ROWS))


def main(folder: Path, rows: int) -> None:
    with ProcessPoolExecutor(1) as writer:  # A child's peak memory starts at its parent's, so that has to stay small.
        writer.submit(write_files, folder, [rows, rows // 2]).result()
    print("| model takes | from | to | CPU seconds | peak MB | peak MB for half |\n" + "| --- " * 6 + "|")
    for model, source, result in JOBS:
        command = *GRAPHTOOL, "run", f"{model}.pb", "--fetch", "scores", "--json", "-o", f"out.{result}", "--records"
        cost, half = (measure(*command, f"{count}.{source}", folder=folder) for count in (rows, rows // 2))
        assert json.loads(cost.printed)["rows"] == rows
        figures = f"{cost.cpu_seconds:.1f} | {cost.megabytes:.0f} | {half.megabytes:.0f}"
        print(f"| {model} | .{source} | .{result} | {figures} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
