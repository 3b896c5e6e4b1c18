"""Measure what each command spends on the small files of `tests/costly_files.py`.

Usage: python -m benchmarks.bounded [-k WORD]

It prints each file's slowest and largest command, and exits 1 if one crashes, or passes 20 s or 4 GB. A time is
the lesser of wall and CPU time: other work on the machine raises the one, and a product on several cores the other.
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import GRAPHTOOL, measure

MOST_SECONDS, MOST_MEGABYTES = 20, 4000
COMMANDS = [
    "chain {} {} -o out/chained",
    "convert {} -o out/served --input x=x --output y=y",
    "copy {} y -o out/g.pb",
    "diff {} {} --run",
    "edit {} --fix x=1 -o out/g.pb",
    "extract {} --output y -o out/g.pb",
    "freeze {} --output y -o out/g.pb",
    "import {} -o out/g.pb",
    "inspect {} --tensors",
    "optimize {} --output y -o out/g.pb --check",
    "repair {} -o out/g.pb",
    "run {} --random-feeds --fetch y",
    "validate {} --run",
    "view {} --inline --max-boxes 1000 -o out/g.svg",
    "view {} -o out/g.html",
    "view {} --inline -o out/g.html",
]


def write_files(folder: Path, word: str) -> list[Path]:
    from tests import costly_files

    return [costly_files.write(make, folder / make.__name__) for make in costly_files.ALL if word in make.__name__]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="WORD")
    failed = False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory would count this process's own.
            files = pool.submit(write_files, folder, parser.parse_args().k).result()
        for file in files:
            costs = {}
            for command in COMMANDS:
                (folder / "out").mkdir()
                arguments = command.replace("{}", file.name).split()
                costs[command] = measure(*GRAPHTOOL, *arguments, folder=folder, may_refuse=True)
                shutil.rmtree(folder / "out")
            seconds, slowest = max((min(cost.seconds, cost.cpu_seconds), command) for command, cost in costs.items())
            megabytes, largest = max((cost.megabytes, command) for command, cost in costs.items())
            failed |= seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES
            print(f"{file.stem}: {seconds:.1f} s ({slowest}), {megabytes:,.0f} MB ({largest.split()[0]})", flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
