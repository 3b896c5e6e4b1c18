"""`graphtool convert`."""

from typing import TYPE_CHECKING, Any

import click

from graphtool.diagnostics import listing, plural
from graphtool_cli.options import Destination, Source, destination_options, model_argument, pairs_option
from graphtool_cli.terminal import print_diagnostics, print_note

if TYPE_CHECKING:
    from graphtool import Graph


@click.command("convert")
@model_argument
@pairs_option("--input", "inputs", "KEY=TENSOR", "An input of the signature to add.")
@pairs_option("--output", "outputs", "KEY=TENSOR", "An output of the signature to add.")
@click.option(
    "--signature", metavar="KEY", help="That signature's key, by default serving_default. Alone: keep only this one."
)
@click.option("--checkpoint", metavar="PREFIX", help="Write the model with these values.")
@click.option("--opset", type=int, metavar="N", help="For ONNX: the opset, from 14 to 23.  [default: 20]")
@click.option("--check", is_flag=True, help="For ONNX: run both models, and write nothing if their results differ.")
@click.option("--feeds", metavar="FILE", help="With --check: .npz or .json values by key; the rest are seeded.")
@click.option(
    "--rtol", type=click.FloatRange(0), metavar="R", help="With --check: relative tolerance.  [default: 1e-4]"
)
@click.option(
    "--atol", type=click.FloatRange(0), metavar="A", help="With --check: absolute tolerance.  [default: 1e-5]"
)
@destination_options(more=("onnx",))
def command(
    source: Source,
    inputs: dict[str, str],
    outputs: dict[str, str],
    signature: str | None,
    checkpoint: str | None,
    destination: Destination,
    **onnx_options: Any,
) -> None:
    """Write a graph in another format, export it to ONNX, or make a servable SavedModel of it.

    A checkpoint beside a .meta file, and a SavedModel's variables and assets, come along. Whatever the new format
    cannot hold is reported. A name in .onnx exports one signature, or the given inputs and outputs.

    \b
    Examples:
      graphtool convert model.pb -o model.pbtxt
      graphtool convert model/ -o model.onnx --check
      graphtool convert frozen.pb -o served/1 --input image=x --output scores=y
      graphtool convert model/ --signature embed --input x=x --output features=pool/Mean -o both/
      graphtool convert model/ --checkpoint train/ckpt-40 -o served/2
    """
    from graphtool.formats import format_title, is_onnx, output_format

    assert destination.path is not None
    given = {name: value for name, value in onnx_options.items() if value is not None and value is not False}
    if is_onnx(destination.path, destination.to):
        request = {"signature": signature, "inputs": inputs, "outputs": outputs, "checkpoint": checkpoint}
        _export(source, destination.path, request, given)
        return
    if given:
        raise click.UsageError(f"--{min(given)} is for ONNX: give -o a name in .onnx")
    graph = _loaded(source, signature, inputs, outputs)
    format, encoding = output_format(graph, destination.path, destination.to)
    if format == "graphdef" and (inputs or outputs):
        raise click.UsageError("a GraphDef cannot hold a signature: write a SavedModel (no suffix) or a .meta")
    if format == "graphdef" and checkpoint is not None:
        raise click.UsageError("a GraphDef cannot hold a checkpoint: write a SavedModel (no suffix), or use `freeze`")
    if inputs or outputs:
        from graphtool import add_signature

        add_signature(graph, inputs, outputs, "serving_default" if signature is None else signature)
    elif signature is not None:
        from graphtool import keep_only_signature

        keep_only_signature(graph, signature)
    if checkpoint is not None:
        from graphtool import use_checkpoint

        if kept := use_checkpoint(graph, checkpoint):
            print_note(f"The checkpoint lacks {listing(kept, 5)}, which no signature reads: they keep their values")
    destination.write(graph)
    print_note(f"Wrote {destination.path}: a {format_title(format)} ({encoding}) of {plural(len(graph), 'node')}")


def _loaded(source: Source, signature: str | None, inputs: dict[str, str], outputs: dict[str, str]) -> "Graph":
    """Load the model, with the chosen signature ready to serve.

    A signature that is chosen, and not made, may be a function of a SavedModel's object.
    """
    graph = source.load()
    if signature is not None and not (inputs or outputs):
        from graphtool import serve_function

        serve_function(graph, signature)
    return graph


def _export(source: Source, path: str, request: dict[str, Any], options: dict[str, Any]) -> None:
    from graphtool.export import to_onnx

    if "opset" in options:
        request["opset"] = options.pop("opset")
    if not (check := options.pop("check", False)) and options:
        raise click.UsageError(f"--{min(options)} needs --check")
    exported = to_onnx(_loaded(source, request["signature"], request["inputs"], request["outputs"]), **request)
    if check:
        from graphtool_cli.feed_values import read_feeds

        exported.check(read_feeds(options.pop("feeds", None)), **options)
    exported.save(path)
    print_diagnostics(exported.warnings)
    graph = exported.model.graph
    print_note(f"Wrote {path}: an ONNX model (opset {graph.opset_imports['']}) of {plural(len(graph), 'node')}")
    for role, values in (("Input", graph.inputs), ("Output", graph.outputs)):
        for value in values:
            print_note(f"{role} {value.name}: {str(value.dtype).lower()} {'?' if value.shape is None else value.shape}")
    if check:
        print_note("Checked: ONNX Runtime gives the same results.")
