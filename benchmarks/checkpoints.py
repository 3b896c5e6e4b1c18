"""What large checkpoints cost: listing, copying and averaging 5 GB, and running a model of 3 GB.

Usage: python -m benchmarks.checkpoints      (needs 15 GB of temporary disk space)
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np

import graphtool
from benchmarks.measure import GRAPHTOOL, measure
from graphtool import Graph, Output

WIDTH = 4096
LAYER = np.broadcast_to(np.float32(1 / WIDTH), (WIDTH, WIDTH))  # 64 MB when written.
LAYERS, USED_LAYERS, SMALL_TENSORS = 80, 48, 920


def chain(layers: int) -> Graph:
    """y = x W0 W1 ..., with each matrix in a variable. Ones in give ones out."""
    graph = Graph()
    value = Output(graph.add_node("x", "Placeholder", attrs={"dtype": "float32", "shape": (1, WIDTH)}))
    for layer in range(layers):
        weights = graph.add_node(f"w{layer}", "VariableV2", attrs={"dtype": "float32", "shape": LAYER.shape})
        value = Output(graph.add_node(f"product{layer}", "MatMul", [value, Output(weights)], {"T": "float32"}))
    graph.add_node("y", "Identity", [value], {"T": "float32"})
    return graph


def write_weights(prefix: str) -> None:
    tensors = {f"w{layer}": LAYER for layer in range(LAYERS)} | {f"b{n}": LAYER[0] for n in range(SMALL_TENSORS)}
    graphtool.write_checkpoint(prefix, tensors)


def main(folder: Path) -> None:
    prefix = str(folder / "model")
    with multiprocessing.Pool(1) as pool:  # A child's peak memory starts at its parent's, so that has to stay small.
        pool.apply(write_weights, [prefix])
    graphtool.save(chain(USED_LAYERS), model := folder / "model.meta")
    graphtool.save(chain(1), one_layer := folder / "one_layer.pb")
    np.save(ones := folder / "ones.npy", np.ones((1, WIDTH), np.float32))
    np.savez(golden := folder / "golden.npz", y=np.load(ones))
    run = ["--feed", f"x={ones}", "--fetch", "y", "--expect", str(golden)]
    others = "^(?!w7$)"
    jobs = {
        "list 1,000 tensors, 5 GB": ["checkpoint", "list", prefix],
        "verify all of it": ["checkpoint", "list", prefix, "--verify"],
        "copy all of it": ["checkpoint", "rename", prefix, "-o", f"{folder}/copy"],
        "average it with that copy": ["checkpoint", "average", prefix, f"{folder}/copy", "-o", f"{folder}/copy"],
        "copy out one 64 MB tensor": ["checkpoint", "rename", prefix, "--drop", others, "-o", f"{folder}/one"],
        "run a graph that needs one 64 MB tensor": ["run", str(one_layer), "--checkpoint", prefix, *run],
        "run a graph that needs 3 GB": ["run", str(model), *run],
    }
    commands = {title: [*GRAPHTOOL, *arguments] for title, arguments in jobs.items()}
    commands["for comparison, `cp` the data file"] = [
        "cp",
        f"{prefix}.data-00000-of-00001",
        f"{folder}/copy.data-00000-of-00001",
    ]
    print("| job | CPU seconds | peak MB |\n| --- | --- | --- |")
    for title, command in commands.items():
        cost = min((measure(*command) for _ in range(3)), key=lambda cost: cost.cpu_seconds)
        print(f"| {title} | {cost.cpu_seconds:.2f} | {cost.megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
