"""Rounding halves as C does, where ONNX's Round goes to the even neighbour."""

from graphtool.export.building.tensors import Tensor


def round_half_up(x: Tensor) -> Tensor:
    """Round finite numbers. Adding a half first would itself be rounded, and carry 0.49999997 to 1."""
    below = x.builder.op("Floor", x)
    return below + x.builder.op("Floor", (x - below) * 2)


def round_half_away(x: Tensor) -> Tensor:
    return x.builder.op("Sign", x) * round_half_up(x.builder.op("Abs", x))
