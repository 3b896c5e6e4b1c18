"""Add the ops of a TensorFlow release to `schemas/ops`, as a target and as a source of retired ops.

Usage: python -m tools.record_release PYTHON
       python -m tools.record_release --retired-only

PYTHON is an interpreter that has the release installed, in an environment of its own:

    python3.7 -m venv /tmp/old && /tmp/old/bin/pip install tensorflow==1.15.5 'protobuf<3.21'
    python -m tools.record_release /tmp/old/bin/python

Run it with `--retired-only` after `current.pbtxt` has been recorded anew. Either form also rebuilds the binary lists.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import text_format

from graphtool import proto
from graphtool.opdefs.registry import DROPPED, release_ops, release_order, releases
from tools.build_schemas import ROOT, write_generated_files

Ops = dict[str, proto.OpDef]
FOLDER = ROOT / "schemas/ops"


def read_list(path: Path) -> tuple[str, Ops]:
    """Return a list's first line, which says what it was recorded from, and its ops."""
    text = path.read_text(encoding="utf-8")
    return text.partition("\n")[0], {op.name: op for op in text_format.Parse(text, proto.OpList()).op}


def write_list(name: str, comments: list[str], ops: Ops) -> None:
    lines = [f"op {{ {text_format.MessageToString(ops[op], as_one_line=True)} }}" for op in sorted(ops)]
    (FOLDER / f"{name}.pbtxt").write_text("\n".join([*comments, *lines]) + "\n", encoding="utf-8")


def record(python: str, *flags: str) -> tuple[str, Ops]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "ops.pbtxt")
        subprocess.run([python, str(ROOT / "tools/record_ops.py"), str(path), *flags], check=True)
        return read_list(path)


def changes(before: Ops, after: Ops) -> Ops:
    """Return the ops that are new or different, and a marker for each one that is gone."""
    dropped = {name: proto.OpDef(name=name, summary=DROPPED) for name in before.keys() - after.keys()}
    return dropped | {name: op for name, op in after.items() if before.get(name) != op}


def write_releases(recorded: dict[str, tuple[str, Ops]]) -> None:
    """Write the oldest release whole, and each later one as its changes."""
    previous = None
    for release in sorted(recorded, key=release_order):
        title, ops = recorded[release]
        if previous is None:
            write_list(release, [title], ops)
        else:
            write_list(release, [title, f"# Only the changes since {previous}."], changes(recorded[previous][1], ops))
        previous = release


def write_retired(recorded: dict[str, tuple[str, Ops]], contrib: Ops) -> None:
    """The old list is read too, because it alone holds the tf.contrib ops of earlier recordings."""
    ops = read_list(FOLDER / "retired.pbtxt")[1] | contrib
    for release in sorted(recorded, key=release_order):
        ops |= recorded[release][1]
    current = read_list(FOLDER / "current.pbtxt")[1]
    title = "# The ops that a recorded release or its tf.contrib had, and that the current TensorFlow lacks."
    write_list("retired", [title], {name: op for name, op in ops.items() if name not in current})


def main(argument: str) -> None:
    recorded = {
        release: (read_list(FOLDER / f"{release}.pbtxt")[0], {op.name: op for op in release_ops(release).op})
        for release in releases()
    }
    contrib: Ops = {}
    if argument != "--retired-only":
        title, ops = record(argument, "--as-consumer")
        version = re.findall(r"\d+\.\d+", title)[0]
        recorded[f"tf{version}"] = title, ops
        if version.startswith("1."):
            contrib = record(argument, "--contrib")[1]
    write_releases(recorded)
    write_retired(recorded, contrib)
    write_generated_files()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(sys.argv[1])
