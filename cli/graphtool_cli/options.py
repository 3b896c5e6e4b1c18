"""Options that mean the same in every command."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from graphtool.diagnostics import GraphToolError, Location
from graphtool_cli.terminal import print_diagnostics, print_note

if TYPE_CHECKING:
    from graphtool import Graph, proto

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

OUTPUT_FORMATS = ("pb", "pbtxt", "json", "meta", "graphml", "savedmodel")


class Pair(click.ParamType):  # type: ignore[type-arg]
    """LEFT=RIGHT, split at the first equals sign."""

    name = "pair"

    def __init__(self, *, right_may_be_empty: bool = False) -> None:
        self.right_may_be_empty = right_may_be_empty

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, str]:
        left, equals, right = value.partition("=")
        if not (left and equals and (right or self.right_may_be_empty)):
            self.fail(f"{value!r} is not of the form {param and param.metavar}", param, ctx)
        return left, right


class ByteSize(click.ParamType):  # type: ignore[type-arg]
    """A number of bytes, with K, M, G or T for powers of 1024."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", str(value).upper())
        if match is None:
            self.fail(f"{value!r} is not a size such as 512M or 8G", param, ctx)
        return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


class OutFile(click.Path):
    """A path to write to, where standard output will not do."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value in ("", "-"):
            self.fail("name a file: this cannot go to standard output", param, ctx)
        return super().convert(value, param, ctx)


def stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def pairs_option(
    flag: str, name: str, metavar: str, description: str, *, right_may_be_empty: bool = False
) -> Decorator:
    """Return a repeated LEFT=RIGHT option that arrives as a dict. One LEFT with two values is wrong usage."""

    def as_dict(_ctx: click.Context, _param: click.Parameter, pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
        mapping: dict[str, str] = {}
        for left, right in pairs:
            if mapping.setdefault(left, right) != right:
                raise click.BadParameter(f"{left!r} is given twice, as {mapping[left]!r} and {right!r}")
        return mapping

    pair = Pair(right_may_be_empty=right_may_be_empty)
    return click.option(flag, name, type=pair, multiple=True, metavar=metavar, callback=as_dict, help=description)


def _register_ops(_ctx: click.Context, _param: click.Parameter, paths: tuple[str, ...]) -> None:
    for path in paths:
        from graphtool import register_op
        from graphtool.formats import read_op_list

        for definition in read_op_list(path).op:
            register_op(definition)


def _raise_tensor_limit(ctx: click.Context, _param: click.Parameter, size: int | None) -> None:
    if size is not None:
        from graphtool import tensor_limit

        ctx.with_resource(tensor_limit(size))


def _split_tags(_ctx: click.Context, _param: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(filter(None, map(str.strip, text.split(","))))


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
signature_option = click.option(
    "--signature", metavar="KEY", help="The signature whose keys and layers the names mean.  [default: the default one]"
)
tensor_limit_option = click.option(
    "--max-tensor-size",
    type=ByteSize(),
    expose_value=False,
    callback=_raise_tensor_limit,
    help="The most memory that one tensor may take.  [default: 2G]",
)
ops_option = click.option(
    "--ops",
    metavar="OPLIST",
    multiple=True,
    expose_value=False,
    callback=_register_ops,
    help="Signatures of custom ops: an OpList, binary or text.",
)

# Passes `tags` to the command; the other two take effect by themselves.
reading_options = stacked(
    click.option("--tags", metavar="A,B", callback=_split_tags, help="The meta graph to use, where there are several."),
    ops_option,
    tensor_limit_option,
)


def _silence_dask(_ctx: click.Context, _param: click.Parameter, address: str | None) -> str | None:
    if address:
        import logging

        logging.getLogger("distributed.client").disabled = True  # It logs a traceback for what we report as an error.
    return address


spreading_options = stacked(
    click.option(
        "-j", "--jobs", type=click.IntRange(0), metavar="N", default=1, help="Processes to use; 0 is one for each core."
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        callback=_silence_dask,
        help="Do the work on this Dask cluster, which must see the files.",
    ),
    click.option(
        "--wait-for-workers",
        type=click.FloatRange(0),
        metavar="SECONDS",
        default=120,
        show_default=True,
        help="Give up when the cluster has had no worker for this long.",
    ),
)


class Source(NamedTuple):
    """A model file as the user named it."""

    path: str
    tags: tuple[str, ...] | None = None

    def load(self) -> "Graph":
        from graphtool import load

        return load(self.path, tags=self.tags)

    def load_leniently(self) -> "Graph":
        """Load one of several models. The tags may be meant for another, so one without them gives its default."""
        try:
            return self.load()
        except GraphToolError as error:
            if error.code != "unknown-tags" or self.tags is None or self.path == "-":
                raise
            return Source(self.path).load()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this file in each error of the block that names none."""
        try:
            yield
        except GraphToolError as error:
            raise error.at(Location(file="standard input" if self.path == "-" else self.path)) from None


def require_one_stdin(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise click.UsageError("only one of the two models can be standard input")


def model_argument(command: Command) -> Command:
    """FILE with the reading options, passed as `source`."""

    @click.argument("file", type=click.Path(allow_dash=True, readable=False))
    @reading_options
    @functools.wraps(command)
    def with_source(file: str, tags: tuple[str, ...] | None, **options: Any) -> Any:
        source = Source(file, tags)
        with source.blamed():
            return command(source=source, **options)

    return with_source


class Destination(NamedTuple):
    """Where a command's graph goes. Without a path, the command is a dry run."""

    path: str | None
    to: str | None = None

    @property
    def outcome(self) -> str:
        return "Nothing was written: give -o to keep the result" if self.path is None else f"Wrote {self.path}"

    def write(self, graph: "Graph") -> None:
        from graphtool import save, signature_keys
        from graphtool.formats import SAVED_MODEL_FILES, output_format

        if self.path is None:
            return
        print_diagnostics(save(graph, self.path, to=self.to))
        format, _ = output_format(graph, self.path, self.to)
        if format == "savedmodel" and not signature_keys(graph):
            cure = "add one with `graphtool convert --input --output`"
            print_note(f"{self.path} is a SavedModel without a signature, so no server can call it: {cure}")
        elif format == "graphdef" and Path(self.path).name in SAVED_MODEL_FILES:
            print_note(f"{self.path} is a GraphDef despite its name: for a SavedModel, give -o its folder")


def destination_options(*, required: bool = True, more: tuple[str, ...] = ()) -> Decorator:
    """Add `-o` and `--to`, passed as `destination`. `more` are formats that only this command writes."""

    def decorate(command: Command) -> Command:
        formats = "Its suffix (.pb, .pbtxt, .json, .meta, .graphml) names the format; none means a SavedModel."

        @click.option("-o", "--out", type=OutFile(), required=required, help=f"Where to write. {formats}")
        @click.option(
            "--to", type=click.Choice((*OUTPUT_FORMATS, *more)), help="The format to write, whatever the suffix."
        )
        @functools.wraps(command)
        def with_destination(out: str | None, to: str | None, **options: Any) -> Any:
            return command(destination=Destination(out, to), **options)

        return with_destination

    return decorate


def consumer_options(command: Command) -> Command:
    """Add `--consumer-ops` and `--target`, passed as `consumer_ops`: an OpList, or None."""

    @click.option("--consumer-ops", metavar="OPLIST", help="The ops of the runtime that must load the graph.")
    @click.option("--target", metavar="RELEASE", help="The same for a TensorFlow release, such as tf1.15.")
    @functools.wraps(command)
    def with_consumer(consumer_ops: str | None, target: str | None, **options: Any) -> Any:
        return command(consumer_ops=load_consumer_ops(consumer_ops, target), **options)

    return with_consumer


def load_consumer_ops(path: str | None, target: str | None) -> "proto.OpList | None":
    from graphtool import release_ops
    from graphtool.formats import read_op_list

    if path is not None and target is not None:
        raise click.UsageError("give either --consumer-ops or --target, not both")
    return read_op_list(path) if path is not None else release_ops(target) if target is not None else None
