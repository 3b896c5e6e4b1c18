"""What fusions need to know of tensors that are computed when the model runs."""

from graphtool.export.translation import Translator
from graphtool.graph.node import Output


def is_filled_with(b: Translator, tensor: Output, number: float) -> bool:
    """Whether all elements are this number, whatever the shape."""
    if (value := b.tensor(tensor).value) is not None:
        return bool((value == number).all())
    if tensor.node.op == "Fill":
        return is_filled_with(b, tensor.node.inputs[1], number)
    return tensor.node.op == "ZerosLike" and number == 0
