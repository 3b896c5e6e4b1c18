"""Seeded strings that the model can read: image and sound files, numbers, CSV rows and tf.Examples."""

import base64
import io
import wave
from collections.abc import Callable, Mapping
from math import prod

from graphtool.graph.node import Node, Output
from graphtool.ops import traits
from graphtool.ops.families.image.encode import picture_file
from graphtool.runtime.feeding.example_feeds import example_parsers, required_features, sequence_parsers
from graphtool.runtime.feeding.examples import (
    dense_feature_lists,
    parsed_features,
    serialized_example,
    serialized_feature_lists,
)
from graphtool.runtime.feeding.fitting import UNKNOWN_SIZE, Sizes
from graphtool.runtime.feeding.uses import uses
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import element_count

Draw = Callable[[str, DType, Sizes], Array]
_SAMPLE_RATE = 16_000
_MAX_NESTING = 4
_SEQUENCE_STEPS = 8


def readers_of_text(tensor: Output) -> list[Node]:
    return [use.node for use in uses(tensor) if use.slot == 0]


def first_sizes(decoder: Node) -> Sizes | None:
    """Return a shape to try for what a decoder gives, if the string decides that shape."""
    if decoder.op in traits.IMAGE_DECODERS - {"DecodeAndCropJpeg", "DecodeGif"}:
        return UNKNOWN_SIZE, UNKNOWN_SIZE, decoder.signature.attrs.get("channels") or 3
    return None


class Texts:
    """`decoded` has the shape that some decoders are to give."""

    def __init__(self, draw: Draw, decoded: Mapping[Output, Sizes]) -> None:
        self._draw = draw
        self._decoded = decoded

    def text_for(self, tensor: Output, name: str, depth: int = 0) -> bytes:
        """Return one element for a string tensor. It is empty unless something decodes it."""
        if depth == _MAX_NESTING:
            return b""
        if parsers := example_parsers(tensor):
            return self._example(parsers, depth)
        if parsers := sequence_parsers(tensor):
            return self._example(parsers, depth) + self._feature_lists(parsers)
        texts = (self._read_by(node, name, depth) for node in readers_of_text(tensor))
        return next(filter(None, texts), b"")

    def _read_by(self, reader: Node, name: str, depth: int) -> bytes | None:
        attrs, sizes = reader.signature.attrs, self._decoded.get(Output(reader))
        if reader.op in traits.IMAGE_DECODERS:
            sizes = sizes or (UNKNOWN_SIZE, UNKNOWN_SIZE, 3)
            form = {"DecodeBmp": "BMP", "DecodeGif": "GIF"}.get(reader.op, "JPEG" if "Jpeg" in reader.op else "PNG")
            return picture_file(self._draw(name, dtypes.uint8, sizes), form)
        if reader.op == "DecodeWav":
            return self._sound(name, max(attrs["desired_channels"], 1), attrs["desired_samples"])
        if reader.op == "DecodeRaw":
            return self._draw(name, attrs["out_type"], sizes[-1:] if sizes else (UNKNOWN_SIZE,)).tobytes()
        if reader.op == "DecodeBase64":
            return base64.urlsafe_b64encode(self.text_for(Output(reader), name, depth + 1))
        if reader.op == "DecodeCSV":
            return str(attrs["field_delim"]).join("1" * len(reader.outputs)).encode()
        return b"1" if reader.op == "StringToNumber" else None

    def _sound(self, name: str, channels: int, samples: int) -> bytes:
        channels = min(channels, 8)  # The decoder repeats the last one.
        frames = self._draw(name, dtypes.uint8, (2 * channels * (samples if samples > 0 else _SAMPLE_RATE),))
        with io.BytesIO() as file:
            with wave.open(file, "wb") as sound:
                sound.setparams((channels, 2, _SAMPLE_RATE, 0, "NONE", ""))
                sound.writeframes(frames.tobytes())
            return file.getvalue()

    def _example(self, parsers: list[Node], depth: int) -> bytes:
        """Make up a tf.Example for these parsers.

        A feature with a default is left to it, unless that would be decoded.
        """
        features: dict[str, list[object]] = {}
        for parser in parsers:
            for key, dtype, length in required_features(parser):
                features[key] = self._draw(key, dtype, (length,)).tolist()
            for key, tensor, length in _text_features(parser):
                if text := self.text_for(tensor, key, depth + 1):
                    check_allocation((length,), len(text))
                    features[key] = [text] * length
        return serialized_example(features)

    def _feature_lists(self, parsers: list[Node]) -> bytes:
        lists = {
            key: self._draw(key, dtype, (_SEQUENCE_STEPS, element_count(shape) or 0)).tolist()
            for parser in parsers
            for key, dtype, shape in dense_feature_lists(parser)
        }
        return serialized_feature_lists(lists)


def _text_features(parser: Node) -> list[tuple[str, Output, int]]:
    roles = (role.removeprefix("context_") for role, _ in parser.signature.output_labels())
    dense = [tensor for tensor, role in zip(parser.outputs, roles) if role == "dense_values"]
    return [
        (feature.key, tensor, prod(size or 1 for size in feature.shape or ()))
        for feature, tensor in zip(parsed_features(parser), dense)
        if tensor.dtype is dtypes.string
    ]
