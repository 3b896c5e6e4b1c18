"""`graphtool checkpoint`: list, export, rename, average, set and diff."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphtool.diagnostics import Severity, plural
from graphtool_cli.options import OutFile, Pair, json_option, tensor_limit_option
from graphtool_cli.terminal import print_columns, print_diagnostics, print_json, print_line, print_note

if TYPE_CHECKING:
    from graphtool.checkpoint import CheckpointReader
    from graphtool.compare import KeyChange

_PREFIX = click.Path(readable=False)


def _open(prefix: str) -> "CheckpointReader":
    from graphtool import load_checkpoint

    return load_checkpoint(prefix, keep_open=True)


@click.group("checkpoint")
def command() -> None:
    """List, export, rename, average, set and compare the tensors of checkpoints.

    PREFIX is a checkpoint's prefix, any of its files, its state file, its folder or a SavedModel.

    \b
    Example:
      graphtool checkpoint list train/
    """


@command.command("list")
@click.argument("prefix", type=_PREFIX)
@click.option("--verify", is_flag=True, help="Also read every tensor and check its checksum.")
@json_option
def list_(prefix: str, verify: bool, as_json: bool) -> None:
    """List each key with its dtype, shape and size.

    \b
    Example:
      graphtool checkpoint list train/model.ckpt-20
    """
    from graphtool.diagnostics import byte_size
    from graphtool.tensors import format_shape

    checkpoint = _open(prefix)
    if verify:
        checkpoint.verify()
    entries = checkpoint.entries
    total = sum(entry.nbytes for entry in entries.values())
    if as_json:
        tensors = {
            key: {"dtype": entry.dtype.name, "shape": entry.shape, "bytes": entry.nbytes, "slices": len(entry.pieces)}
            for key, entry in entries.items()
        }
        print_json({"prefix": checkpoint.label, "version": checkpoint.version, "bytes": total, "tensors": tensors})
    else:
        rows = [(key, e.dtype.name, format_shape(e.shape), byte_size(e.nbytes)) for key, e in entries.items()]
        print_columns(("key", "dtype", "shape", "size"), rows, numeric=("size",))
        counts = f"{plural(len(entries), 'tensor')}, {plural(sum(e.size for e in entries.values()), 'element')}"
        print_line(f"{checkpoint.label}: {counts}, {byte_size(total)}")
    if absent := checkpoint.absent_data():
        print_diagnostics(fault._replace(severity=Severity.WARNING) for fault in absent)


@command.command()
@click.argument("prefix", type=_PREFIX)
@click.option("-o", "--out", type=OutFile(), required=True, help="The .npz or .safetensors file to write.")
@tensor_limit_option
def export(prefix: str, out: str) -> None:
    """Write the tensors, by key, for NumPy or as safetensors.

    \b
    Example:
      graphtool checkpoint export saved_model/ -o weights.npz
    """
    from graphtool.checkpoint import export_checkpoint

    print_diagnostics(export_checkpoint(_open(prefix), out))
    print_note(f"Wrote {out}")


def _split_substitutions(_ctx: click.Context, _param: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    """Split at the last equals sign: a pattern's look-ahead has one too."""
    pairs = [text.rpartition("=") for text in texts]
    for text, (pattern, _, _) in zip(texts, pairs):
        if not pattern:
            raise click.BadParameter(f"{text!r} is not of the form REGEX=REPLACEMENT")
    return [(pattern, replacement) for pattern, _, replacement in pairs]


@command.command()
@click.argument("prefix", type=_PREFIX)
@click.option(
    "--sub",
    "substitutions",
    multiple=True,
    metavar="REGEX=REPLACEMENT",
    callback=_split_substitutions,
    help="Apply Python's re.sub to every key. Several apply in order.",
)
@click.option("--drop", "drops", multiple=True, metavar="REGEX", help="Leave out the keys in which this is found.")
@click.option("--dry-run", is_flag=True, help="Show the changes and write nothing.")
@click.option("-o", "--out", type=OutFile(), metavar="NEW_PREFIX", help="Where to write. It may be PREFIX itself.")
@json_option
def rename(
    prefix: str,
    substitutions: list[tuple[str, str]],
    drops: tuple[str, ...],
    dry_run: bool,
    out: str | None,
    as_json: bool,
) -> None:
    """Write a V2 checkpoint with keys renamed or dropped.

    \b
    Example:
      graphtool checkpoint rename old.ckpt --sub '/weights$=/kernel' --drop '/Adam(_1)?$' -o new.ckpt
    """
    from graphtool.checkpoint import rename_checkpoint

    if out is None and not dry_run:
        raise click.UsageError("give -o NEW_PREFIX, or --dry-run")
    target = None if dry_run else out
    new_keys, warnings, written = rename_checkpoint(_open(prefix), target, substitutions=substitutions, drops=drops)
    print_diagnostics(warnings)
    renamed = {old: new for old, new in new_keys.items() if new not in (old, None)}
    dropped = [old for old, new in new_keys.items() if new is None]
    if as_json:
        print_json({"renamed": renamed, "dropped": dropped})
        return
    for old, new in new_keys.items():
        if new != old:
            print_line(f"{old} -> {'(dropped)' if new is None else new}")
    counts = f"{len(renamed):,} renamed, {len(dropped):,} dropped, {len(new_keys) - len(renamed) - len(dropped):,} same"
    print_note(f"{counts}; wrote {written or 'nothing'}")


@command.command()
@click.argument("prefixes", metavar="PREFIX...", type=_PREFIX, nargs=-1, required=True)
@click.option("-o", "--out", type=OutFile(), metavar="NEW_PREFIX", required=True, help="Where to write.")
@tensor_limit_option
def average(prefixes: tuple[str, ...], out: str) -> None:
    """Write the mean of several checkpoints.

    Floats are averaged. Integers, strings and lookup tables come from the last checkpoint.

    \b
    Example:
      graphtool checkpoint average train/ckpt-18 train/ckpt-19 train/ckpt-20 -o mean
    """
    from graphtool import average_checkpoints, latest_checkpoint
    from graphtool.checkpoint import averaged_keys

    # A pattern such as ckpt-* names each checkpoint by each of its files, and must not give it that many votes.
    spellings: dict[Path, list[str]] = {}
    for prefix in prefixes:
        spellings.setdefault(Path(latest_checkpoint(prefix) or prefix).resolve(), []).append(prefix)
    chosen = [prefix for prefix in prefixes if any(prefix == names[0] for names in spellings.values())]
    written = _open(str(average_checkpoints(chosen, out)))
    means = len(averaged_keys(written))
    rest = f"{len(written) - means:,} from {_open(chosen[-1]).label}"
    print_note(
        f"{plural(means, 'tensor')} averaged over {plural(len(chosen), 'checkpoint')}, {rest}; wrote {written.prefix}"
    )


@command.command("set")
@click.argument("prefix", type=_PREFIX)
@click.argument("pairs", metavar="KEY=VALUE...", type=Pair(right_may_be_empty=True), nargs=-1, required=True)
@click.option(
    "-o", "--out", type=OutFile(), metavar="NEW_PREFIX", required=True, help="Where to write. It may be PREFIX itself."
)
@tensor_limit_option
def set_(prefix: str, pairs: tuple[tuple[str, str], ...], out: str) -> None:
    """Write a checkpoint with other values for some keys.

    KEY may also be a variable's name in an object-based checkpoint or a SavedModel. VALUE is JSON or a .npy file, as
    for `run --feed`, and has the shape of the value that it replaces.

    \b
    Example:
      graphtool checkpoint set train/ckpt-20 global_step=0 dense/kernel=kernel.npy -o restarted
    """
    from graphtool.formats import CheckpointEditor
    from graphtool_cli.feed_values import feed_value

    texts: dict[str, str] = {}
    for name, text in pairs:
        if texts.setdefault(name, text) != text:
            raise click.UsageError(f"{name!r} is given twice, as {texts[name]!r} and {text!r}")
    editor = CheckpointEditor(prefix)
    values = {name: feed_value(name, text, *editor.value_type(name)) for name, text in texts.items()}
    written, keys = editor.write(values, out)
    print_note(f"{len(keys):,} set, {len(_open(str(written))) - len(keys):,} same; wrote {written}")


@command.command()
@click.argument("first", type=_PREFIX)
@click.argument("second", type=_PREFIX)
@click.option(
    "--rtol", type=click.FloatRange(min=0), metavar="R", default=0.0, help="The relative tolerance for floats."
)
@click.option(
    "--atol", type=click.FloatRange(min=0), metavar="A", default=0.0, help="The absolute tolerance for floats."
)
@tensor_limit_option
@json_option
def diff(first: str, second: str, rtol: float, atol: float, as_json: bool) -> None:
    """Compare keys, dtypes, shapes and values. Exits 1 if they differ.

    \b
    Example:
      graphtool checkpoint diff train/model.ckpt-10 train/model.ckpt-20 --atol 1e-6
    """
    from graphtool.compare import compare_checkpoints

    old, new = _open(first), _open(second)
    changes = compare_checkpoints(old, new, rtol, atol)
    if as_json:
        print_json({"same": not changes, "changes": [change._asdict() for change in changes]})
    else:
        if changes:
            print_columns(("key", "change", "detail"), [(c.key, c.kind, _detail(c, old, new)) for c in changes])
        print_line(f"{len(changes):,} of {plural(len({*old, *new}), 'key')} changed")
    raise click.exceptions.Exit(1 if changes else 0)


def _detail(change: "KeyChange", old: "CheckpointReader", new: "CheckpointReader") -> str:
    entries = [checkpoint.entries[change.key] for checkpoint in (old, new) if change.key in checkpoint]
    if change.kind != "values":
        return " -> ".join(map(str, entries))
    distance = "" if change.largest is None else f", by up to {change.largest:.3g}"
    return f"{change.differing:,} of {plural(entries[0].size, 'element')}{distance}"
