"""`graphtool run --records`: its options, and its report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from graphtool.diagnostics import plural
from graphtool_cli.options import pairs_option, spreading_options, stacked
from graphtool_cli.terminal import print_line

if TYPE_CHECKING:
    from graphtool import Scores

_SINGLE_STEP_OPTIONS = ("random_feeds", "seed", "repeat", "profile")
SCORING_OPTIONS = (
    *("columns", "keep", "batch", "drop_remainder", "encoding", "delimiter", "decimal", "image_range", "resize"),
    *("jobs", "scheduler", "wait_for_workers"),
)


def _range(_ctx: click.Context, _param: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not two numbers, such as -1,1") from None
    return low, high


records_options = stacked(
    click.option(
        "--records",
        multiple=True,
        metavar="PATH",
        help="Run on each row of a TFRecord, CSV, TSV or JSON lines file, or of a folder or quoted pattern of such"
        " files or of images.",
    ),
    click.option(
        "--batch",
        type=click.IntRange(min=0),
        metavar="N",
        help="Rows in a step; 0 if the model has no batch axis.  [default: the model's, or up to 256]",
    ),
    pairs_option(
        "--column", "columns", "INPUT=A,B", "The columns, or a pattern, that an input or feature is read from."
    ),
    click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column of the records to the results."),
    click.option("--drop-remainder", is_flag=True, help="Leave out a batch that is not full."),
    click.option("--encoding", metavar="NAME", help="Of text records, such as cp1252.  [default: utf-8]"),
    click.option(
        "--delimiter",
        callback=lambda _ctx, _param, text: "\t" if text in ("tab", "\\t") else text,
        metavar="CHARACTER",
        help="Between cells, or 'tab'.  [default: the header's]",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: the file's]"),
    click.option(
        "--image-range", callback=_range, metavar="LOW,HIGH", help="What black and white become.  [default: 0,255]"
    ),
    click.option("--resize", is_flag=True, help="Stretch each image to the size that the model takes."),
    spreading_options,
)


def require_fitting_options(ctx: click.Context) -> None:
    """Refuse an option that would have no effect."""
    has_records = bool(ctx.params["records"])
    for param in ctx.command.params:
        is_idle = param.name in (_SINGLE_STEP_OPTIONS if has_records else SCORING_OPTIONS)
        if is_idle and ctx.get_parameter_source(param.name or "") is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{param.opts[-1]} {'does not go with' if has_records else 'needs'} --records")
    if has_records and ctx.params["expect"] and (ctx.params["out"] or ctx.params["save_checkpoint"]):
        raise click.UsageError("with --records, --expect goes with neither -o nor --save-checkpoint")


def scoring_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as `score` takes them."""
    return {**options, "columns": {key: names.split(",") for key, names in options["columns"].items()}}


def scores_document(scores: "Scores", *, is_written: bool) -> dict[str, Any]:
    """Return the JSON keys for the scores. Those of results that were not written come from the usual report."""
    from graphtool_cli.run_report import json_values

    document: dict[str, Any] = {"rows": scores.rows, "files": scores.files, "steps": scores.steps}
    document["step_values"] = {name: json_values(values) for name, values in scores.step_values.items()}
    if is_written:
        document["results"] = {
            name: {"dtype": dtype.name, "shape": scores.shapes[name]} for name, dtype in scores.dtypes.items()
        }
    return document


def print_scores(scores: "Scores", out: str | None) -> None:
    for name, values in scores.step_values.items():
        print_line(f"{name}: {values[0]:.6g} in the first step, {values[-1]:.6g} in the last, mean {values.mean():.6g}")
    done = f"Ran {plural(scores.rows, 'row')} from {plural(scores.files, 'file')} in {plural(scores.steps, 'step')}."
    print_line(done if out is None else f"{done} Wrote {out}.")
