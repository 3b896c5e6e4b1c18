"""Add today's public names, arguments, options, JSON keys and codes to tests/promises.txt. It never removes a line.

Usage: python -m tools.record_promises
"""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.testing import CliRunner

from graphtool.diagnostics.catalog import catalog
from graphtool_cli.main import main
from tools.surface import commands, members, parameters, public_names

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests" / "promises.txt"

# Between them, these print every key that a script may read.
JSON_JOBS = """\
inspect digits.pb --json --tensors
inspect digits.pb --json --node hidden/MatMul
inspect digits.pb --json --op MatMul
inspect lookup --json --objects
import digits.pb --return digit:0 --json
copy product.pbtxt z --swap x=qx --json
run product.pbtxt --fetch z:0 --repeat 2 --profile --json
validate digits.pb --deny-op Relu --format json
query digits.pb --cuts --json
query digits.pb --match Relu --json
diff digits.pb product.pbtxt --json
diff digits.pb digits.pb --run --json
freeze lookup -o out.pb --json
extract digits.pb --output digit -o out.pb --json
edit digits.pb --rename digit=d -o out.pb --json
repair digits.pb -o out.pb --json
optimize digits.pb --output digit -o out.pb --json
checkpoint list lookup --json
ops Relu --json
""".splitlines()
# The keys below these are names from the model.
NAMED_BY_MODEL = {
    *("attrs", "changes", "collections", "colocation", "copied", "devices", "inputs", "library", "ops", "outputs"),
    *("results", "scopes", "signatures", "tensors"),
}


def _arguments(name: str, value: Any) -> Iterator[str]:
    yield f"name {name}"
    signature = parameters(value)
    for position, each in enumerate(signature.parameters.values() if signature else ()):
        yield f"argument {name}({each.name})"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"argument {name}({each.name}) at {position}"
        if each.default is not each.empty:
            yield f"argument {name}({each.name}) is optional"


def _library() -> Iterator[str]:
    for name, value in public_names():
        yield from _arguments(name, value)
        for key, member in members(value).items():
            yield from _arguments(f"{name}.{key}", member)


def _options() -> Iterator[str]:
    for context in commands():
        for option in context.command.params:
            choices = option.type.choices if isinstance(option.type, click.Choice) else ()
            for flag in (*option.opts, *option.secondary_opts) if isinstance(option, click.Option) else ():
                yield f"option {context.command_path} {flag}"
                yield from (f"option {context.command_path} {flag} {choice}" for choice in choices)


def _key_paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (inner := f"{path}.{'*' if path.rpartition('.')[2] in NAMED_BY_MODEL else key}")
            yield from _key_paths(item, inner)


def _json_keys() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(ROOT / "samples" / "models", ".", dirs_exist_ok=True)
        shutil.copytree(ROOT / "tests" / "models" / "lookup", "lookup")
        for job in JSON_JOBS:
            printed = CliRunner().invoke(main, job, catch_exceptions=False).stdout
            yield from _key_paths(json.loads(printed), f"json {job.split()[0]} ")


def offered() -> set[str]:
    return {*_library(), *_options(), *_json_keys(), *(f"code {code}" for code in catalog())}


def promised() -> set[str]:
    return set(RECORD.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(promised() | offered())), encoding="utf-8")
