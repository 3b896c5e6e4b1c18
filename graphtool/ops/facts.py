"""What is known of a tensor before it is computed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import MAX_RANK
from graphtool.tensors.shapes import Dims, Shape, format_shape, relax


class Content(NamedTuple):
    """A tensor behind a handle: a variable's value, a list's elements, one component of a queue."""

    dtype: DType
    dims: Shape


class Fact:
    """An immutable account of a tensor; it hashes by identity.

    `value` is its elements if all are known. `partial` is the elements of an integer scalar or vector of which only
    some are known, as with the Shape of a partly known tensor; with an unknown rank it holds if the tensor is a vector.
    `handle` is what a resource or variant holds. A rule need not give `dtype`: the op's signature supplies it.
    """

    __slots__ = ("dims", "dtype", "handle", "partial", "value")

    def __init__(
        self,
        dims: Shape = None,
        *,
        dtype: DType = dtypes.invalid,
        value: Array | None = None,
        partial: Dims | None = None,
        handle: tuple[Content, ...] | None = None,
    ) -> None:
        self.dims = dims
        self.dtype = dtype
        self.value = value
        self.partial = partial
        self.handle = handle

    @classmethod
    def of_vector(cls, entries: Iterable[int | None]) -> Fact:
        """Return an integer vector with these elements, None standing for an unknown one."""
        entries = tuple(entries)
        if None in entries:
            return cls((len(entries),), partial=entries)
        return cls((len(entries),), value=np.array(entries, np.int64))

    @property
    def rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    def integer(self) -> int | None:
        """Return the one element of an integer tensor, if it is known."""
        if self.value is not None and self.value.size != 1:
            raise OpError(f"expected a single value, but found shape {format_shape(self.dims)}")
        return None if self.value is None else int(self.value.item())

    def entries(self) -> Dims | None:
        """Return the elements of an integer tensor, flat and with None for each unknown; None if their number is."""
        if self.value is not None:
            return tuple(self.value.ravel().tolist())
        if self.partial is not None or self.dims is None or len(self.dims) > 1:
            return self.partial
        length = self.dims[0] if self.dims else 1
        return None if length is None or length > MAX_RANK else (None,) * length

    def as_shape(self) -> Shape:
        """Return the shape that this vector holds. -1 is an unknown size, and a scalar -1 an unknown rank."""
        entries = self.entries()
        if self.dims == () and entries in ((None,), (-1,)):
            return None
        if self.rank not in (None, 1):
            raise OpError(f"a shape must be rank 1 but is rank {self.rank}")
        if entries is None:
            return None
        if any(size is not None and size < -1 for size in entries):
            raise OpError(f"invalid value in tensor used for shape: {format_shape(entries)}")
        return tuple([None if size == -1 else size for size in entries])

    def without_value(self) -> Fact:
        if self.value is None and self.partial is None:
            return self
        return Fact(self.dims, dtype=self.dtype, handle=self.handle)

    def either(self, other: Fact) -> Fact:
        """Return what is known of a tensor that may be this one or the other; this very object if that is no less."""
        if self is other:
            return self
        dims, handle = relax(self.dims, other.dims), None
        if self.handle and other.handle and [c.dtype for c in self.handle] == [c.dtype for c in other.handle]:
            handle = tuple(Content(a.dtype, relax(a.dims, b.dims)) for a, b in zip(self.handle, other.handle))
        if dims == self.dims and handle == self.handle:
            return self.without_value()
        return Fact(dims, dtype=self.dtype, handle=handle)

    def __repr__(self) -> str:
        return f"<{self.dtype} {format_shape(self.dims)}>"
