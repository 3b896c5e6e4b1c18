"""A While that steps recurrent cells through a sequence, as ONNX's LSTM, GRU or RNN. Any other stays a Loop."""

from functools import reduce
from typing import Any

from graphtool.export.building.tensors import Tensor
from graphtool.export.fusions import fusion
from graphtool.export.fusions._affine import AffineReader
from graphtool.export.fusions._cells import Cell, find_cell
from graphtool.export.fusions._polynomials import Mismatch
from graphtool.export.fusions._values import is_at_least_length, is_filled_with, is_length
from graphtool.export.rules import _lists
from graphtool.export.rules._loop_roles import LoopRoles, behind_identities, final_readers
from graphtool.export.rules.loops import functions_of
from graphtool.export.translation import Translator
from graphtool.graph.effects import leads_to_effect
from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Match
from graphtool.tensors import dtypes

_MOST_STATES = 64
_NO_CLIP = 1e30  # Sigmoid and tanh are constant long before.


@fusion("While|StatelessWhile")
def recurrent(b: Translator, match: Match) -> list[Tensor | None]:
    return _Recurrence(b, match.root).results()


class _Recurrence:
    """The loop's variables go by the body's arguments. Raises Mismatch for one that is no part of a recurrence."""

    def __init__(self, b: Translator, loop: Node) -> None:
        attrs = loop.signature.attrs
        test, step = functions_of(b, attrs["cond"], attrs["body"], len(loop.inputs))
        roles, variables = LoopRoles(test, step), list(map(Output, step.arguments))
        if not roles.bounds or any(map(leads_to_effect, (*test.body, *step.body))):
            raise Mismatch
        self._b, self._given = b, dict(zip(variables, loop.inputs))
        self._starts = {each: b.tensor(given) for each, given in self._given.items()}
        self._fixed = {variables[index] for index in roles.invariants}
        counters = (each for each, stride in zip(variables, roles.steps) if stride == 1)
        self._clocks = {each for each in counters if _is_scalar_zero(self._starts[each])}
        nexts = {each: behind_identities(node.inputs[0]) for each, node in zip(variables, step.results)}
        # A loop that was trained also fills lists for its gradient, which nothing reads any more.
        ends = zip(variables, loop.outputs)
        self._unread = {each for each, end in ends if end.dtype is dtypes.variant and not final_readers(end)}
        passed_over = self._fixed | self._clocks | self._unread
        changing = {each: next_ for each, next_ in nexts.items() if each not in passed_over}
        self._writes = {each: next_.node for each, next_ in changing.items() if next_.node.op == "TensorListSetItem"}
        self._updates = {each: next_ for each, next_ in changing.items() if each not in self._writes}
        if not 0 < len(self._updates) <= _MOST_STATES or not all(map(self._is_state, self._updates)):
            raise Mismatch
        self._lengths = self._without_lengths()
        self._sequences = {Output(node): rows for node in step.body if (rows := self._rows_read_by(node)) is not None}
        if not self._sequences or any(x.is_inclusive or variables[x.counter] not in self._clocks for x in roles.bounds):
            raise Mismatch
        self._inputs = [self._given[behind_identities(each.node.inputs[0])] for each in self._sequences]
        outside = dict(zip(map(Output, test.arguments), loop.inputs))
        limits = [outside.get(behind_identities(each.limit), each.limit) for each in roles.bounds]
        self._count = self._counted(limits)
        self._finals: dict[Output, Tensor] = {}  # As ONNX gives them, with a first axis of size 1.

    def _is_state(self, variable: Output) -> bool:
        start = self._starts[variable]
        return start.rank == 2 and start.dtype in (dtypes.float32, dtypes.float16)  # ONNX Runtime has no others.

    def _rows_read_by(self, node: Node) -> Tensor | None:
        """Return the sequence of which a node reads one row in each step."""
        if node.op != "TensorListGetItem":
            return None
        source, index = map(behind_identities, node.inputs[:2])
        if source not in self._fixed or index not in self._clocks:
            return None
        items = _lists.items_of(self._starts[source])
        is_plain = items.rows is not None and items.rows.rank == 3 and items.sizes is None and items.is_sized
        return items.rows if is_plain else None

    def _choice(self, tensor: Output) -> tuple[Output, Output, Output] | None:
        """Return the lengths, and what is chosen from them on and before them, if a tensor is such a choice."""
        if tensor.node.op != "Select":
            return None
        test, ended, running = map(behind_identities, tensor.node.inputs)
        if test.node.op != "GreaterEqual":
            return None
        time, lengths = map(behind_identities, test.node.inputs)
        is_lengths = time in self._clocks and lengths in self._fixed and self._starts[lengths].rank == 1
        return (lengths, ended, running) if is_lengths else None

    def _without_lengths(self) -> Output | None:
        """dynamic_rnn keeps the state of a sequence that has ended. Take that off the updates; return the lengths."""
        found: set[Output | None] = set()
        for state, update in self._updates.items():
            lengths, ended, self._updates[state] = self._choice(update) or (None, state, update)
            found.add(lengths)
            if ended != state or len(found) > 1:
                raise Mismatch
        return found.pop()

    def _counted(self, limits: list[Output]) -> Tensor | None:
        """Return the number of steps, or None if it is the length of each sequence. More would fail in TensorFlow."""
        b, inside = self._b, AffineReader({}, {})
        known = [inside.constant(each) for each in limits]
        if any(value is None and each not in self._given.values() for each, value in zip(limits, known)):
            raise Mismatch
        tensors = [b.tensor(each) if value is None else b.constant(value) for each, value in zip(limits, known)]
        if any(each.dims != () for each in tensors):
            raise Mismatch
        if all(is_at_least_length(b, limit, each) for limit in limits for each in self._inputs):
            return None
        count = b.op("Max", reduce(lambda x, y: b.op("Min", x, y), (x.cast(dtypes.int64) for x in tensors)), 0)
        if self._lengths is None and not _lists.known(count):  # ONNX Runtime's GRU aborts if there is no step.
            raise Mismatch
        return count

    def results(self) -> list[Tensor | None]:
        b = self._b
        constants = {each: value for each in self._fixed if (value := self._starts[each].value) is not None}
        widths = {each: self._starts[each].known_dims()[1] for each in self._updates}
        read = AffineReader(constants, widths | {each: x.known_dims()[2] for each, x in self._sequences.items()})
        read.widths |= {update: widths[state] for state, update in self._updates.items()}  # A stacked cell's input.
        cells = [cell for state in self._updates if (cell := find_cell(read, state, self._updates))]
        if sorted(id(each.node) for cell in cells for each in cell.states) != sorted(id(x.node) for x in self._updates):
            raise Mismatch
        if self._count is not None and self._lengths is None:
            for source, rows in self._sequences.items():
                cut = b.op("Slice", rows, [0], b.vector(self._count), [0])
                self._sequences[source] = cut.with_dims((None, *rows.known_dims()[1:]))
        steps = b.shape(next(iter(self._sequences.values())), 0) if self._count is None else self._count
        lengths = None
        if self._lengths is not None:
            lengths = b.op("Min", b.op("Max", self._starts[self._lengths], 0), steps.cast(dtypes.int32))
        while cells:
            if (cell := next((each for each in cells if each.source in self._sequences), None)) is None:
                raise Mismatch
            self._add(cell, steps, lengths)
            cells = [each for each in cells if each is not cell]
        b.skips_check()
        lists = {each: self._written(each, node, steps) for each, node in self._writes.items()}
        clocks = {each: steps.cast(each.dtype) for each in self._clocks}
        states = {each: b.op("Squeeze", x, [0]).with_dims(x.known_dims()[1:]) for each, x in self._finals.items()}
        ends = self._starts | states | lists | clocks
        return [None if each in self._unread else end for each, end in ends.items()]

    def _add(self, cell: Cell, steps: Tensor, lengths: Tensor | None) -> None:
        b, x = self._b, self._sequences[cell.source]
        starts, (time, batch, _) = [self._starts[each] for each in cell.states], x.known_dims()
        may_broadcast = any((each.known_dims()[0] == 1) != (batch == 1) for each in starts)
        if may_broadcast or 0 in (time, batch):
            raise Mismatch
        size = cell.recurrent_weights.shape[1]
        is_zero = [is_filled_with(b, self._given[each], 0) for each in cell.states]
        initial = [None if zero else b.op("Unsqueeze", each, [0]) for each, zero in zip(starts, is_zero)]
        weights = [b.constant(each[None], x.dtype) for each in (cell.weights, cell.recurrent_weights, cell.biases)]
        attributes: dict[str, Any] = {"hidden_size": size, "linear_before_reset": int(cell.linear_before_reset) or None}
        if lengths is not None:  # OpenVINO's fast kernels ignore the lengths, and a clip rules them out.
            attributes["clip"] = _NO_CLIP
        rows, *finals = b.ops(cell.op, x, *weights, lengths, *initial, count=1 + len(starts), **attributes)
        self._sequences[self._updates[cell.states[0]]] = b.op("Squeeze", rows, [1]).with_dims((time, batch, size))
        for state, start, zero, final in zip(cell.states, starts, is_zero, finals):
            self._finals[state] = final = final.with_dims((1, batch, size))
            # After no step, ONNX Runtime's hidden state is zero, and its cell state is whatever the memory held.
            if (lengths is not None or not time) and not (zero and state == cell.states[0]):
                has_run = (steps if lengths is None else b.op("Unsqueeze", lengths, [1])) > 0
                self._finals[state] = b.op("Where", has_run, final, 0 if zero else start).with_dims(final.dims)

    def _written(self, variable: Output, write: Node, steps: Tensor) -> Tensor:
        """Return a list that gets a hidden state in each step: at that step's place, or at its only one."""
        b, items = self._b, _lists.items_of(self._starts[variable])
        target, place, item = map(behind_identities, write.inputs)
        if self._lengths is not None:
            lengths, ended, item = self._choice(item) or (None, item, item)
            if lengths != self._lengths or ended not in self._fixed or not is_filled_with(b, self._given[ended], 0):
                raise Mismatch
        state = next((each for each, update in self._updates.items() if update == item), None)
        grows = write.signature.attrs["resize_if_index_out_of_bounds"]
        if target != variable or items.rows is not None or grows or state is None or item not in self._sequences:
            raise Mismatch
        if place in self._clocks:
            filled = items.with_rows(_lists.as_elements(items, self._sequences[item]))
            is_whole = (self._count is None or self._lengths is not None) and self._is_as_long_as_inputs(variable)
            return b.handle(filled if is_whole else _lists.resized(filled, items.length))
        first = AffineReader({}, {}).constant(place)
        if first is None or first.tolist() != 0 or _lists.known(items.length) != 1 or self._lengths is not None:
            raise Mismatch
        last = self._finals[state]
        if not is_filled_with(b, self._given[state], 0) and not _lists.known(steps):
            last = b.op("Where", steps > 0, last, 0).with_dims(last.dims)
        return b.handle(items.with_rows(last))

    def _is_as_long_as_inputs(self, variable: Output) -> bool:
        made = behind_identities(self._given[variable]).node
        return made.op == "TensorListReserve" and all(is_length(self._b, made.inputs[1], x) for x in self._inputs)


def _is_scalar_zero(x: Tensor) -> bool:
    return x.value is not None and x.value.tolist() == 0
