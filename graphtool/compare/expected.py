"""Whether a run's results are those of a golden file."""

from collections.abc import Mapping

from graphtool.compare.arrays import DEFAULT_ATOL, DEFAULT_RTOL, Mismatch, compare_arrays
from graphtool.diagnostics import listing
from graphtool.runtime.job import Job
from graphtool.tensors.arrays import Array


def compare_with_expected(
    job: Job,
    values: Mapping[str, Array],
    expected: Mapping[str, Array],
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
) -> dict[str, Mismatch]:
    """Return each of a job's results that `expected` lacks or contradicts. Any name of a tensor may be its key."""
    keys = sorted(expected, key=values.__contains__)  # Of two names for one tensor, the fetched one wins.
    by_tensor = {tensor: expected[key] for key in keys if (tensor := job.output_name(key))}
    mismatches = {}
    for name, actual in values.items():
        wanted = expected.get(name, by_tensor.get(job.output_name(name) or name))
        if wanted is None:
            mismatches[name] = Mismatch(f"the file has no such array, only {listing(expected, 10) or 'none'}")
        elif mismatch := compare_arrays(actual, wanted, rtol=rtol, atol=atol):
            mismatches[name] = mismatch
    return mismatches
