"""While, as a Loop.

Invariants are read from the scope around it. A loop that only counts gets a trip count, and its counters come from the
iteration number. A list that gains one element an iteration is a scan output.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import onnx_ir as ir

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules import _lists
from graphtool.export.rules._carrying import Form, as_handle, common_form, fact_of, from_parts, is_handle, parts_of
from graphtool.export.rules._lists import Items
from graphtool.export.rules._loop_roles import Bound, LoopRoles, final_readers
from graphtool.export.rules.control_flow import known_or_none, to_bool
from graphtool.export.translation import Translator
from graphtool.graph.function import Function
from graphtool.graph.node import Output
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.facts import Fact
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import compatible, merge


def functions_of(b: Translator, cond: FunctionRef, body: FunctionRef, variables: int) -> tuple[Function, Function]:
    """Return the condition and the body of a loop with so many variables."""
    library = b.model.library
    if any(each.name not in library or library.definition(each.name).signature.attr for each in (cond, body)):
        raise Refusal("its functions are missing, or declare attrs")
    test, step = library[cond.name], library[body.name]
    if {len(test.arguments), len(step.arguments), len(step.results)} != {variables} or len(test.results) != 1:
        raise Refusal("its functions do not fit its variables")
    return test, step


@onnx_rule("While", "StatelessWhile")
def while_(b: Translator, state: list[Tensor], *, cond: FunctionRef, body: FunctionRef) -> list[Tensor | None]:
    loop = _Loop(b, state, cond, body, LoopRoles(*functions_of(b, cond, body, len(state))))
    while not loop.build_body():  # Each round only gives up what it knew of the variables, so this ends.
        pass
    return known_or_none(loop.finish())


class _Loop:
    def __init__(
        self, b: Translator, starts: list[Tensor], cond: FunctionRef, body: FunctionRef, roles: LoopRoles
    ) -> None:
        self._b, self._starts, self._cond, self._body, self._roles = b, starts, cond, body, roles
        bounds = roles.bounds or []
        decision, *limits = b.call(cond, starts, [bound.limit for bound in bounds])
        self._enters, self._count = to_bool(b, decision), None
        self._counters: set[int] = set()
        if bounds and all(x.dims == () for x in (*limits, *(starts[bound.counter] for bound in bounds))):
            self._count = _trip_count(b, list(map(self._distance, bounds, limits)))
            self._counters = {index for index, step in enumerate(roles.steps) if step and starts[index].dims == ()}
        self._collectors = {
            index: each
            for index, each in roles.collectors.items()
            if isinstance(starts[index].content, Items)
            and all(starts[term].dims == () for term in (each.place.factors if each.place else ()))
        }
        # Every value that each other variable has been seen with. Their common form is how it is carried.
        self._seen = {
            index: [start]
            for index, start in enumerate(starts)
            if index not in roles.invariants and index not in self._counters and index not in self._collectors
        }
        self._items: list[Tensor] = []
        self._firsts: list[Tensor] = []
        self._scope: ir.Graph | None = None

    def _distance(self, bound: Bound, limit: Tensor) -> Tensor:
        """Return how many iterations a bound allows, which may be negative."""
        ends = self._starts[bound.counter].cast(dtypes.int64), limit.cast(dtypes.int64)
        low, high = ends[:: self._roles.steps[bound.counter]]
        distance = high if _lists.known(low) == 0 else high - low
        return distance + 1 if bound.is_inclusive else distance

    def _counted(self, index: int, iterations: Tensor) -> Tensor:
        start = self._starts[index]
        moved = _times(iterations.cast(start.dtype), self._roles.steps[index])
        return moved if _lists.known(start) == 0 else moved + start

    def _forms(self) -> dict[int, Form]:
        return {index: form for index, seen in sorted(self._seen.items()) if (form := common_form(seen))}

    def build_body(self) -> bool:
        """Translate the body for the forms so far. Return False if it gives others, and must be translated again."""
        b, forms, refusals = self._b, self._forms(), len(self._b.effects)
        self._firsts = [part for index, form in forms.items() for part in parts_of(self._starts[index], form)]
        with b.within_loop() as self._scope:
            iteration = b.add_input(b.unique_name(f"{b.prefix}/iteration"), Fact((), dtype=dtypes.int64))
            goes_on = b.add_input(b.unique_name(f"{b.prefix}/goes_on"), Fact((), dtype=dtypes.bool_))
            parts = iter([b.add_input(b.unique_name(f"{b.prefix}/state"), fact_of(x)) for x in self._firsts])
            current = [self._inside(index, forms.get(index), iteration, parts) for index in range(len(self._starts))]
            results = b.call(self._body, current, [each.item for each in self._collectors.values()])
            nexts = results[: len(current)]
            self._items = list(map(self._as_element, self._collectors, results[len(current) :]))
            if not self._is_settled(forms, nexts):
                del b.effects[refusals:]
                return False
            if self._count is None:
                seen = [nexts[index] if index in self._seen else x for index, x in enumerate(current)]
                goes_on = to_bool(b, b.call(self._cond, seen)[0])
            carried = (part for index, form in forms.items() for part in parts_of(nexts[index], form))
            for part in (goes_on, *carried, *self._items):
                b.add_output(b.unique_name(f"{b.prefix}/next"), part)
        return True

    def _inside(self, index: int, form: Form | None, iteration: Tensor, parts: Iterator[Tensor]) -> Tensor:
        start = self._starts[index]
        if index in self._counters:
            return self._counted(index, iteration)
        if index not in self._seen:
            return start
        return from_parts(self._b, start, form, parts) if form else as_handle(self._b, None)

    def _as_element(self, index: int, item: Tensor) -> Tensor:
        """After no iteration, a scan output has the sizes that the body declares for it."""
        stated = _lists.stated_dims(_lists.items_of(self._starts[index]).stated)
        return item.with_dims(merge(item.dims, stated)) if compatible(item.dims, stated) else item

    def _is_settled(self, forms: dict[int, Form], nexts: list[Tensor]) -> bool:
        for index, seen in self._seen.items():
            seen.append(nexts[index])
        unfit = [index for index, item in zip(self._collectors, self._items) if not self._can_scan(index, item)]
        for index in unfit:
            del self._collectors[index]
            self._seen[index] = [self._starts[index]]
        return not unfit and self._forms() == forms

    def _can_scan(self, index: int, item: Tensor) -> bool:
        """A scan output has one shape in all iterations. So have the elements of a list that is stacked."""
        if is_handle(item) or item.dims is None:
            return False
        readers = final_readers(Output(self._b.node, index))
        return None not in item.dims or any(node.op == "TensorListStack" for node in readers)

    def finish(self) -> list[Tensor]:
        b, results = self._b, list(self._starts)
        count = None if self._count is None else _lists.known(self._count)
        facts = [*map(fact_of, self._firsts), *(Fact((count, *x.known_dims()), dtype=x.dtype) for x in self._items)]
        limits = [self._count, self._enters if self._count is None else b.constant(True)]
        inputs = [None if x is None else b.value_of(x) for x in (*limits, *self._firsts)]
        outputs = iter(
            map(b.wrapped, b.emit("Loop", inputs, len(facts), {"body": self._scope}) if facts else [], facts)
        )
        forms = self._forms()
        for index in sorted(self._seen):
            form = forms.get(index)
            results[index] = from_parts(b, results[index], form, outputs) if form else as_handle(b, None)
        for index in self._collectors:
            results[index] = as_handle(b, self._collected(index, next(outputs)))
        if self._count is not None:
            for index in self._counters:
                results[index] = self._counted(index, self._count)
        return results

    def _collected(self, index: int, rows: Tensor) -> Items:
        """Return a list with the rows of its scan output."""
        b, collector, items = self._b, self._collectors[index], _lists.items_of(self._starts[index])
        b.skips_check()
        start, stride = items.length, 1
        if (place := collector.place) is not None:
            terms = [_times(self._starts[index].cast(dtypes.int64), factor) for index, factor in place.factors.items()]
            start, stride = reduce(lambda one, other: one + other, terms) + place.offset, place.stride
        count = b.shape(rows, 0)
        if items.rows is None and _lists.known(start) == 0 and stride == 1:
            whole = replace(items.with_rows(_lists.as_elements(items, rows)), is_sized=False)
            if _lists.known(items.length) == 0 or self._runs(items.length):
                return whole
            return _lists.resized(
                whole, b.op("Max", items.length, count) if collector.grows else items.length, shrinks=False
            )
        if collector.grows:
            items = _lists.resized(
                items, b.op("Where", count > 0, b.op("Max", items.length, start + count), items.length)
            )
        return _lists.scattered(items, b.op("Range", start, start + _times(count, stride), stride), rows)

    def _runs(self, length: Tensor) -> bool:
        """Whether the trip count is known to be this length."""
        return self._count is not None and _origin(self._count) == _origin(length)


def _times(x: Tensor, factor: int) -> Tensor:
    return x if factor == 1 else x * factor


def _trip_count(b: Translator, distances: list[Tensor]) -> Tensor:
    """It is never negative, for OpenVINO takes -1 for no limit."""
    counts = {_origin(distance): distance for distance in distances}
    return b.op("Max", reduce(lambda one, other: b.op("Min", one, other), counts.values()), 0)


def _origin(count: Tensor) -> object:
    """Return something that is equal for two int64 scalars only if they are, or one is the other's floor at 0."""
    value = count.source.value
    while value is not None and (node := value.producer()) is not None:
        floor = node.inputs[-1].const_value if node.op_type == "Max" and node.inputs[-1] is not None else None
        is_floor = floor is not None and len(node.inputs) == 2 and floor.numpy().tolist() == 0
        if node.op_type == "Cast":  # To int64.
            return "widened", node.inputs[0]
        if not is_floor:
            break
        value = node.inputs[0]
    return _lists.known(count) if value is None else value
