"""graphtool validate"""

import gc
import importlib
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from graphtool.diagnostics import plural
from graphtool_cli import RARE_GC_THRESHOLD
from graphtool_cli.flags import with_flags
from graphtool_cli.options import Decorator, OutFile, load_consumer_ops, reading_options, spreading_options
from graphtool_cli.reports import text
from graphtool_cli.reports.outcome import Outcome
from graphtool_cli.settings import find_settings, read_settings
from graphtool_cli.terminal import print_diagnostics, print_line, print_note

FORMATS = ("text", "json", "junit", "sarif", "github")
_FORMAT_BY_SUFFIX = {".json": "json", ".xml": "junit", ".sarif": "sarif"}
_SETTINGS = "graphtool.settings"


def _load_settings(ctx: click.Context, _param: click.Parameter, config: str | None) -> None:
    """Make the settings the options' defaults, so that click checks their values like any others."""
    settings = {} if config == "none" else read_settings(Path(config)) if config else find_settings(Path.cwd())
    ctx.meta[_SETTINGS] = settings
    defaults = ("format", "jobs", "max-tensor-size", "ops", "run", "strict", "tags")
    ctx.default_map = {key.replace("-", "_"): settings[key] for key in defaults if key in settings}


def _added_to_setting(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return (*ctx.meta[_SETTINGS].get(param.opts[0].removeprefix("--"), ()), *values)


def _list_option(flag: str, metavar: str, description: str) -> Decorator:
    return click.option(flag, metavar=metavar, multiple=True, callback=_added_to_setting, help=description)


@click.command("validate")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--format", type=click.Choice(FORMATS), help="The form of the report.  [default: text, or by the suffix of -o]"
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option(
    "-o", "--out", type=click.Path(allow_dash=True), help="Write the report to this file, and print it as text."
)
@click.option("--consumer-ops", metavar="OPLIST", help="The ops of the runtime that must load the graph.")
@click.option(
    "--target",
    metavar="RELEASE",
    help="The same for a TensorFlow release, such as tf1.15; or onnx, for what `convert` would refuse.",
)
@click.option("--run/--no-run", default=False, help="Also run each model on seeded feeds.")
@click.option("--strict/--no-strict", default=False, help="Fail on warnings too.")
@_list_option("--ignore", "CODE", "Leave out the findings with this code.")
@click.option("--baseline", metavar="FILE", help="Report only the findings that this file lacks; 'none' for all.")
@click.option("--write-baseline", metavar="FILE", type=OutFile(), help="Record today's findings there, and pass.")
@_list_option("--deny-op", "TYPE", "Make this op an error. Patterns such as 'Debug*' work.")
@_list_option("--allow-op", "TYPE", "Accept this op, though it is unknown or reaches files, the network or Python.")
@click.option(
    "--plugin",
    "checks",
    metavar="MODULE",
    multiple=True,
    help="Also run the checks of this module, .py file or entry point.",
)
@_list_option("--exclude", "PATTERN", "Pass over these names or paths inside folders.")
@click.option(
    "--only-models", is_flag=True, help="Pass over each FILE that a search of its folder would, as a Git hook needs."
)
@click.option("--list", "only_list", is_flag=True, help="Print the paths of the models, and check nothing.")
@spreading_options
@click.option(
    "--config",
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_load_settings,
    help="The file with [tool.graphtool], or 'none'.  [default: the nearest pyproject.toml]",
)
@reading_options
@click.pass_context
def command(ctx: click.Context, /, files: tuple[str, ...], **options: Any) -> None:
    """Report every fault of each model, with the way to mend it.

    A folder stands for all the models in it. The exit status is 0 when all pass, 1 when one has an error (or, with
    --strict, a warning), and 2 when one is missing or is no graph.

    \b
    Examples:
      graphtool validate model.pb --target tf2.4
      graphtool validate models/ --strict --jobs 4 --format junit -o report.xml
    """
    from graphtool.validate import Baseline, find_models, models_among, validate_files, write_baseline

    consumer = options["consumer_ops"], options["target"]
    if consumer == (None, None):
        consumer = ctx.meta[_SETTINGS].get("consumer-ops"), ctx.meta[_SETTINGS].get("target")
    if consumer[1] == "onnx":
        from graphtool.export import exportable

        consumer, options["checks"] = (consumer[0], None), (*options["checks"], exportable)
    consumer_ops = load_consumer_ops(*consumer)
    models = (models_among if options["only_models"] else find_models)(files, options["exclude"])
    if options["only_list"]:
        for model in models:
            print_line(model)
        return
    written = options["write_baseline"]
    if written and options["baseline"]:
        raise click.UsageError("give either --baseline or --write-baseline, not both")
    read = options["baseline"] or ctx.meta[_SETTINGS].get("baseline", "none")
    baseline = None if written or read == "none" else Baseline(read)
    if len(models) == 1 and not options["run"]:
        gc.set_threshold(RARE_GC_THRESHOLD)
    with redirect_stdout(sys.stderr):  # What a plugin prints must not spoil the report.
        reports = validate_files(
            models,
            consumer_ops=consumer_ops,
            per_path_ignores=ctx.meta[_SETTINGS].get("per-path-ignores", {}),
            deny_ops=options["deny_op"],
            allow_ops=options["allow_op"],
            warn=lambda warning: print_diagnostics([warning]),
            **{
                name: options[name]
                for name in ("tags", "run", "ignore", "checks", "jobs", "scheduler", "wait_for_workers")
            },
        )
    if written:
        print_note(f"Recorded {plural(write_baseline(written, reports), 'finding')} in {written}")
        baseline = Baseline(written)
    new = None if baseline is None else baseline.subtract_from(reports)
    reports = [
        each._replace(findings=tuple(map(with_flags, each.findings))) for each in (new.reports if new else reports)
    ]
    outcome = Outcome(reports, options["strict"], new)
    out = None if options["out"] == "-" else options["out"]
    format = options["format"] or _FORMAT_BY_SUFFIX.get(Path(out or "").suffix.lower(), "text")
    _report(outcome, "json" if options["as_json"] else format, out)
    ctx.exit(outcome.exit_status)


def _report(outcome: Outcome, format: str, out: str | None) -> None:
    from graphtool.formats import replacing_output

    render = importlib.import_module(f"graphtool_cli.reports.{format}").render
    if out is not None:
        with replacing_output(out, "a report") as draft:
            draft.write_text(render(outcome) + "\n", encoding="utf-8")
    if out is not None or format == "text":
        text.show(outcome)
    else:
        for line in render(outcome).split("\n"):
            print_line(line)
