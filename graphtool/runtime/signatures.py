"""What a run by signature has to say about its feeds."""

from collections.abc import Iterator

from graphtool.diagnostics import Diagnostic, Severity
from graphtool.model.signatures import SignatureTensors
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import compatible, format_shape


def misstated_inputs(signature: SignatureTensors) -> Iterator[Diagnostic]:
    """Yield each input of which the signature states another dtype or shape than the graph, which decides."""
    shapes, stated_shapes = StaticShapes(signature.graph), signature.input_shapes()
    for key, info in sorted(signature.definition.inputs.items()):
        if not info.name:
            continue
        output = signature.graph.output(info.name)
        dtype, shape = dtypes.from_enum(info.dtype).base, stated_shapes[output]
        if (info.dtype and dtype is not output.dtype.base) or not compatible(shape, shapes.of(output)):
            stated, actual = f"{dtype} {format_shape(shape)}", f"{output.dtype.base} {format_shape(shapes.of(output))}"
            message = f"signature {signature.key!r} states that input {key!r} is {stated}, but the tensor is {actual}"
            yield Diagnostic("signature-mismatch", message, output.node.location, severity=Severity.WARNING)


def in_keys_of(signature: SignatureTensors, finding: Diagnostic) -> Diagnostic:
    """Return a finding about a fed tensor with the key that the user knows it by."""
    if finding.code in ("missing-feed", "bad-feed"):
        for key, name in signature.inputs.items():
            if signature.graph.node(name).name == finding.location.node:
                hint = finding.hint and finding.hint.replace(f" {finding.location.node}=", f" {key}=")
                return finding._replace(message=f"signature input {key!r}: {finding.message}", hint=hint)
    return finding
