"""The ops that make and use queues, with ref handles (V1) or resources (V2)."""

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import scalar
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.pipeline.queues import PriorityQueue, Queue, ShuffleQueue
from graphtool.ops.families.random.philox import Stream
from graphtool.ops.families.state import elements
from graphtool.ops.families.state.handles import Handle, held, no_outputs, pair, ref_handle, shared
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

_QUEUES = ("FIFOQueue", "PaddingFIFOQueue", "PriorityQueue", "RandomShuffleQueue")
_RESOURCE_QUEUES = tuple(f"{op}V2" for op in _QUEUES)


def _components(
    op: str, types: tuple[DType, ...], shapes: tuple[Shape, ...]
) -> tuple[tuple[DType, ...], tuple[Shape, ...]]:
    """A priority queue's attrs leave out its first component, the priority."""
    if op.startswith("Priority"):
        return (dtypes.int64, *types), ((), *shapes) if shapes else ()
    return types, shapes


@kernel(*_QUEUES, *_RESOURCE_QUEUES)
def create(
    *,
    component_types: tuple[DType, ...],
    shapes: tuple[Shape, ...],
    capacity: int,
    container: str,
    shared_name: str,
    min_after_dequeue: int = 0,
    seed: int = 0,
    seed2: int = 0,
    op: str,
    context: KernelContext,
) -> Handle:
    name, components = shared_name or context.node_name, _components(op, component_types, shapes)

    def new_queue() -> Queue:
        queue = (PriorityQueue if op.startswith("Priority") else Queue)(name, *components, capacity)
        if op.startswith("RandomShuffle"):
            return ShuffleQueue(queue, min_after_dequeue, Stream.seeded(seed, seed2).each_word())
        return queue

    queue = shared(context, "queue", container, shared_name, new_queue)
    queue.check_dtypes(components[0])
    return boxed(queue) if op in _RESOURCE_QUEUES else ref_handle(queue, name)


@shape_rule(*_RESOURCE_QUEUES)
def create_shape(*, component_types: tuple[DType, ...], shapes: tuple[Shape, ...], op: str) -> Fact:
    return Fact((), handle=tuple(map(Content, *_components(op, component_types, shapes))) or None)


def _queue_of(handle: Handle, types: tuple[DType, ...]) -> Queue:
    queue = held(handle, Queue)
    queue.check_dtypes(types)
    return queue


@kernel("QueueEnqueue", "QueueEnqueueV2")
def enqueue(handle: Handle, components: list[Array], *, Tcomponents: tuple[DType, ...]) -> None:
    _queue_of(handle, Tcomponents).enqueue([components])


@kernel("QueueEnqueueMany", "QueueEnqueueManyV2")
def enqueue_many(handle: Handle, components: list[Array], *, Tcomponents: tuple[DType, ...]) -> None:
    columns = list(map(elements.rows, components))
    if len(counts := set(map(len, columns))) > 1:
        raise OpError(f"all components must have the same size in the 0th dimension, but have {sorted(counts)}")
    _queue_of(handle, Tcomponents).enqueue(list(zip(*columns)))


@kernel("QueueDequeue", "QueueDequeueV2")
def dequeue(handle: Handle, *, component_types: tuple[DType, ...]) -> list[Array]:
    return list(_queue_of(handle, component_types).dequeue(1)[0])


@shape_rule("QueueDequeue", "QueueDequeueV2")
def dequeue_shape(handle: Fact, *, component_types: tuple[DType, ...]) -> list[Shape]:
    if handle.handle and len(handle.handle) == len(component_types):
        return [component.dims for component in handle.handle]
    return [None] * len(component_types)


@kernel("QueueDequeueMany", "QueueDequeueManyV2", "QueueDequeueUpTo", "QueueDequeueUpToV2")
def dequeue_many(handle: Handle, count: Array, *, component_types: tuple[DType, ...], op: str) -> list[Array]:
    queue, wanted = _queue_of(handle, component_types), scalar_of(count, "n")
    if "UpTo" in op and queue.is_closed and queue.size:
        wanted = min(wanted, queue.size)
    return queue.dequeue_batch(wanted)


@shape_rule("QueueDequeueMany", "QueueDequeueManyV2", "QueueDequeueUpTo", "QueueDequeueUpToV2")
def dequeue_many_shape(handle: Fact, count: Fact, *, component_types: tuple[DType, ...], op: str) -> list[Shape]:
    size = None if "UpTo" in op else count.integer()
    if size is not None and size < 0:
        raise OpError(f"the number of elements to dequeue must not be negative, but is {size}")
    return [elements.with_leading(size, dims) for dims in dequeue_shape(handle, component_types=component_types)]


@kernel("QueueClose", "QueueCloseV2")
def close(handle: Handle) -> None:
    held(handle, Queue).is_closed = True


@kernel("QueueIsClosed", "QueueIsClosedV2")
def is_closed(handle: Handle) -> bool:
    return held(handle, Queue).is_closed


@kernel("QueueSize", "QueueSizeV2")
def size(handle: Handle) -> int:
    return held(handle, Queue).size


shape_rule(*_QUEUES)(pair)
shape_rule("QueueIsClosed", "QueueIsClosedV2", "QueueSize", "QueueSizeV2")(scalar)
shape_rule("QueueClose", "QueueCloseV2")(no_outputs)
shape_rule("QueueEnqueue", "QueueEnqueueV2", "QueueEnqueueMany", "QueueEnqueueManyV2")(no_outputs)
