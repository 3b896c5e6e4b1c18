"""What large checkpoints cost: listing 5 GB, reading one tensor, and running and freezing a model of 3 GB.

Usage: python -m benchmarks.checkpoints      (needs 5 GB of temporary disk space)
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np

import graphtool
from benchmarks.measure import measure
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
        "list 1,000 tensors, 5 GB": (["checkpoint", "list", prefix], 0),
        "verify all of it": (["checkpoint", "list", prefix, "--verify"], 0),
        "copy out one 64 MB tensor": (["checkpoint", "rename", prefix, "--drop", others, "-o", f"{folder}/one"], 0),
        "run a graph that needs one 64 MB tensor": (["run", str(one_layer), "--checkpoint", prefix, *run], 0),
        "run a graph that needs 3 GB": (["run", str(model), *run], 0),
        "refuse to freeze that graph": (["freeze", str(model), "--output", "y", "-o", f"{folder}/frozen.pb"], 1),
    }
    print("| job | CPU seconds | peak MB |\n| --- | --- | --- |")
    for title, (arguments, status) in jobs.items():
        cost = min(measure(arguments, status) for _ in range(3))
        print(f"| {title} | {cost.seconds:.2f} | {cost.megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
