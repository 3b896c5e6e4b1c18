"""`graphtool checkpoint`: list, export, rename, average, set and diff."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import Diagnostic, GraphError, Location, Severity, plural
from graphtool_cli.options import OutFile, Pair, json_option, tensor_limit_option
from graphtool_cli.terminal import print_columns, print_diagnostics, print_json, print_line, print_note

if TYPE_CHECKING:
    from graphtool.checkpoint.reader import Checkpoint
    from graphtool.compare import KeyChange

_PREFIX = click.Path(readable=False)


def _open(prefix: str) -> "Checkpoint":
    from graphtool.checkpoint.reader import Checkpoint

    return Checkpoint(prefix)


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
    from graphtool.checkpoint.export import export_checkpoint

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
    from graphtool.checkpoint.renaming import plan_renaming, write_renamed

    if out is None and not dry_run:
        raise click.UsageError("give -o NEW_PREFIX, or --dry-run")
    checkpoint = _open(prefix)
    new_keys, warnings = plan_renaming(checkpoint, substitutions, drops)
    print_diagnostics(warnings)
    written = None if dry_run or out is None else write_renamed(checkpoint, new_keys, out)
    if written is not None and any(old != new for old, new in new_keys.items()):
        _warn_of_graph_beside(written, checkpoint)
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


def _warn_of_graph_beside(written: Path, source: "Checkpoint") -> None:
    if written.resolve() == source.prefix.resolve() and (meta := Path(f"{written}.meta")).is_file():
        message = "this graph's saver still asks for the old keys"
        print_diagnostics([Diagnostic("missing-key", message, Location(file=str(meta)), severity=Severity.WARNING)])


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
    from graphtool import average_checkpoints
    from graphtool.checkpoint.averaging import averaged_keys
    from graphtool.checkpoint.locating import locate

    # A pattern such as ckpt-* names each checkpoint by each of its files, and must not give it that many votes.
    spellings: dict[Path, list[str]] = {}
    for prefix in prefixes:
        spellings.setdefault(locate(prefix).prefix.resolve(), []).append(prefix)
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
    from graphtool import set_checkpoint_values
    from graphtool.checkpoint.setting import keys_named
    from graphtool_cli.feed_values import feed_value

    texts: dict[str, str] = {}
    for name, text in pairs:
        if texts.setdefault(name, text) != text:
            raise click.UsageError(f"{name!r} is given twice, as {texts[name]!r} and {text!r}")
    checkpoint = _open(prefix)
    values = _values_by_model(prefix, checkpoint, texts)
    for name, key in keys_named(checkpoint, texts).items():
        entry = checkpoint.entries[key]
        values[key] = feed_value(name, texts[name], entry.dtype, entry.shape)
    written = set_checkpoint_values(checkpoint, values, out)
    print_note(f"{len(values):,} set, {len(checkpoint) - len(values):,} same; wrote {written}")


def _values_by_model(prefix: str, checkpoint: "Checkpoint", texts: dict[str, str]) -> dict[str, Any]:
    """Take out of `texts` the names that only a SavedModel's graph knows, and return their keys' new values."""
    from graphtool.checkpoint.setting import is_named
    from graphtool.formats.source import saved_model_file

    unknown = [name for name in texts if not is_named(checkpoint, name)]
    if not unknown or saved_model_file(Path(prefix)) is None:
        return {}
    from graphtool import load
    from graphtool.model.named_variables import changed_keys, variable_named
    from graphtool.model.names import Names
    from graphtool_cli.feed_values import feed_value

    names, parts = Names(load(prefix)), []
    for name in unknown:
        try:
            variable = variable_named(names, name)
        except GraphError:
            continue  # The checkpoint's own message lists its keys.
        parts += variable.split(feed_value(name, texts.pop(name), variable.dtype, variable.shape))
    return changed_keys(names.graph, parts)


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


def _detail(change: "KeyChange", old: "Checkpoint", new: "Checkpoint") -> str:
    entries = [checkpoint.entries[change.key] for checkpoint in (old, new) if change.key in checkpoint]
    if change.kind != "values":
        return " -> ".join(map(str, entries))
    distance = "" if change.largest is None else f", by up to {change.largest:.3g}"
    return f"{change.differing:,} of {plural(entries[0].size, 'element')}{distance}"
