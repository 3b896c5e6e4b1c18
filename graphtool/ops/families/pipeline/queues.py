"""Queues. Nodes run one at a time, so whatever would wait for another thread is an error."""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count

from graphtool.diagnostics import OpError
from graphtool.ops.operands import zeros
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, merge

Element = Sequence[Array]  # One tensor per component.


class Queue:
    """First in, first out. A negative capacity is no limit, and without `shapes` components have any shape."""

    def __init__(self, name: str, dtypes: tuple[DType, ...], shapes: tuple[Shape, ...], capacity: int) -> None:
        if shapes and len(shapes) != len(dtypes):
            raise OpError(f"the queue has {len(dtypes)} component types but {len(shapes)} shapes")
        self.name = name
        self.dtypes = dtypes
        self.shapes = shapes
        self.capacity = capacity
        self.is_closed = False
        self.size = 0
        self.reserve = 0  # How many elements must stay behind while the queue is open.
        self._line: deque[Element] = deque()

    def check_dtypes(self, dtypes: tuple[DType, ...]) -> None:
        if dtypes != self.dtypes:
            raise OpError(f"queue {self.name!r} holds {list(self.dtypes)}, but the op has {list(dtypes)}")

    def enqueue(self, new: Sequence[Element]) -> None:
        if self.is_closed:
            raise OpError(f"queue {self.name!r} is closed")
        if 0 <= self.capacity < self.size + len(new):
            state = f"holds {self.size} of at most {self.capacity} elements"
            raise OpError(f"enqueuing {len(new)} more would wait forever: queue {self.name!r} {state}")
        for element in new:
            for component, shape in zip(element, self.shapes):
                merge(shape, component.shape, "the shapes of the queue's component and the value")
        for element in new:
            self._put([component.copy() for component in element])  # A feed may change after its step.
            self.size += 1

    def dequeue(self, wanted: int) -> list[Element]:
        amounts = f"(requested {wanted}, current size {self.size})"
        if self.is_closed and wanted > self.size:
            raise OpError(f"queue {self.name!r} is closed and has insufficient elements {amounts}")
        if not self.is_closed and wanted and wanted + self.reserve > self.size:
            kept = f", and keeps {self.reserve} back" if self.reserve else ""
            raise OpError(
                f"the dequeue would wait forever: queue {self.name!r} has insufficient elements {amounts}{kept}",
                hint="queue runners do not run; enqueue first with `setup=`, or feed this node's outputs",
            )
        self.size -= wanted
        return [self._take() for _ in range(wanted)]

    def dequeue_batch(self, wanted: int) -> list[Array]:
        if not self.shapes or None in self.shapes:
            raise OpError("dequeuing many elements requires the components to have specified shapes")
        if wanted < 0:
            raise OpError(f"the number of elements to dequeue must not be negative, but is {wanted}")
        taken = self.dequeue(wanted)
        return [self._batch([element[index] for element in taken], index) for index in range(len(self.dtypes))]

    def _batch(self, items: list[Array], component: int) -> Array:
        """Stack one component, padding its open sizes to the largest. Only a padding queue has any."""
        sizes = [
            max((item.shape[axis] for item in items), default=0) if size is None else size
            for axis, size in enumerate(self.shapes[component] or ())
        ]
        batch = zeros((len(items), *sizes), self.dtypes[component].numpy)
        for row, item in enumerate(items):
            batch[row : row + 1, *map(slice, item.shape)] = item[None]
        return batch

    def _put(self, element: Element) -> None:
        self._line.append(element)

    def _take(self) -> Element:
        return self._line.popleft()


class ShuffleQueue(Queue):
    """Gives out the element that the next random word picks."""

    def __init__(self, plain: Queue, reserve: int, words: Iterator[int]) -> None:
        super().__init__(plain.name, plain.dtypes, plain.shapes, plain.capacity)
        self.reserve = reserve
        self._words = words
        self._pool: list[Element] = []

    def _put(self, element: Element) -> None:
        self._pool.append(element)

    def _take(self) -> Element:
        index = next(self._words) % len(self._pool)
        self._pool[index], self._pool[-1] = self._pool[-1], self._pool[index]
        return self._pool.pop()


class PriorityQueue(Queue):
    """Gives out the element whose first component is least."""

    def __init__(self, name: str, dtypes: tuple[DType, ...], shapes: tuple[Shape, ...], capacity: int) -> None:
        super().__init__(name, dtypes, shapes, capacity)
        self._heap: list[tuple[int, int, Element]] = []
        self._arrivals = count()

    def _put(self, element: Element) -> None:
        heapq.heappush(self._heap, (element[0].item(), next(self._arrivals), element))

    def _take(self) -> Element:
        return heapq.heappop(self._heap)[-1]
