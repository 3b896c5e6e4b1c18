"""graphtool run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from graphtool.diagnostics import Diagnostic, GraphError, Location, listing
from graphtool_cli import run_records
from graphtool_cli.options import OutFile, Pair, Source, json_option, model_argument, stacked
from graphtool_cli.run_records import records_options
from graphtool_cli.terminal import print_diagnostics, print_note

if TYPE_CHECKING:
    from graphtool.runtime import Job
    from graphtool_cli.run_report import Report

_NOT_NEGATIVE = click.FloatRange(min=0)

_feeding = stacked(
    click.option(
        "--feed",
        "feed_pairs",
        type=Pair(right_may_be_empty=True),
        multiple=True,
        metavar="NAME=VALUE",
        help="A value for any tensor: JSON, a .npy or .json file, or @FILE for a file's bytes.",
    ),
    click.option(
        "--feeds", "feeds_file", metavar="FILE", help="Values keyed by tensor name, as .npz or as a .json object."
    ),
    click.option(
        "--random-feeds", is_flag=True, help="Give seeded values that the graph accepts to the inputs not fed."
    ),
    click.option(
        "--seed", type=click.IntRange(min=0), metavar="N", default=0, show_default=True, help="For --random-feeds."
    ),
)
_choosing = stacked(
    click.option("--fetch", "fetch_names", multiple=True, metavar="NAME", help="A tensor to compute, or an op to run."),
    click.option("--setup", "setups", multiple=True, metavar="OP", help="An op to run first, as a step of its own."),
    click.option("--signature", metavar="KEY", help="Run this signature, or this function of a SavedModel's object."),
    click.option("--checkpoint", metavar="PREFIX", help="The variables' values.  [default: the model's own]"),
    click.option(
        "--save-checkpoint",
        type=OutFile(dir_okay=False),
        metavar="PREFIX",
        help="Write the variables as they are after the last step.",
    ),
)
_reporting = stacked(
    click.option(
        "-o",
        "--out",
        type=OutFile(),
        metavar="RESULT",
        help="Save the results as .npz; with --records also as .csv, .tsv or .jsonl.",
    ),
    json_option,
    click.option("--expect", metavar="GOLDEN.npz", help="Exit with 1 unless the results are these."),
    click.option(
        "--rtol",
        type=_NOT_NEGATIVE,
        metavar="R",
        default=1e-4,
        show_default=True,
        help="Relative tolerance of --expect.",
    ),
    click.option(
        "--atol",
        type=_NOT_NEGATIVE,
        metavar="A",
        default=1e-5,
        show_default=True,
        help="Absolute tolerance of --expect.",
    ),
    click.option("--repeat", type=click.IntRange(min=1), metavar="N", help="Run N steps, and report their timing."),
    click.option("--profile", is_flag=True, help="Report the time by op and by node."),
)
# These are the Session's own arguments.
_running = stacked(
    click.option("--allow-io", is_flag=True, help="Let the graph read and write any file."),
    click.option(
        "--timeout",
        type=_NOT_NEGATIVE,
        callback=lambda _ctx, _param, seconds: seconds or None,
        metavar="SECONDS",
        help="Stop a step that takes longer; 0 is no limit.",
    ),
    click.option(
        "--max-iterations",
        type=click.IntRange(min=0),
        metavar="N",
        help="Stop a step whose loops go round more often; 0 for no limit. Without this or --timeout, a step is stopped"
        " once it is past both 100,000 iterations and 10 s.",
    ),
    click.option(
        "--fast-paths/--no-fast-paths", default=True, help="Speed up repeated steps and loops.  [default: on]"
    ),
    click.option(
        "--check-numerics", is_flag=True, help="Exit with 1 at the first node that makes a NaN or an infinity."
    ),
)

_NOT_NPZ = (".json", ".jsonl", ".npy", ".csv", ".tsv", ".txt")
_JSON_NUMBERS_PER_SECOND = 1e6
_LIFTING_THE_BUDGET = ("timeout", "max_iterations", "repeat", "checkpoint", "allow_io")


@click.command("run")
@model_argument
@stacked(_feeding, _choosing, _reporting, _running, records_options)
def command(
    source: Source,
    *,
    feed_pairs: tuple[tuple[str, str], ...],
    feeds_file: str | None,
    random_feeds: bool,
    seed: int,
    fetch_names: tuple[str, ...],
    setups: tuple[str, ...],
    signature: str | None,
    checkpoint: str | None,
    save_checkpoint: str | None,
    records: tuple[str, ...],
    out: str | None,
    as_json: bool,
    expect: str | None,
    rtol: float,
    atol: float,
    repeat: int | None,
    profile: bool,
    **session_options: Any,
) -> None:
    """Run a graph with the built-in NumPy executor.

    Without --fetch it runs the default signature, or else computes the likely outputs. A JSON object in a --feed value
    stands for a serialized tf.Example.

    \b
    Examples:
      graphtool run model.pb --feed x='[[1, 2]]' --fetch y
      graphtool run saved_model/ --feeds batch.npz -o result.npz
      graphtool run saved_model/ --records rows.csv --keep id -o scores.csv
    """
    from graphtool import Profile, Session
    from graphtool.runtime import Job, require_time, small_model_budget
    from graphtool.tensors import read_npz
    from graphtool_cli.feed_values import feed_value, read_feeds
    from graphtool_cli.run_report import Report

    run_records.require_fitting_options(click.get_current_context())
    scoring = run_records.scoring_arguments({name: session_options.pop(name) for name in run_records.SCORING_OPTIONS})
    session_options |= {"checkpoint": checkpoint, "log": print_note}
    if save_checkpoint is not None and setups and not (fetch_names or signature or records or expect):
        setups, fetch_names = setups[:-1], (f"^{setups[-1].removeprefix('^')}",)  # Only the variables are wanted.
    if out is not None and not records and Path(out).suffix.lower() in _NOT_NPZ:
        raise click.UsageError(f"-o writes an .npz file, not {Path(out).suffix}; --json prints the results as JSON")
    arrays, golden = read_feeds(feeds_file), {} if expect is None else read_npz(expect)
    graph = source.load()
    if signature is not None:
        from graphtool import serve_function

        serve_function(graph, signature)
    job = Job(graph, fetch_names, signature=signature, setup=setups, expected=golden)
    _announce(job, signature)
    opens_files = session_options["allow_io"]
    typed = [
        (name, feed_value(name, text, *job.input_type(name), opens_files=opens_files)) for name, text in feed_pairs
    ]
    job.feed(arrays)
    job.feed(typed)
    if records:
        from graphtool import score

        scores = score(
            source.path if source.path != "-" and (scoring["jobs"] != 1 or scoring["scheduler"]) else graph,
            records,
            out,
            signature=signature or job.signature,
            fetches=job.fetches,
            feeds=arrays | dict(typed),
            setup=setups,
            save_checkpoint=save_checkpoint,
            tags=source.tags,
            warn=lambda warning: print_diagnostics([warning]),
            **scoring,
            **session_options,
        )
        print_diagnostics(scores.warnings)
        report, more = Report(scores.results, scores.dtypes), run_records.scores_document(scores, is_written=bool(out))
    else:
        sources = map(click.get_current_context().get_parameter_source, _LIFTING_THE_BUDGET)
        is_usual = all(source is ParameterSource.DEFAULT for source in sources)
        costs = Profile() if profile else None
        with small_model_budget([graph], job.feeds.values(), applies=is_usual):
            if random_feeds:
                job.feed_the_rest_at_random(seed)
            if checkpoint is None and (found := job.found_checkpoint):
                print_note(f"Restoring the variables from {found}.")
                session_options["checkpoint"] = found
            if out is not None or expect is not None:
                job.require_values()
            with Session(graph, **session_options) as session:
                results = job.run(session, repeat=repeat or 1, profile=costs)
                if save_checkpoint is not None:
                    session.save_checkpoint(save_checkpoint)
            if as_json and out is None:
                require_time(sum(value.size for value in results.values.values()) / _JSON_NUMBERS_PER_SECOND)
        report, more = Report(results.values, results.dtypes, results.seconds if repeat else (), costs), {}
    faults = [] if expect is None else _unexpected(job, report, golden, expect, rtol=rtol, atol=atol)
    if out is not None and not (faults or records):
        report.save(out)
    if save_checkpoint is not None:
        print_note(f"Saved the variables as {save_checkpoint}.")
    if as_json:
        report.print_json(with_values=out is None, more=more)
    else:
        report.print_text()
        if records:
            run_records.print_scores(scores, out)
    if faults:
        raise GraphError.of(faults)


def _announce(job: "Job", signature: str | None) -> None:
    """Say what runs where the user has not."""
    if signature is None and job.signature is not None:
        print_note(f"Running signature {job.signature!r}.")
    if job.is_guess:
        print_note(f"Fetching the likely outputs: {listing(job.fetches, 10)}.")
    print_diagnostics(job.warnings)


def _unexpected(
    job: "Job", report: "Report", golden: dict[str, Any], path: str, **tolerances: float
) -> list[Diagnostic]:
    """Return each result that the golden file lacks or contradicts, and note the verdicts in the report."""
    from graphtool.compare import compare_with_expected

    fetched = {name: array for name, array in report.results.items() if name in job.fetches}  # Not the kept columns.
    mismatches = compare_with_expected(job, fetched, golden, **tolerances)
    report.matches = {name: name not in mismatches for name in fetched}
    messages = [f"{name!r} is not as expected: {mismatch.description}" for name, mismatch in mismatches.items()]
    if not fetched:
        messages.append("no tensor is fetched, so nothing was compared")
    return [Diagnostic("unexpected-result", message, Location(file=path)) for message in messages]
