"""What chaining two SavedModels of 3 GB costs, beside copying their files.

Usage: python -m benchmarks.chaining      (needs 12 GB of temporary disk space)
"""

import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import graphtool
from benchmarks.checkpoints import LAYER, USED_LAYERS, WIDTH
from benchmarks.measure import GRAPHTOOL, Cost, measure
from graphtool import Graph, Output

# A write of graphtool's ends with its files on the disk, so the copy's must too.
COPY = "import os, shutil, sys; [shutil.copytree(x, f'out/{x}') for x in sys.argv[1:]]; os.sync()"


def write_model(folder: Path) -> None:
    """y = x W0 W1 ..., with each matrix in a resource variable. Ones in give ones out."""
    graph = Graph()
    value = Output(graph.add_node("x", "Placeholder", attrs={"dtype": "float32", "shape": (None, WIDTH)}))
    for layer in range(USED_LAYERS):
        attrs = {"dtype": "float32", "shape": LAYER.shape, "shared_name": f"w{layer}"}
        handle = Output(graph.add_node(f"w{layer}", "VarHandleOp", attrs=attrs))
        weights = Output(graph.add_node(f"read{layer}", "ReadVariableOp", [handle], {"dtype": "float32"}))
        value = Output(graph.add_node(f"product{layer}", "MatMul", [value, weights], {"T": "float32"}))
    graphtool.add_signature(graph, {"x": "x"}, {"y": value})
    with tempfile.TemporaryDirectory() as scratch:
        tensors = {f"w{layer}": LAYER for layer in range(USED_LAYERS)}
        graphtool.use_checkpoint(graph, graphtool.write_checkpoint(f"{scratch}/weights", tensors))
        graphtool.save(graph, folder)


def fastest(folder: Path, *command: str) -> Cost:
    costs = []
    for _ in range(3):
        shutil.rmtree(folder / "out", ignore_errors=True)
        costs.append(measure(*command, folder=folder))
    return min(costs)


def main(folder: Path) -> None:
    with ProcessPoolExecutor(1) as writer:  # A child's peak memory starts at its parent's, so that has to stay small.
        list(writer.map(write_model, [folder / "a", folder / "b"]))
    costs = {
        "copy both folders, and sync": fastest(folder, sys.executable, "-c", COPY, "a", "b"),
        "`graphtool chain a b -o out`": fastest(folder, *GRAPHTOOL, "chain", "a", "b", "-o", "out"),
    }
    np.savez(folder / "feeds.npz", x=np.ones((1, WIDTH), np.float32))
    np.savez(folder / "golden.npz", y=np.ones((1, WIDTH), np.float32))
    measure(*GRAPHTOOL, "run", "out", "--feeds", "feeds.npz", "--expect", "golden.npz", folder=folder)
    print("| job | seconds | CPU seconds | peak MB |\n| --- | --- | --- | --- |")
    for title, cost in costs.items():
        print(f"| {title} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.megabytes:,.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
