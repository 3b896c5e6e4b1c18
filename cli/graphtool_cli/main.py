"""The command group, and the one place where errors become exit statuses."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from graphtool.diagnostics import GraphError, GraphToolError
from graphtool_cli import commands
from graphtool_cli.terminal import print_diagnostics, progress_shown


class Commands(click.Group):
    """Each module in `commands` has a `command`, which is imported only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.removesuffix("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.removesuffix("_") == cmd_name:
                command: click.Command = importlib.import_module(f"{commands.__name__}.{module.name}").command
                return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress_shown():
                return super().invoke(ctx)
        except GraphToolError as error:
            print_diagnostics(error.diagnostics)
            ctx.exit(1 if isinstance(error, GraphError) else 2)
        except MemoryError:
            raise click.ClickException("out of memory") from None


@click.group("graphtool", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="graphtool-tf", prog_name="graphtool")
def main() -> None:
    """Inspect, import, copy, run and check TensorFlow graph files without TensorFlow.

    FILE is a GraphDef (binary, text or JSON), a MetaGraphDef or a SavedModel. The exit status is 0 when done, 1 when
    the graph, a name, a feed or a check is at fault, and 2 for wrong usage or a file that is missing or is no graph.

    \b
    Example:
      graphtool inspect model.pb
    """
    # A large graph is millions of long-lived objects. Frequent passes over them, and a last one at exit, cost seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
