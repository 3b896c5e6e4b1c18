"""Carrying out `graphtool run`: the steps, and what becomes of their results."""

import time
from collections.abc import Iterator, Mapping

from graphtool.diagnostics import Diagnostic, GraphError, Location, listing
from graphtool.formats.outputs import replacing_output
from graphtool.graph.node import Output
from graphtool.runtime.comparison import compare_arrays
from graphtool.runtime.profile import Profile
from graphtool.runtime.session import Session
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.npz import write_npz
from graphtool_cli.run_report import Report, is_plain
from graphtool_cli.run_request import Request


def require_plain_results(request: Request) -> None:
    for name, element in request.fetches.items():
        if isinstance(element, Output) and not is_plain(element.dtype):
            message = f"{name!r} is a {element.dtype}, which has no values to save or compare"
            hint = "fetch a tensor that reads it, such as a ReadVariableOp or TensorListStack"
            raise GraphError("not-fetchable", message, element.node.location, hint)


def run_steps(session: Session, request: Request, repeat: int | None, profile: Profile | None) -> Report:
    """Run the setup ops and then the fetches, once all of them are known to be runnable."""
    with request.in_users_terms():
        if request.setups:
            session.prepare(request.elements, request.feeds)
        for setup in request.setups:
            session.run(setup, request.feeds)
        seconds = []
        for _ in tracked(range(repeat), "Repeating") if repeat else range(1):
            start = time.perf_counter()
            values = session.run(request.fetches, request.feeds, profile=profile)
            seconds.append(time.perf_counter() - start)
    tensors = {name: element for name, element in request.fetches.items() if isinstance(element, Output)}
    types = {
        name: dtypes.as_dtype(values[name].dtype) if output.dtype is dtypes.invalid else output.dtype.base
        for name, output in tensors.items()
    }
    return Report({name: values[name] for name in tensors}, types, seconds if repeat else (), profile)


def differences(
    request: Request, report: Report, golden: Mapping[str, Array], path: str, **tolerances: float
) -> Iterator[Diagnostic]:
    """Yield each result that the golden file lacks or contradicts, and note the verdicts in the report."""
    if not report.results:
        yield Diagnostic("unexpected-result", "no tensor is fetched, so nothing was compared", Location(file=path))
    for name, actual in report.results.items():
        element = request.fetches[name]
        spellings = (name, element.name, element.name.removesuffix(":0"))
        expected = next((golden[key] for key in spellings if key in golden), None)
        if expected is None:
            problem: str | None = f"the file has no such array, only {listing(golden, 10) or 'none'}"
        else:
            mismatch = compare_arrays(actual, expected, **tolerances)
            problem = None if mismatch is None else mismatch.description
        report.matches[name] = problem is None
        if problem is not None:
            yield Diagnostic("unexpected-result", f"{name!r} is not as expected: {problem}", Location(file=path))


def save_results(report: Report, path: str) -> None:
    with replacing_output(path, "results") as draft:
        write_npz(draft, report.results.items())
