"""`graphtool convert`."""

import click

from graphtool.diagnostics import listing, plural
from graphtool_cli.options import Destination, Source, destination_options, model_argument, pairs_option
from graphtool_cli.terminal import print_note


@click.command("convert")
@model_argument
@pairs_option("--input", "inputs", "KEY=TENSOR", "An input of the signature to add.")
@pairs_option("--output", "outputs", "KEY=TENSOR", "An output of the signature to add.")
@click.option(
    "--signature", metavar="KEY", help="That signature's key, by default serving_default. Alone: keep only this one."
)
@click.option("--checkpoint", metavar="PREFIX", help="Write the model with these values.")
@destination_options()
def command(
    source: Source,
    inputs: dict[str, str],
    outputs: dict[str, str],
    signature: str | None,
    checkpoint: str | None,
    destination: Destination,
) -> None:
    """Write a graph in another format, or make a servable SavedModel of it.

    A checkpoint beside a .meta file, and a SavedModel's variables and assets, come along. Whatever the new format
    cannot hold is reported.

    \b
    Examples:
      graphtool convert model.pb -o model.pbtxt
      graphtool convert frozen.pb -o served/1 --input image=x --output scores=y
      graphtool convert model/ --signature embed --input x=x --output features=pool/Mean -o both/
      graphtool convert model/ --checkpoint train/ckpt-40 -o served/2
    """
    from graphtool.formats import format_title, output_format

    assert destination.path is not None
    graph = source.load()
    if destination.to == "onnx" or (destination.to is None and destination.path.lower().endswith(".onnx")):
        from graphtool import to_onnx

        exported = to_onnx(graph, signature=signature, inputs=inputs, outputs=outputs, checkpoint=checkpoint)
        exported.save(destination.path)
        return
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
