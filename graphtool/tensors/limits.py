"""The most memory that one tensor may take. A tiny file can declare a tensor of any size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

from graphtool.diagnostics import OpError

DEFAULT_TENSOR_BYTES = 2 * 2**30
MAX_RANK = 254  # TensorFlow's own limit.
MAX_ARRAY_RANK = 64  # NumPy's.
_limit = ContextVar("tensor_bytes", default=DEFAULT_TENSOR_BYTES)


@contextmanager
def tensor_limit(max_bytes: int) -> Iterator[None]:
    """Allow tensors of up to `max_bytes` each during the block."""
    token = _limit.set(max_bytes)
    try:
        yield
    finally:
        _limit.reset(token)


def current_tensor_limit() -> int:
    return _limit.get()


def is_tensor_limit_set() -> bool:
    return _limit.get(0) > 0


def check_allocation(shape: Iterable[int], item_size: int) -> None:
    """Refuse an array past the limit. Call it before making one whose size comes from values or attrs."""
    sizes = [int(size) for size in shape]
    needed = prod(sizes) * item_size
    if needed > _limit.get():
        raise OpError(
            f"a tensor of shape {sizes} needs {needed:,} bytes, over the limit of {_limit.get():,}",
            hint="if the size is intended, raise the limit with `tensor_limit`",
            code="tensor-too-large",
        )
