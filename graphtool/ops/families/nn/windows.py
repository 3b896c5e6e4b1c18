"""The geometry of a window that slides over an image: layouts, padding, strides and output sizes.

`Sliding` is what a node's attrs say. Laid over an input it gives a `Window`, which has one `Axis` per spatial axis.
The array helpers take images with their channels last.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from graphtool.diagnostics import OpError
from graphtool.ops.families.nn._operands import channel_axis
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Dims, Shape, with_rank

Ints = tuple[int, ...]
Region = tuple[slice, ...]

GPU_LAYOUT = "NCHW_VECT_C"  # Packed 8-bit channels. A graph that uses it is valid, but cannot run on a CPU.


class Axis(NamedTuple):
    """How a window of `taps` elements moves along `size` elements, padded by `before` and `after`."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    outputs: int

    def overlaps(self) -> Iterator[tuple[int, slice, slice]]:
        """Yield each tap that ever falls on the input, with the outputs for which it does and what it reads there."""
        first_tap = max(0, (self.before - (self.outputs - 1) * self.stride) // self.dilation)
        for tap in range(first_tap, min(self.taps, (self.before + self.size) // self.dilation + 1)):
            offset = tap * self.dilation - self.before
            first = max(0, -(offset // self.stride))
            last = min(self.outputs - 1, (self.size - 1 - offset) // self.stride)
            if first <= last:
                read = slice(first * self.stride + offset, last * self.stride + offset + 1, self.stride)
                yield tap, slice(first, last + 1), read


class Window(NamedTuple):
    """A window laid over an input of known size."""

    axes: tuple[Axis, ...]
    outputs: Ints

    def overlaps(self) -> Iterator[tuple[Ints, Region, Region]]:
        """As `Axis.overlaps`, in row-major order, with regions that index a batch of images."""
        for parts in product(*(axis.overlaps() for axis in self.axes)):
            tap, written, read = zip(*parts)
            yield tap, (slice(None), *written), (slice(None), *read)

    def padded(self, images: Array) -> Array:
        """Return the images with their border of zeros."""
        if not any(axis.before or axis.after for axis in self.axes):
            return images
        shape = (len(images), *(axis.before + axis.size + axis.after for axis in self.axes), images.shape[-1])
        check_allocation(shape, images.itemsize)
        result = np.zeros(shape, images.dtype)
        result[:, *(slice(axis.before, axis.before + axis.size) for axis in self.axes)] = images
        return result

    def patches(self, images: Array) -> Array:
        """Return a read-only view of the padded images, shaped [batch, *outputs, *taps, channels]."""
        images = self.padded(np.ascontiguousarray(images))
        batch_step, *steps, channel_step = images.strides
        shape = (len(images), *self.outputs, *(axis.taps for axis in self.axes), images.shape[-1])
        output_steps = [step * min(axis.stride, size) for step, axis, size in zip(steps, self.axes, images.shape[1:])]
        tap_steps = [step * min(axis.dilation, size) for step, axis, size in zip(steps, self.axes, images.shape[1:])]
        return as_strided(images, shape, (batch_step, *output_steps, *tap_steps, channel_step), writeable=False)


class Sliding(NamedTuple):
    """A node's strides, dilations and explicit padding, each per spatial axis, and its layout."""

    strides: Ints
    dilations: Ints
    padding: str
    explicit: tuple[tuple[int, int], ...]
    channels_first: bool

    @property
    def rank(self) -> int:
        """The rank of the node's images."""
        return len(self.strides) + 2

    def to_channels_last(self, images: Array, what: str = "input") -> Array:
        with_rank(images.shape, self.rank, what)
        return np.moveaxis(images, 1, -1) if self.channels_first else images

    def from_channels_last(self, images: Array) -> Array:
        return np.moveaxis(images, -1, 1) if self.channels_first else images

    def split(self, shape: Shape, what: str = "input") -> tuple[Dim, Dims, Dim]:
        """Return the batch size, spatial sizes and channels of a shape in the node's layout."""
        dims = with_rank(shape, self.rank, what)
        return (dims[0], dims[2:], dims[1]) if self.channels_first else (dims[0], dims[1:-1], dims[-1])

    def join(self, batch: Dim, spatial: Dims, channels: Dim) -> Dims:
        return (batch, channels, *spatial) if self.channels_first else (batch, *spatial, channels)

    def over(self, sizes: Ints, taps: Ints) -> Window:
        """Return the window of `taps` over an input with these spatial sizes."""
        return _window(self, sizes, taps)

    def output_sizes(self, sizes: Dims, taps: Dims, *, must_fit: bool = True) -> Dims:
        """Return what is known of the output's spatial sizes. Most ops' import wants the window to fit in the input."""
        return tuple([self.output_size(at, *pair, must_fit) for at, pair in enumerate(zip(sizes, taps, strict=True))])

    def output_size(self, at: int, size: Dim, taps: Dim, must_fit: bool) -> Dim:
        stride = self.strides[at]
        if size is None:
            return None
        if self.padding == "SAME":
            return -(-size // stride)
        if taps is None:
            return None
        padded, span = size + sum(self.explicit[at]), (taps - 1) * self.dilations[at] + 1
        # TensorFlow's kernels round a shortfall of less than two strides to an empty output.
        if span - padded >= (1 if must_fit else 2 * stride):
            raise OpError(
                f"negative dimension size caused by subtracting {span} from {padded}: the window is too large"
            )
        return max(0, (padded - span) // stride + 1)


@lru_cache(maxsize=1024)
def _window(sliding: Sliding, sizes: Ints, taps: Ints) -> Window:
    if min(taps) < 1:
        raise OpError(f"the window's sizes must be positive, but are {list(taps)}")
    axes = []
    for at, (size, count) in enumerate(zip(sizes, taps, strict=True)):
        stride, dilation, (before, after) = sliding.strides[at], sliding.dilations[at], sliding.explicit[at]
        outputs = sliding.output_size(at, size, count, must_fit=False) or 0
        if sliding.padding == "SAME":
            needed = max(0, (outputs - 1) * stride + (count - 1) * dilation + 1 - size)
            before, after = needed // 2, needed - needed // 2
        axes.append(Axis(size, count, stride, dilation, before, after, outputs))
    return Window(tuple(axes), tuple(axis.outputs for axis in axes))


def spatial_entries(values: Sequence[int], rank: int, channels_first: bool, what: str) -> Ints:
    """Return the spatial part of an attr that has one entry per axis."""
    if len(values) != rank:
        raise OpError(f"{what} must have {rank} entries, but has {len(values)}")
    if min(values) < 1:
        raise OpError(f"{what} must be positive, but is {list(values)}")
    if values[0] != 1 or values[1 if channels_first else -1] != 1:
        raise OpError(f"{what} must be 1 in the batch and depth dimensions, but is {list(values)}")
    return tuple(values[2:] if channels_first else values[1:-1])


def _explicit_pairs(paddings: Ints, rank: int, channels_first: bool) -> tuple[tuple[int, int], ...]:
    if len(paddings) != 2 * rank or min(paddings) < 0:
        raise OpError(f"explicit_paddings must hold {2 * rank} nonnegative values, but is {list(paddings)}")
    pairs = list(zip(paddings[::2], paddings[1::2]))
    if pairs.pop(1 if channels_first else -1) != (0, 0) or pairs.pop(0) != (0, 0):
        raise OpError(f"explicit_paddings must be 0 in the batch and depth dimensions, but is {list(paddings)}")
    return tuple(pairs)


@lru_cache(maxsize=1024)
def sliding_of(
    op: str,
    strides: Ints,
    padding: str,
    dilations: Ints = (),
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
) -> Sliding:
    """Check the attrs of a node of this op, and return what they say."""
    if data_format == GPU_LAYOUT:
        raise OpError("the layout NCHW_VECT_C is for GPUs only", hint="export the model with NHWC or NCHW")
    rank = 5 if "3D" in op or "Volume" in op or (op == "Conv" and len(strides) == 5) else 4
    first = channel_axis(data_format) == 1
    if padding != "EXPLICIT" and explicit_paddings:
        raise OpError(f"explicit_paddings must be empty when padding is {padding}")
    return Sliding(
        spatial_entries(strides, rank, first, "strides"),
        spatial_entries(dilations or (1,) * rank, rank, first, "dilations"),
        padding,
        _explicit_pairs(explicit_paddings if padding == "EXPLICIT" else (0, 0) * rank, rank, first),
        first,
    )


def takes_sliding(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a kernel or rule take one keyword, `sliding`, in place of the attrs that make it."""

    def with_attrs(
        *inputs: Any,
        op: str,
        strides: Ints,
        padding: str,
        dilations: Ints = (),
        rates: Ints = (),
        explicit_paddings: Ints = (),
        data_format: str = "NHWC",
        **others: Any,
    ) -> Any:
        sliding = sliding_of(op, strides, padding, dilations or rates, explicit_paddings, data_format)
        return function(*inputs, sliding=sliding, **others)

    parameters = (*inspect.signature(with_attrs).parameters.values(), *inspect.signature(function).parameters.values())
    keywords = [each for each in parameters if each.kind is each.KEYWORD_ONLY and each.name != "sliding"]
    with_attrs.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return with_attrs
