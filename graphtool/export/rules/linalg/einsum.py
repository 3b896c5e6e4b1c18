"""Einsum. A contraction becomes a MatMul, which runtimes compute much faster and fuse with its neighbours."""

from collections.abc import Sequence
from math import prod
from string import ascii_lowercase

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.families.linalg.einsum import Label, Labels, labels_of
from graphtool.ops.registry import onnx_rule


@onnx_rule("Einsum")
def einsum(b: Translator, inputs: list[Tensor], *, equation: str) -> Tensor:
    if (labelled := labels_of(equation, [x.rank for x in inputs])) is None:
        raise Refusal("the rank of its input is unknown; give the model's inputs a shape")
    labels, output = labelled
    if len(set(output)) < len(output):
        raise Refusal("ONNX's Einsum cannot repeat a label in its output")
    if len(inputs) == 1:
        return _arranged(*_reduced(b, inputs[0], labels[0], output), output)
    left, right = (_reduced(b, inputs[at], labels[at], output + labels[1 - at]) for at in (0, 1))
    first = next((label for label in output if (label in left[1]) != (label in right[1])), None)
    # Weights go right, where a runtime packs them. Otherwise the order that spares the result a transpose is taken.
    if right[0].value is None and (left[0].value is not None or first in right[1]):
        left, right = right, left
    return _arranged(*_contracted(b, *left, *right, output), output)


def _arranged(x: Tensor, labels: Labels, wanted: Sequence[Label]) -> Tensor:
    return x.transposed([labels.index(label) for label in wanted])


def _reduced(b: Translator, x: Tensor, labels: Labels, needed: Labels) -> tuple[Tensor, Labels]:
    """Take the diagonal of each repeated label, and sum over those that are not needed."""
    dims, distinct = x.dims or (None,) * len(labels), tuple(dict.fromkeys(labels))
    if distinct != labels:
        if len(distinct) > len(ascii_lowercase):
            raise Refusal("it has more labels than ONNX's Einsum has letters")
        letters = dict(zip(distinct, ascii_lowercase))
        x = b.op(
            "Einsum", x, equation="->".join("".join(map(letters.__getitem__, each)) for each in (labels, distinct))
        )
    x = x.with_dims(tuple(dims[labels.index(label)] for label in distinct))
    summed = [axis for axis, label in enumerate(distinct) if label not in needed]
    return b.reduce("ReduceSum", x, summed), tuple(label for label in distinct if label in needed)


def _contracted(
    b: Translator, x: Tensor, x_labels: Labels, y: Tensor, y_labels: Labels, output: Labels
) -> tuple[Tensor, Labels]:
    batch = [label for label in output if label in x_labels and label in y_labels]
    rows, columns = ([label for label in output if label not in other] for other in (y_labels, x_labels))
    inner = [label for label in x_labels if label not in output]
    x, y = _arranged(x, x_labels, batch + rows + inner), _arranged(y, y_labels, batch + inner + columns)
    kept = len(batch) if batch or not rows else len(rows)  # Against one matrix, MatMul takes any number of row axes.
    x_groups = [len(rows), len(inner)] if batch or not rows else [len(inner)]
    product = b.op("MatMul", _merged(b, x, kept, x_groups), _merged(b, y, len(batch), [len(inner), len(columns)]))
    parts = [(x, axis) for axis in range(kept, len(batch + rows))]
    parts += [(y, axis) for axis in range(len(batch + inner), len(y_labels))]
    leading = (None,) * kept if batch else x.known_dims()[:kept]
    dims = (*leading, *(each.known_dims()[axis] for each, axis in parts))
    if len(columns) != 1 or (len(x_groups) == 2 and len(rows) != 1):
        product = product.with_dims((*leading, *[None] * len(x_groups)))
        product = _reshaped(b, product, kept, [b.shape(each, [axis]) for each, axis in parts])
    return product.with_dims(dims), (*batch, *rows, *columns)


def _merged(b: Translator, x: Tensor, kept: int, groups: Sequence[int]) -> Tensor:
    """After the first `kept` axes, make one axis of each group of so many."""
    if all(count == 1 for count in groups):
        return x
    sizes, start = [], kept
    for count in groups:
        known = b.shape(x, range(start, start + count))
        if known.value is None:
            sizes.append(b.reduce("ReduceProd", known, [0], keep_dims=True))
        else:
            sizes.append(b.constant([prod(known.value.tolist())]))
        start += count
    return _reshaped(b, x, kept, sizes)


def _reshaped(b: Translator, x: Tensor, kept: int, sizes: Sequence[Tensor]) -> Tensor:
    if all(size.value is not None and size.value.all() for size in sizes):
        return b.op("Reshape", x, b.vector(*[0] * kept, *sizes))  # A zero copies the input's size.
    return b.op("Reshape", x, b.vector(b.shape(x, range(kept)), *sizes), allowzero=1)
