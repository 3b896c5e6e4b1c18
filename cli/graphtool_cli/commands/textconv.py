"""graphtool textconv"""

import click


@click.command("textconv")
@click.argument("file", type=click.Path(readable=False))
def command(file: str) -> None:
    """Print a model's file as text, for `git diff`.

    Each node or variable is one line, in the order of their names, and weights are digests. A file that is no model is
    no error.

    \b
    Examples:
      graphtool textconv model.pb
      git config diff.graphtool.textconv "graphtool textconv"
      echo "*.pb diff=graphtool" >> .gitattributes
    """
    from graphtool.diff import as_text

    click.echo(as_text(file), nl=False)
