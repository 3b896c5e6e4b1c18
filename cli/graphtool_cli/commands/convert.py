"""`graphtool convert`."""

import click

from graphtool.diagnostics import plural
from graphtool_cli.options import Destination, Source, destination_options, model_argument, pairs_option
from graphtool_cli.terminal import print_diagnostics, print_note


@click.command("convert")
@model_argument
@pairs_option("--input", "inputs", "KEY=TENSOR", "An input of the signature to add.")
@pairs_option("--output", "outputs", "KEY=TENSOR", "An output of the signature to add.")
@click.option("--signature", default="serving_default", show_default=True, metavar="KEY", help="That signature's key.")
@destination_options()
def command(
    source: Source, inputs: dict[str, str], outputs: dict[str, str], signature: str, destination: Destination
) -> None:
    """Write a graph in another format, or make a servable SavedModel of it.

    A checkpoint beside a .meta file, and a SavedModel's variables and assets, come along. Whatever the new format
    cannot hold is reported.

    \b
    Examples:
      graphtool convert model.pb -o model.pbtxt
      graphtool convert frozen.pb -o served/1 --input image=x --output scores=y
    """
    from graphtool.diagnostics import loss
    from graphtool.formats.writing import output_format
    from graphtool.graph.origin import FORMAT_NAMES

    assert destination.path is not None
    graph = source.load()
    format, encoding = output_format(graph, destination.path, destination.to)
    lost_objects = False
    if inputs or outputs:
        from graphtool.model.signatures import add_signature

        if format == "graphdef":
            raise click.UsageError("a GraphDef cannot hold a signature: write a SavedModel (no suffix) or a .meta")
        lost_objects = add_signature(graph, inputs, outputs, signature)
    destination.write(graph)
    if lost_objects:
        hint = "tf.saved_model.load now gives the model's signatures, but not its Python attributes"
        print_diagnostics([loss("the object graph was dropped, since it would hide the new signature", hint)])
    print_note(f"Wrote {destination.path}: a {FORMAT_NAMES[format]} ({encoding}) of {plural(len(graph), 'node')}")
