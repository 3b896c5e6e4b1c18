"""A program as a Python function, with one line for each step and a local variable for each value.

The source holds only numbers that are made up here, and no text from the graph.
"""

from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import Any

from graphtool.runtime.failures import NodeFailure, blame
from graphtool.runtime.planning.steps import Step, Value, last_uses

MAX_STEPS = 2000  # Python compiles a step in about the time that it would save in a hundred runs.


def as_function(
    arguments: Sequence[Value], steps: Sequence[Step], results: Sequence[Value]
) -> Callable[..., Sequence[Any]]:
    """Return what does the work of `Program.run`, short of profiles, timeouts and progress reports."""
    names: dict[Value, str] = {}

    def listed(values: Iterable[Value]) -> str:
        return "".join(f"{names.setdefault(value, f'v{len(names)}')}, " for value in values)

    lines = [f"def run({listed(arguments)}):", " try:", "  pass"]
    steps_by_line: dict[int, Step] = {}
    for number, (step, finished) in enumerate(zip(steps, last_uses(steps, results))):
        call = f"call{number}({listed(step.inputs)})"
        if step.guard is not None:
            call += f" if {listed([step.guard])[:-2]} else {(None,) * len(step.outputs)}"
        lines.append(f"  [{listed(step.outputs)}] = {call}; del [{listed(finished)}]")
        steps_by_line[len(lines)] = step
    lines += [" except Exception as error: raise blamed(error) from None", f" return ({listed(results)})"]

    def blamed(error: Exception) -> NodeFailure:
        place = error.__traceback__
        assert isinstance(place, TracebackType)
        step, values = steps_by_line[place.tb_lineno], scope | place.tb_frame.f_locals
        return blame(error, step, [values[names[value]] for value in step.inputs])

    scope: dict[str, Any] = {name: value.constant for value, name in names.items()}
    scope |= {f"call{number}": step.call for number, step in enumerate(steps)} | {"blamed": blamed}
    exec("\n".join(lines), scope)
    function: Callable[..., Sequence[Any]] = scope["run"]
    return function
