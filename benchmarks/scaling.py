"""Measure how each command's time and memory grow with the size of a graph, and with a loop's iterations.

Usage: python -m benchmarks.scaling [--sizes 10000,100000,1000000] [-k WORD]

It prints a Markdown table of CPU seconds and peak megabytes. "growth" is the cost of a node at the largest size over
its cost at the size before, with start-up taken off: 1 is linear.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import GRAPHTOOL, measure
from benchmarks.workloads import SHAPES, write_graph, write_loop

COMMANDS = {
    "inspect": "inspect {graph}",
    "convert": "convert {graph} -o {out}",
    "validate": "validate {graph}",
    "import": "import {graph} -o {out}",
    "copy": "copy {graph} y --swap x=spare -o {out}",
    "diff": "diff {graph} {graph}",
    "extract": "extract {graph} --output y -o {out}",
    "edit": "edit {graph} --rename y=z -o {out}",
    "repair": "repair {graph} -o {out}",
    "freeze": "freeze {graph} --output y -o {out}",
    "optimize": "optimize {graph} --output y -o {out}",
    "view": "view {graph} -o {out}.dot",
    "run": "run {graph} --random-feeds --fetch y:0",
}
ITERATIONS = (100, 1_000, 10_000)


def report(label: str, command: str, graphs: dict[int, Path], out: Path) -> None:
    """The first graph is tiny, and gives the start-up cost."""
    costs = {size: measure(*GRAPHTOOL, *command.format(graph=path, out=out).split()) for size, path in graphs.items()}
    (_, start), *measured = costs.items()
    (before, cost_before), (last, cost_last) = measured[-2:]
    extra_before = cost_before.cpu_seconds - start.cpu_seconds
    growth = (
        f"{(cost_last.cpu_seconds - start.cpu_seconds) / extra_before * before / last:.1f}"
        if extra_before > 0.1
        else "-"
    )
    cells = [f"{cost.cpu_seconds:.1f} s, {cost.megabytes:.0f} MB" for _, cost in measured]
    print(f"| {' | '.join([label, *cells, growth])} |", flush=True)


def print_header(unit: str, sizes: tuple[int, ...]) -> None:
    print(f"\n| job | {' | '.join(f'{size:,} {unit}' for size in sizes)} | growth |\n{'| --- ' * (len(sizes) + 2)}|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default="10000,100000,1000000")
    parser.add_argument("-k", default="", metavar="WORD", help="only the jobs whose label contains WORD")
    options = parser.parse_args()
    sizes = tuple(map(int, options.sizes.split(",")))
    # A child's peak memory starts at its parent's, so another process writes the graphs.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as writer:
        folder, out = Path(scratch), Path(scratch, "out.pb")
        print_header("nodes", sizes)
        for shape in SHAPES:
            if jobs := {label: line for name, line in COMMANDS.items() if options.k in (label := f"{name}, {shape}")}:
                graphs = {size: writer.submit(write_graph, folder, shape, size).result() for size in (10, *sizes)}
                for label, command in jobs.items():
                    report(label, command, graphs, out)
        if options.k in "run, loop":
            print_header("iterations", ITERATIONS)
            for holder in ("TensorArray", "tensor list"):
                loops = {n: writer.submit(write_loop, folder, holder, n).result() for n in (1, *ITERATIONS)}
                report(f"run, loop that fills a {holder}", "run {graph} --fetch y:0", loops, out)


if __name__ == "__main__":
    main()
