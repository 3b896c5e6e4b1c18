"""Having an input take image files."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import GraphError
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.names import free_name
from graphtool.graph.node import Node, Output
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.converted_inputs import Builder, Input
from graphtool.rewrite.editing.targets import Targets
from graphtool.tensors.dtypes import DType, float32, int32, string, uint8, variant
from graphtool.tensors.shapes import format_shape

Range = tuple[float, float]

_CHANNELS = (1, 3, 4)
# The first bytes of the formats that TensorFlow can decode to grey (JPEG, PNG), and with alpha (PNG, BMP).
_DIRECT = {1: (b"\xff", b"\x89"), 4: (b"\x89", b"B")}
_LUMA = (0.2989, 0.5870, 0.1140)


class _Layout(NamedTuple):
    """`batch` is the shape of the files. `order` picks the input's axes from [batch, height, width, channels]."""

    batch: tuple[int | None, ...]
    image: tuple[int, int, int]
    order: tuple[int, ...]


def take_image_files(draft: Draft, targets: Targets, placeholder: Node, scale: Range | None) -> tuple[Output, Output]:
    """Put a decoder before the model. Return the input for the files, and the tensor that the model reads now."""
    taken = Input(draft, targets, placeholder)
    layout, (low, high) = _layout(taken), _range(taken, scale)
    add = taken.declare(string, layout.batch)
    files = Output(taken.node)
    pixels = _each_resized(add, files, layout) if layout.batch else _resized(add, files, layout.image)
    if (low, high) != (0, 255):
        pixels = add.with_constant("RealDiv", pixels, 255 / (high - low))
        pixels = add.with_constant("Add", pixels, low) if low else pixels
    if taken.dtype.is_integer:
        pixels = add.op("Round", pixels, T=float32)
    if layout.order == (0, 1, 2):
        pixels = add.op("Squeeze", pixels, T=float32, squeeze_dims=[3])
    elif layout.order == (0, 3, 1, 2):
        pixels = add.op("Transpose", pixels, add.constant(layout.order, int32), T=float32)
    pixels = add.cast(pixels, taken.dtype)
    taken.connect(pixels)
    draft.kept.add(pixels.node)
    draft.note("decodes images", placeholder.name)
    return files, pixels


def _layout(taken: Input) -> _Layout:
    shape, where = taken.shape or (), taken.node.location
    orders: list[tuple[int, ...]] = [(0, 1, 2, 3), (0, 3, 1, 2)] if len(shape) == 4 else [(1, 2, 3), (0, 1, 2)]
    for order in orders if len(shape) in (3, 4) else ():
        sizes = dict(zip(order, shape))
        height, width, channels = sizes[1], sizes[2], sizes.get(3, 1)
        # Without a channel axis, a fixed first size may as well be the channels of one image.
        if channels in _CHANNELS and height and width and (3 in sizes or sizes[0] in (None, 1)):
            return _Layout((sizes[0],) if 0 in sizes else (), (height, width, channels), order)
        if channels in _CHANNELS:
            break
    message = (
        f"it takes shape {format_shape(taken.shape)}, but images need a known height and width and 1, 3 or 4 channels"
    )
    raise GraphError("bad-argument", message, where, "state them, as in `shapes=` 'INPUT=?,224,224,3'")


def _range(taken: Input, scale: Range | None) -> Range:
    dtype, where = taken.dtype, taken.node.location
    if dtype.kind not in ("float", "int"):
        raise GraphError("type-mismatch", f"it takes {dtype}, but the pixels of an image are numbers", where)
    try:
        low, high = map(float, (0, 255) if scale is None else scale)
    except (TypeError, ValueError):
        low = high = math.nan
    if not math.isfinite(high - low) or low == high:
        raise GraphError("bad-value", f"the range of the pixels must be two different numbers, not {scale!r}", where)
    if dtype.is_integer and not all(np.iinfo(dtype.numpy).min <= x <= np.iinfo(dtype.numpy).max for x in (low, high)):
        message = f"it takes {dtype}, which cannot hold pixels from {low:g} to {high:g}"
        raise GraphError("bad-value", message, where, "give a range that fits, as INPUT=LOW,HIGH")
    return low, high


def _function(
    graph: Graph, purpose: str, arguments: Mapping[str, DType], compute: Callable[..., Sequence[Output]]
) -> str:
    """Add a function whose results are `compute(builder, *arguments)`, and return its name."""
    library = graph.library
    function = Function.blank(free_name(f"decode_images_{purpose}", set(library)), library.owner)
    library.add(function)
    add = Builder(function.body)
    results = compute(add, *(Output(function.add_argument(name, dtype)) for name, dtype in arguments.items()))
    for index, result in enumerate(results):
        function.add_result(f"result_{index}", add.op("Identity", result, T=result.dtype))
    library.put(library.definition(function.name))
    return function.name


def _each_resized(add: Builder, files: Output, layout: _Layout) -> Output:
    """Decode and resize a batch of image files. The files differ in size, so a loop decodes them one by one."""
    state = {"index": int32, "count": int32, "files": string, "images": variant}

    def is_left(add: Builder, index: Output, count: Output, *_: Output) -> list[Output]:
        return [add.op("Less", index, count, T=int32)]

    def step(add: Builder, index: Output, count: Output, files: Output, images: Output) -> list[Output]:
        file = add.op("GatherV2", files, index, add.constant(0, int32), Tparams=string, Tindices=int32, Taxis=int32)
        images = add.op("TensorListSetItem", images, index, _resized(add, file, layout.image), element_dtype=float32)
        return [add.with_constant("Add", index, 1), count, files, images]

    count, size = add.op("Size", files, T=string), add.constant(layout.image, int32)
    empty = add.op("TensorListReserve", size, count, element_dtype=float32, shape_type=int32)
    cond, body = (_function(files.graph, name, state, each) for name, each in (("cond", is_left), ("body", step)))
    attrs = {"T": list(state.values()), "cond": cond, "body": body, "output_shapes": [(), (), layout.batch, ()]}
    loop = add.op("StatelessWhile", add.constant(0, int32), count, files, empty, **attrs)
    length = -1 if layout.batch[0] is None else layout.batch[0]
    return add.op("TensorListStack", Output(loop.node, 3), size, element_dtype=float32, num_elements=length)


def _resized(add: Builder, file: Output, shape: tuple[int, int, int]) -> Output:
    batch = add.op("ExpandDims", _decoded(add, file, shape[2]), add.constant(0, int32), T=uint8)
    resized = add.op("ResizeBilinear", batch, add.constant(shape[:2], int32), T=uint8, half_pixel_centers=True)
    return add.op("Reshape", resized, add.constant(shape, int32), T=float32)


def _decoded(add: Builder, file: Output, channels: int) -> Output:
    """Of an animation this is the first frame. A format that lacks these channels is converted from RGB."""

    def direct(add: Builder, file: Output, channels: int = channels) -> list[Output]:
        return [add.op("DecodeImage", file, channels=channels, dtype=uint8, expand_animations=False)]

    def from_rgb(add: Builder, file: Output) -> list[Output]:
        (rgb,) = direct(add, file, 3)
        if channels == 4:
            after = add.constant([[0, 0], [0, 0], [0, 1]], int32)
            return [add.op("PadV2", rgb, after, add.constant(255, uint8), T=uint8)]
        # These are the steps, and so the rounding, of `tf.image.rgb_to_grayscale`.
        parts = add.with_constant("Mul", add.with_constant("Mul", add.cast(rgb, float32), 1 / 255), _LUMA)
        grey = add.op("Sum", parts, add.constant(2, int32), T=float32, keep_dims=True)
        return [add.cast(add.with_constant("Mul", grey, 255.5), uint8)]

    if channels not in _DIRECT:
        return direct(add, file)[0]
    first = add.op("Substr", file, add.constant(0, int32), add.constant(1, int32), T=int32)
    is_direct = add.op("LogicalOr", *(add.with_constant("Equal", first, mark) for mark in _DIRECT[channels]))
    branches = {
        name: _function(file.graph, name, {"file": string}, each)
        for name, each in (("then_branch", direct), ("else_branch", from_rgb))
    }
    shapes = [(None, None, channels)]
    return add.op(
        "StatelessIf", is_direct, file, Tcond="bool", Tin=[string], Tout=[uint8], output_shapes=shapes, **branches
    )
