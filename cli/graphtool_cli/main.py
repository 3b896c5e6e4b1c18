"""The command group, and the one place where errors become exit statuses."""

import atexit
import gc
import importlib
import inspect
import io
import pkgutil
import sys
from typing import Any

import click

from graphtool import unpacking
from graphtool.diagnostics import FileError, GraphError, GraphToolError, Location, did_you_mean
from graphtool_cli import GC_THRESHOLD, RARE_GC_THRESHOLD, commands
from graphtool_cli.terminal import print_diagnostics, progress_shown

INTERRUPTED = 130  # What a shell reports after Ctrl-C. Status 1 would read as a faulty graph.
JOBS = {
    "Understand a model": ("inspect", "view", "query", "ops"),
    "Run it": ("run",),
    "Combine models": ("import", "chain", "copy"),
    "Change it": ("edit", "extract", "freeze", "optimize", "repair", "checkpoint"),
    "Convert or export it": ("convert",),
    "Gate it in CI": ("validate", "diff", "textconv"),
}
# What other tools call our commands.
_OTHER_WORDS = {
    "convert": ("export", "onnx"),
    "edit": ("swap", "replace", "rename"),
    "import": ("merge",),
    "inspect": ("show", "info", "summary", "summarize"),
    "run": ("predict", "score", "infer"),
    "validate": ("check", "lint"),
    "view": ("draw", "plot", "visualize"),
}
_LITTLE_GARBAGE = ("convert", "copy", "import", "inspect")


class Commands(click.Group):
    """Each module in `commands` has a `command`, which is imported only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.removesuffix("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.removesuffix("_") == cmd_name:
                command: click.Command = importlib.import_module(f"{commands.__name__}.{module.name}").command
                command.short_help = inspect.cleandoc(command.help or "").partition("\n\n")[0]  # Wrapped, not cut.
                return command
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, names in JOBS.items():
            with formatter.section(job):
                found = {name: self.get_command(ctx, name) for name in names}
                formatter.write_dl([(name.ljust(width), each.short_help or "") for name, each in found.items() if each])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, Any, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            meant = [f"did you mean {name!r}?" for name, words in _OTHER_WORDS.items() if args[0] in words]
            if guess := meant[0] if meant else did_you_mean(args[0], names):
                ctx.fail(f"no such command {args[0]!r}; {guess}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress_shown(), unpacking():
                return super().invoke(ctx)
        except GraphToolError as error:
            print_diagnostics(error.diagnostics)
            ctx.exit(1 if isinstance(error, GraphError) else 2)
        except MemoryError:
            raise click.ClickException("out of memory") from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            place = Location(file=str(error.filename or "standard output"))
            print_diagnostics(FileError("cannot-write", error.strerror or str(error), place).diagnostics)
            ctx.exit(2)


@click.group("graphtool", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="graphtool-tf", prog_name="graphtool")
def main() -> None:
    """Inspect, import, copy, run, check and export TensorFlow graph files without TensorFlow.

    FILE is a GraphDef (binary, text or JSON), a MetaGraphDef or a SavedModel, also in an archive; a TensorBoard log;
    or a TensorFlow.js graph model. The exit status is 0 when done, 1 when the graph, a name, a feed or a check is at
    fault, and 2 for wrong usage or a file that is missing or is no graph.

    \b
    Example:
      graphtool inspect model.pb
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe's own encoding cannot hold every name.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    command = click.get_current_context().invoked_subcommand
    gc.set_threshold(RARE_GC_THRESHOLD if command in _LITTLE_GARBAGE else GC_THRESHOLD)
    atexit.register(gc.freeze)  # That spares a last pass over all objects.
