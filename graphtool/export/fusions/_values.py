"""What fusions need to know of tensors that are computed when the model runs."""

from graphtool.export.rules._lists import items_of, known
from graphtool.export.rules._loop_roles import behind_identities
from graphtool.export.translation import Translator
from graphtool.graph.node import Output
from graphtool.matching.constants import constant_behind, elements_of

_MOST_DEPTH = 4


def is_filled_with(b: Translator, tensor: Output, number: float) -> bool:
    """Whether all elements are this number, whatever the shape."""
    node = behind_identities(tensor).node
    value = b.tensor(node.inputs[1] if node.op == "Fill" else tensor).value
    return node.op == "ZerosLike" and number == 0 if value is None else bool((value == number).all())


def _integers(tensor: Output) -> object:
    value = elements_of(constant_behind(tensor))
    return None if value is None else value.tolist()


def _before_reversal(tensor: Output) -> Output:
    tensor = behind_identities(tensor)
    return behind_identities(tensor.node.inputs[0]) if tensor.node.op == "ReverseV2" else tensor


def is_length(b: Translator, number: Output, handle: Output) -> bool:
    """Whether a scalar is surely the length of a list: as a constant, or as the first size of what it was made from."""
    length, node, made = (
        known(items_of(b.tensor(handle)).length),
        *(behind_identities(x).node for x in (number, handle)),
    )
    if length is not None:
        return _integers(number) == length
    if node.op != "StridedSlice" or made.op != "TensorListFromTensor" or node.inputs[0].node.op != "Shape":
        return False
    masks = [node.signature.attrs[f"{name}_mask"] for name in ("shrink_axis", "ellipsis", "new_axis")]
    is_first = masks == [1, 0, 0] and _integers(node.inputs[1]) == [0]
    return is_first and _before_reversal(node.inputs[0].node.inputs[0]) == _before_reversal(made.inputs[0])


def is_at_least_length(b: Translator, number: Output, handle: Output, depth: int = 0) -> bool:
    node = behind_identities(number).node
    if node.op in ("Minimum", "Maximum") and depth < _MOST_DEPTH:
        operands = (is_at_least_length(b, each, handle, depth + 1) for each in node.inputs)
        return all(operands) if node.op == "Minimum" else any(operands)
    return is_length(b, number, handle)
