"""Users' own checks: declaring, finding and running them. Code is loaded only by a name that the caller gives."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from graphtool.diagnostics import Diagnostic, Location, Severity, UsageError, did_you_mean
from graphtool.graph.graph import Graph
from graphtool.system.user_code import blamed_on

ENTRY_POINTS = "graphtool.checks"

Check = Callable[[Graph], Iterable[Diagnostic] | None]
CheckLike = Check | str | os.PathLike[str]
C = TypeVar("C", bound=Check)


def check(*codes: str) -> Callable[[C], C]:
    """Mark a function as a check that yields findings with these codes, which `ignore` then accepts.

    It gets a copy of the model, which may be invalid. A plugin is a module with such functions.

        @check("too-many-nodes")
        def refuse_large_graphs(graph):
            if len(graph) > 10_000:
                yield Diagnostic("too-many-nodes", f"it has {len(graph):,} nodes")
    """
    if not codes or not all(isinstance(code, str) for code in codes):
        raise UsageError("bad-plugin", "a check names the codes of its findings", hint='write @check("my-code")')

    def mark(function: C) -> C:
        function.finding_codes = codes  # type: ignore[attr-defined]
        return function

    return mark


def codes_of(function: Any) -> tuple[str, ...]:
    codes = getattr(function, "finding_codes", ())
    return codes if isinstance(codes, tuple) else ()


def listed(checks: Iterable[CheckLike] | CheckLike) -> tuple[Check | str, ...]:
    """Return the checks with each file's path made absolute, so that it means the same in any process."""
    given = [checks] if isinstance(checks, str | os.PathLike) or callable(checks) else list(checks)
    for each in given:
        if not (isinstance(each, str | os.PathLike) or callable(each)):
            raise UsageError("bad-plugin", f"{each!r} is neither a check nor the name of a plugin")
    return tuple(each if callable(each) else _spelled(each) for each in given)


def load_checks(checks: Iterable[Check | str]) -> list[Check]:
    """Return the functions, with those of each plugin in its place. Raises UsageError for a plugin that has none."""
    found = (function for each in checks for function in ([each] if callable(each) else _checks_of(each)))
    return list({id(function): function for function in found}.values())


def plugin_findings(graph: Graph, checks: Iterable[Check]) -> Iterator[Diagnostic]:
    """Yield what the checks find, and an error for each one that fails. Each gets a copy, which it may spoil."""
    for function in checks:
        title = f"the check {getattr(function, '__name__', type(function).__name__)!r}"
        findings: list[Any] = []
        copy = graph.clone()
        try:
            with blamed_on(title):
                found = function(copy)
                findings += [found] if isinstance(found, Diagnostic | str) else found or ()
        except UsageError as error:
            findings += error.diagnostics
        yield from (each._replace(severity=Severity(each.severity)) for each in findings if _is_finding(each))
        if others := [each for each in findings if not _is_finding(each)]:
            hint = "yield graphtool.Diagnostic(code, message), whose location is a node's `location`"
            yield Diagnostic("plugin-failed", f"{title} gave {others[0]!r:.200}, which is no finding", hint=hint)


def _is_finding(value: Any) -> bool:
    if not (isinstance(value, Diagnostic) and isinstance(value.location, Location)):
        return False
    texts = value.code, value.message, *(text or "" for text in (value.hint, *value.location[:-1]))
    is_typed = all(isinstance(text, str) for text in texts) and isinstance(value.location.line, int | None)
    return is_typed and value.severity in list(Severity)


def _spelled(plugin: str | os.PathLike[str]) -> str:
    is_file = not isinstance(plugin, str) or plugin.endswith(".py") or Path(plugin).name != plugin
    return str(Path(plugin).expanduser().absolute()) if is_file else os.fspath(plugin)


def _checks_of(plugin: str) -> list[Check]:
    loaded = _load_file(Path(plugin)) if Path(plugin).is_absolute() else _load_named(plugin)
    checks = (
        [loaded] if callable(loaded) else [each for each in getattr(loaded, "__dict__", {}).values() if codes_of(each)]
    )
    if not checks:
        hint = 'mark each function with @graphtool.validate.check("its-code")'
        raise UsageError("bad-plugin", f"the plugin {plugin!r} has no check", hint=hint)
    return checks


def _load_file(path: Path) -> Any:
    name = f"graphtool_plugin_{os.fsencode(path).hex()}"  # Never that of a real module, or of another plugin.
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path) if os.path.isfile(path) else None  # noqa: PTH113
        if spec is None or spec.loader is None:
            raise UsageError("bad-plugin", f"the plugin {str(path)!r} is no Python file that exists")
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            with blamed_on(f"loading the plugin {str(path)!r}"):
                spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _load_named(name: str) -> Any:
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    with blamed_on(f"loading the plugin {name!r}"):
        if name in installed.names:
            return installed[name].load()
        try:
            if all(map(str.isidentifier, name.split("."))):
                return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):  # It is there, but what it imports is not.
                raise
    hint = did_you_mean(name, installed.names) or f"for a file, give its path with the suffix, as in '{name}.py'"
    raise UsageError("bad-plugin", f"no plugin or module named {name!r} is installed", hint=hint)
