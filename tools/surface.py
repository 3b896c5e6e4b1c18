"""What programs can rely on: the commands with their options, and the public names with their members."""

import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any, get_origin, is_typeddict

import click

import graphtool
from graphtool_cli.main import main

# Members of public classes that only serve the package's own modules.
INTERNAL_MEMBERS = frozenset(
    """
    add_input adding adopt allow_reading as_graph_element at attachment call_flat capture components extra fact
    find_signature nesting nodes_from note_call of rebuilt renamed resources spec spelling stand_in static_part
    with_components
    function_body
    """.split()  # noqa: SIM905
)
# Of these classes only these members are public, and not the constructor: the library makes the objects.
ONLY_MEMBERS_OF = {
    "CheckpointReader": "absent_data entries get_tensor get_variable_to_dtype_map get_variable_to_shape_map has_tensor"
    " label prefix verify version",
    "Copied": "added_nodes results scope unreached warnings",
    "End": "dtype key model shape tensor",
    "Entry": "dtype nbytes pieces shape size",
    "Pass": "is_default summary",
    "Picture": "dot encoded html mermaid notes png save svg",
    "Rewritten": "changes faults graph original state warnings",
    "Rule": "change",
    "Walk": "add constant is_used shape value waits_of",
}


def commands(command: click.Command = main, parent: click.Context | None = None) -> Iterator[click.Context]:
    """Yield a context for each command that is no group."""
    context = click.Context(command, parent, command.name)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), context)
    else:
        yield context


def public_names(module: ModuleType = graphtool) -> Iterator[tuple[str, Any]]:
    """Yield what `graphtool` exports, and what its own exported modules list in `__all__`."""
    for name in module.__all__:
        value = getattr(module, name)
        yield name, value
        if module is graphtool and "__all__" in getattr(value, "__dict__", ()):
            inner = ((key, member) for key, member in public_names(value) if not _is_top_level(key, member))
            yield from ((f"{name}.{key}", member) for key, member in inner)


def _is_top_level(name: str, value: Any) -> bool:
    return name in graphtool.__all__ and getattr(graphtool, name) is value


def is_alias(value: Any) -> bool:
    """Whether a name stands for a type that is made of others, such as a union."""
    return get_origin(value) is not None


def _only_members(value: Any) -> list[str]:
    return ONLY_MEMBERS_OF.get(value.__name__, "").split() if inspect.isclass(value) else []


def members(value: Any) -> dict[str, Any]:
    """Return a class's public methods and properties, apart from those of Python's own base classes."""
    if only := _only_members(value):
        return {name: getattr(value, name, None) for name in only}
    if is_typeddict(value):
        return dict.fromkeys(value.__annotations__)
    bases = reversed(value.__mro__) if inspect.isclass(value) and not is_alias(value) else ()
    own = [base for base in bases if base.__module__.startswith("graphtool")]
    names = (name for base in own for name in vars(base) if not name.startswith("_"))
    fields = dict.fromkeys(getattr(value, "__dataclass_fields__", ()))
    return fields | {name: getattr(value, name) for name in names if name not in INTERNAL_MEMBERS}


def parameters(value: Any) -> inspect.Signature | None:
    """Return the signature of a function or class, without `self` and the annotations."""
    if is_alias(value) or is_typeddict(value) or _only_members(value):
        return None
    if inspect.ismodule(value):  # One that can be called lists that function too.
        return None
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return None
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return inspect.Signature(bare)
