"""The results of `graphtool run`, for people and as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphtool import DType, Profile
from graphtool.diagnostics import plural
from graphtool.formats import replacing_output
from graphtool.runtime import Cost
from graphtool.tensors import Array, format_shape, in_numpy_types, write_npz
from graphtool_cli.terminal import console, print_columns, print_json, print_line, table

_SHOWN_VALUES = 12
_SHOWN_BYTES = 60
_SHOWN_COSTS = 15


@dataclass
class Report:
    results: Mapping[str, Array]
    dtypes: Mapping[str, DType]
    step_seconds: Sequence[float] = ()  # Empty unless timing was asked for.
    profile: Profile | None = None
    matches: dict[str, bool] = field(default_factory=dict)

    def save(self, path: str) -> None:
        with replacing_output(path, "results") as draft:
            write_npz(draft, self.results.items())

    def print_json(self, *, with_values: bool, more: Mapping[str, Any] = {}) -> None:
        document: dict[str, Any] = {"results": {name: self._entry(name, with_values) for name in self.results}}
        if self.step_seconds:
            document["timing"] = self._timing()
        if self.profile is not None:
            costs = {"ops": self.profile.by_op(), "nodes": self.profile.by_node()}
            document["profile"] = {key: list(map(_cost_entry, entries)) for key, entries in costs.items()}
        print_json({**document, **more})

    def print_text(self) -> None:
        if self.results:
            rows = [
                (name, self.dtypes[name].name, format_shape(array.shape), _summary(array, self.dtypes[name]))
                for name, array in self.results.items()
            ]
            print_columns(("tensor", "dtype", "shape", "values"), rows)
        if self.matches and all(self.matches.values()):
            print_line(f"As expected: {plural(len(self.matches), 'result')}.")
        if self.step_seconds:
            print_line("Steps: {steps}, first {first_ms:.3f} ms, median {median_ms:.3f} ms.".format(**self._timing()))
        if self.profile is not None:
            _print_costs("op", self.profile.by_op())
            _print_costs("node", self.profile.by_node())

    def _entry(self, name: str, with_values: bool) -> dict[str, Any]:
        array, dtype = self.results[name], self.dtypes[name]
        entry: dict[str, Any] = {"dtype": dtype.name, "shape": list(array.shape)}
        if with_values:
            entry["values"] = json_values(array) if _is_plain(dtype) else None
        if name in self.matches:
            entry["as_expected"] = self.matches[name]
        return entry

    def _timing(self) -> dict[str, float]:
        """Return the steps' times. The first step also compiles, so the median leaves it out."""
        first, *later = (seconds * 1000 for seconds in self.step_seconds)
        return {"steps": len(self.step_seconds), "first_ms": first, "median_ms": float(np.median(later or first))}


def _is_plain(dtype: DType) -> bool:
    """Whether a tensor of this type has values that can leave the session."""
    return dtype.kind not in ("resource", "variant")


def json_values(array: Array) -> Any:
    if array.dtype != object:
        array = in_numpy_types(array)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        if np.isfinite(array).all():
            return array.tolist()
    return np.array(list(map(_json_value, array.ravel().tolist())), object).reshape(array.shape).tolist()


def _json_value(value: bytes | float) -> str | float:
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return value if math.isfinite(value) else "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def _summary(array: Array, dtype: DType) -> str:
    if not _is_plain(dtype):
        return "(held by the session)"
    if array.dtype != object:
        array = in_numpy_types(array)
    if array.size <= _SHOWN_VALUES:
        return _nested(array) if array.size else "[]"
    start = f"{', '.join(map(_short, array.flat[:4]))}, ..."
    if array.dtype.kind not in "iuf":
        return start
    with np.errstate(all="ignore"):
        mean = array.mean(dtype=np.float64)
    return f"{start} (min {_short(array.min())}, mean {_short(mean)}, max {_short(array.max())})"


def _nested(array: Array) -> str:
    if array.ndim == 0:
        return _short(array[()])
    return f"[{', '.join(_nested(array[row, ...]) for row in range(len(array)))}]"


def _short(value: Any) -> str:
    if isinstance(value, bytes):
        return repr(value[:_SHOWN_BYTES].decode("utf-8", "backslashreplace")) + "..." * (len(value) > _SHOWN_BYTES)
    return f"{value:.6g}" if isinstance(value, np.inexact) else str(value)


def _cost_entry(cost: Cost) -> dict[str, Any]:
    return {"name": cost.name, "op": cost.op, "calls": cost.calls, "ms": cost.seconds * 1000}


def _print_costs(subject: str, costs: Sequence[Cost]) -> None:
    total = sum(cost.seconds for cost in costs) or 1
    rows = [
        (
            cost.name if subject == "op" else f"{cost.name} ({cost.op})",
            cost.calls,
            f"{cost.seconds * 1000:.3f}",
            f"{cost.seconds / total:.1%}",
        )
        for cost in costs[:_SHOWN_COSTS]
    ]
    headers = (subject, "calls", "ms", "share")
    console().print("", table(headers, rows, numeric=headers[1:]), sep="\n")
