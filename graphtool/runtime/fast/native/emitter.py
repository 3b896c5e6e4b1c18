"""Writing a kernel: its arguments, its loops and its use of memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir

from graphtool.runtime.fast.native.expressions import (
    FLOAT,
    FLOATS,
    I32,
    I64,
    POINTER,
    Integer,
    Vector,
    in_every_lane,
    intrinsic,
)
from graphtool.runtime.fast.native.machine import LANES, compile_function
from graphtool.tensors.arrays import Array

KERNEL_TYPE = ir.FunctionType(ir.VoidType(), [POINTER, I64])
_ALIGNMENT = 4


class Kernel(NamedTuple):
    address: int
    parameters: tuple[str, ...]


class Job(NamedTuple):
    """A kernel, to be called once for each task number. An array is passed as its address."""

    kernel: Kernel
    arguments: Mapping[str, int | Array]
    tasks: int


class Memory:
    """An address, counted in floats unless another element type is given."""

    def __init__(self, builder: Any, pointer: Any, element: Any = FLOAT) -> None:
        self.builder, self.pointer, self._element = builder, pointer, element

    def __add__(self, offset: Integer | int) -> Memory:
        index = offset.value if isinstance(offset, Integer) else I64(offset)
        return Memory(self.builder, self.builder.gep(self.pointer, [index], source_etype=self._element), self._element)

    def unless(self, condition: Any, other: Memory) -> Memory:
        return Memory(self.builder, self.builder.select(condition, other.pointer, self.pointer))

    def integer(self) -> Integer:
        return Integer(self.builder, self.builder.sext(self.builder.load(self.pointer, typ=self._element), I64))

    def spread(self) -> Vector:
        """Return the one float here in every lane."""
        return Vector(self.builder, in_every_lane(self.builder, self.builder.load(self.pointer, typ=FLOAT)))

    def load(self, mask: Any = None) -> Vector:
        """Lanes outside the mask are zero, and their memory is not touched."""
        if mask is None:
            return Vector(self.builder, self.builder.load(self.pointer, align=_ALIGNMENT, typ=FLOATS))
        operands = self.pointer, I32(_ALIGNMENT), mask, FLOATS(None)
        return Vector(self.builder, intrinsic(self.builder, f"masked.load.v{LANES}f32.p0", FLOATS, *operands))

    def store(self, vector: Vector, mask: Any) -> None:
        operands = vector.value, self.pointer, I32(_ALIGNMENT), mask
        intrinsic(self.builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), *operands)

    def prefetch(self) -> None:
        """Ask for this line in the second-level cache. Any address is safe."""
        intrinsic(self.builder, "prefetch.p0", ir.VoidType(), self.pointer, I32(0), I32(2), I32(1))


class Accumulator:
    """A vector that a loop changes. It ends up in a register."""

    def __init__(self, builder: Any, slot: Any) -> None:
        self._builder, self._slot = builder, slot

    def get(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        self._builder.store(vector.value, self._slot)


class Emitter:
    """One kernel while it is being written. Its parameters are the names that it asks for."""

    def __init__(self) -> None:
        self._function = ir.Function(ir.Module(), KERNEL_TYPE, "kernel")
        self._entry = ir.IRBuilder(self._function.append_basic_block())
        self.builder = ir.IRBuilder(self._function.append_basic_block())
        self.task = Integer(self.builder, self._function.args[1])
        self._parameters: dict[str, Any] = {}

    def integer(self, name: str) -> Integer:
        return Integer(self.builder, self._parameter(name, I64))

    def memory(self, name: str, element: Any = FLOAT) -> Memory:
        return Memory(self.builder, self._parameter(name, POINTER), element)

    def accumulator(self) -> Accumulator:
        """Return one that starts at zero."""
        accumulator = Accumulator(self.builder, self._entry.alloca(FLOATS))
        accumulator.set(Vector(self.builder, 0))
        return accumulator

    @contextmanager
    def loop(self, start: Integer | int, stop: Integer, step: int = 1) -> Iterator[Integer]:
        """Repeat the block's code over a range, which must not be empty."""
        before, body = self.builder.block, self.builder.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)
        index = Integer(self.builder, self.builder.phi(I64))
        index.value.add_incoming(start.value if isinstance(start, Integer) else I64(start), before)
        yield index
        following, after = index + step, self.builder.append_basic_block()
        index.value.add_incoming(following.value, self.builder.block)
        self.builder.cbranch(following < stop, body, after)
        self.builder.position_at_end(after)

    def share(self, part: Integer, size: str, total: str) -> tuple[Integer, Integer]:
        """Return where one part of a range starts and stops, given the names of a part's size and the range's."""
        start = part * self.integer(size)
        return start, (start + self.integer(size)).at_most(self.integer(total))

    def finish(self) -> Kernel:
        self.builder.ret_void()
        self._entry.branch(self._function.blocks[1])
        address = compile_function(str(self._function.module), self._function.name)
        return Kernel(address, tuple(self._parameters))

    def _parameter(self, name: str, kind: Any) -> Any:
        if name not in self._parameters:
            slot = self._entry.gep(self._function.args[0], [I64(len(self._parameters))], source_etype=I64)
            self._parameters[name] = self._entry.load(slot, typ=kind)
        return self._parameters[name]
