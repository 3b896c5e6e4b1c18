"""Time whole processes of graphtool beside those of other tools, and print Markdown tables.

Usage: python -m benchmarks.versus FOLDER PEER_PYTHON [--rounds 3]

FOLDER holds what `benchmarks/models.py` wrote, and PEER_PYTHON has tensorflow-cpu, openvino, tf2onnx and onnxruntime.
Every run of graphtool is checked against TensorFlow's result.
"""

import argparse
import json
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from benchmarks.measure import GRAPHTOOL, Cost, measure

PEERS = Path(__file__).resolve().with_name("peers.py")
FILE_JOBS = (
    "inspect lstm.pb",
    "inspect resnet50.pb",
    "validate training.pb",
    "import training.pb -o out.pb",
    "convert training.pbtxt -o out.pb",
)
MODELS = ("resnet50", "mobilenet_v2", "encoder", "lstm")
STEPS = 30


def whole_process(costs: list[Cost]) -> str:
    return f"{min(cost.seconds for cost in costs):.2f} s, {min(cost.megabytes for cost in costs):.0f} MB"


def median_step(costs: list[Cost]) -> str:
    return f"{min(json.loads(cost.printed)['timing']['median_ms'] for cost in costs):.1f} ms"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="the best of them is shown")
    options = parser.parse_args()

    def cost_of(command: tuple[str | Path, ...]) -> Cost | None:
        """A peer may fail, as ONNX Runtime does where tf2onnx leaves an op untranslated."""
        with suppress(SystemExit) if PEERS in command else nullcontext():
            return measure(*command, folder=options.folder)
        return None

    def compare(label: str, ours: str, theirs: list[str], cell: Callable[[list[Cost]], str]) -> None:
        peer = (options.peer_python.absolute(), PEERS)
        commands = [(*GRAPHTOOL, *ours.split()), *((*peer, *line.split()) for line in theirs)]
        rounds = [[cost_of(command) for command in commands] for _ in range(options.rounds)]
        print_row(label, *(cell(list(costs)) if all(costs) else "fails" for costs in zip(*rounds)))

    print_header("job", "graphtool", "TensorFlow")
    for job in FILE_JOBS:
        label = job.partition(" -o")[0]
        compare(f"`{label}`", job, [label], whole_process)
    print_header("export", "graphtool", "tf2onnx")
    for name in MODELS:
        compare(name, f"convert {name}.pb --output y=y -o out.onnx", [f"tf2onnx {name}.pb"], whole_process)
    for title, steps, cell in (("first result", 1, whole_process), ("steady step", STEPS, median_step)):
        peers = ["TensorFlow", "OpenVINO", *(["ONNX Runtime"] if steps > 1 else [])]
        print_header(title, "graphtool", *peers)
        for name in MODELS:
            run = f"run {name}.pb --feed x={name}.npy --fetch y:0 --expect {name}.npz --rtol 1e-3 --atol 1e-3"
            theirs = [f"{peer.lower().replace(' ', '')} {name}.pb {steps}" for peer in peers]
            compare(name, f"{run} --repeat {steps} --json" if steps > 1 else run, theirs, cell)


if __name__ == "__main__":
    main()
