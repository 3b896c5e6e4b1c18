"""Carrying out `graphtool run`: the steps, and what becomes of their results."""

import time
from collections.abc import Iterator, Mapping

from graphtool.compare.arrays import compare_arrays
from graphtool.diagnostics import Diagnostic, GraphError, Location, listing
from graphtool.formats.outputs import replacing_output
from graphtool.graph.names import CONTROL
from graphtool.runtime.profile import Profile
from graphtool.runtime.session import Session
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.npz import write_npz
from graphtool_cli.run_report import Report, is_plain
from graphtool_cli.run_request import Request, dtype_of, spelled


def require_plain_results(request: Request) -> None:
    for name, place in request.fetches.items():
        if place.port != CONTROL and not is_plain(dtype_of(place)):
            message = f"{name!r} is a {dtype_of(place)}, which has no values to save or compare"
            hint = "fetch a tensor that reads it, such as a ReadVariableOp or TensorListStack"
            raise GraphError("not-fetchable", message, place.node.location, hint)


def run_steps(session: Session, request: Request, repeat: int | None, profile: Profile | None) -> Report:
    """Run the setup ops and then the fetches, once all of them are known to be runnable."""
    fetches = {name: spelled(place) for name, place in request.fetches.items()}
    with request.in_users_terms():
        if request.setups:
            session.prepare(request.elements, request.feeds)
        for setup in request.setups:
            session.run(setup, request.feeds)
        seconds = []
        for _ in tracked(range(repeat), "Repeating") if repeat else range(1):
            start = time.perf_counter()
            values = session.run(fetches, request.feeds, profile=profile)
            seconds.append(time.perf_counter() - start)
    tensors = {name: dtype_of(place) for name, place in request.fetches.items() if place.port != CONTROL}
    types = {
        name: dtypes.as_dtype(values[name].dtype) if dtype is dtypes.invalid else dtype
        for name, dtype in tensors.items()
    }
    return Report({name: values[name] for name in tensors}, types, seconds if repeat else (), profile)


def differences(
    request: Request, report: Report, golden: Mapping[str, Array], path: str, **tolerances: float
) -> Iterator[Diagnostic]:
    """Yield each result that the golden file lacks or contradicts, and note the verdicts in the report."""
    if not report.results:
        yield Diagnostic("unexpected-result", "no tensor is fetched, so nothing was compared", Location(file=path))
    by_place = {request.fetchable(key): golden[key] for key in golden if key not in report.results}
    by_place |= {request.fetches[key]: golden[key] for key in golden if key in report.results}
    for name, actual in report.results.items():
        expected = golden.get(name, by_place.get(request.fetches[name]))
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
