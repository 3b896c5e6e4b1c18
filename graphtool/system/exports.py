"""A package's public names, which its `__init__.pyi` lists and which are imported on first use."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import lazy_loader

T = TypeVar("T")


class _CallablePackage(ModuleType):
    """A package that stands for its function of the same name, as `graphtool.diff` does for `graphtool.diff.diff`."""

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return getattr(self, self.__name__.rpartition(".")[2])(*args, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)


def public_names(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return the package's `__getattr__`, `__dir__` and `__all__`. One that lists its own name can be called."""
    load, names, listed = lazy_loader.attach_stub(package, file)

    if package.rpartition(".")[2] in listed:
        sys.modules[package].__class__ = _CallablePackage

    def find(name: str) -> Any:
        value = exported(load(name), package, name)
        setattr(sys.modules[package], name, value)
        return value

    return find, names, listed


def exported(value: T, module: str, name: str) -> T:
    """Make a function or class explain wrong arguments, except a class with slots, which is made in bulk."""
    if not isinstance(value, FunctionType | type):
        return value
    from graphtool.system.arguments import explains_arguments

    if isinstance(value, FunctionType):
        function = explains_arguments(value)
        function.__module__, function.__qualname__ = module, name  # Where pickle finds it again.
        return cast(T, function)
    if "__init__" in vars(value) and "__slots__" not in vars(value):
        setattr(value, "__init__", explains_arguments(vars(value)["__init__"]))  # noqa: B010
    return cast(T, value)
