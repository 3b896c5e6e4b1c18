"""An op's declaration, and the signature that it gives a node with certain attrs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, listing
from graphtool.opdefs.attrs import NO_ATTRS, Attr, Attrs
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

# A few bytes can declare a list of any length.
MAX_LIST_LENGTH = 2**20
_LAYOUTS_KEPT = 64

_Layout = tuple[tuple[DType, ...], tuple[DType, ...], tuple[int | None, ...], tuple[int | None, ...]]


class Arg(NamedTuple):
    """One declared input or output."""

    name: str
    dtype: DType | None
    type_attr: str
    number_attr: str
    type_list_attr: str
    is_ref: bool

    @classmethod
    def of(cls, arg: proto.OpDef.ArgDef) -> Arg:
        dtype = dtypes.from_enum(arg.type) if arg.type else None
        return cls(arg.name, dtype, arg.type_attr, arg.number_attr, arg.type_list_attr, arg.is_ref)

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)


class Signature(NamedTuple):
    """What an op takes and gives under one node's attrs."""

    spec: OpSpec
    attrs: Attrs  # With the defaults filled in.
    input_dtypes: tuple[DType, ...]  # One per slot.
    output_dtypes: tuple[DType, ...]  # One per port.
    input_lengths: tuple[int | None, ...]  # One per arg: a list's length, or None for a single tensor.
    output_lengths: tuple[int | None, ...]

    def input_labels(self) -> list[tuple[str, int]]:
        """Return the arg name of each slot, and its index in that arg."""
        return _labels(self.spec.inputs, self.input_lengths)

    def output_labels(self) -> list[tuple[str, int]]:
        """Return the arg name of each port, and its index in that arg."""
        return _labels(self.spec.outputs, self.output_lengths)


def _labels(args: tuple[Arg, ...], lengths: tuple[int | None, ...]) -> list[tuple[str, int]]:
    return [(arg.name, i) for arg, length in zip(args, lengths) for i in range(1 if length is None else length)]


class OpSpec:
    """A registered op or a library function, read from its OpDef."""

    def __init__(self, definition: proto.OpDef, *, is_retired: bool = False) -> None:
        self.definition = definition
        self.name = definition.name
        self.inputs = tuple(map(Arg.of, definition.input_arg))
        self.outputs = tuple(map(Arg.of, definition.output_arg))
        self.attr_kinds = {attr.name: attr.type for attr in definition.attr}
        self.defaults = Attrs(Attr(a.name, a.default_value) for a in definition.attr if a.HasField("default_value"))
        self.is_stateful = definition.is_stateful
        self.takes_functions = not {"func", "list(func)"}.isdisjoint(self.attr_kinds.values())
        self.is_retired = is_retired  # The current TensorFlow does not register it at all.
        self.removed_in = definition.deprecation.version if definition.HasField("deprecation") else None
        self._accepted: dict[str, Attr] = {}  # The entry last found good under each name; nodes mostly share them.
        self._layouts: dict[tuple[Attr | None, ...], _Layout] = {}  # Most attrs differ only in private entries.
        typing = (
            name
            for arg in (*self.inputs, *self.outputs)
            for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
        )
        self._read_attrs = tuple({*self.attr_kinds, *filter(None, typing)})
        self._has_tensors = any("tensor" in kind for kind in self.attr_kinds.values())

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def make_attrs(self, values: Mapping[str, Any]) -> Attrs:
        """Return Python values as attrs of the kinds that this op declares."""
        return NO_ATTRS.updated(values, self.attr_kinds)

    def with_defaults(self, attrs: Attrs) -> Attrs:
        """Return the attrs with defaults for the missing ones.

        As in TensorFlow, an attr that is there but holds no value counts as missing.
        """
        given = attrs.entries
        missing = [entry for name, entry in self.defaults.entries.items() if name not in given or not given[name].kind]
        return Attrs((*attrs.entries.values(), *missing)) if missing else attrs

    def without_defaults(self, attrs: Attrs) -> Attrs:
        return attrs.without(*(name for name in attrs if self.is_default(attrs.entries[name])))

    def is_default(self, entry: Attr) -> bool:
        default = self.defaults.entries.get(entry.name)
        return default is not None and default.same_as(entry)

    def signature(self, attrs: Attrs) -> Signature:
        """Return the types of the inputs and outputs for these attrs.

        Raises GraphError, without a location, for each attr that is missing or not allowed.
        """
        signature: Signature | None = attrs.signatures.get(self)
        if signature is None:
            filled = self.with_defaults(attrs)
            declared = tuple(map(filled.entries.get, self._read_attrs))
            layout = self._layouts.get(declared) or self._layout(filled)
            if len(self._layouts) >= _LAYOUTS_KEPT:
                self._layouts.clear()
            if not self._has_tensors:
                self._layouts[declared] = layout
            signature = attrs.signatures[self] = filled.signatures[self] = Signature(self, filled, *layout)
        return signature

    def _layout(self, attrs: Attrs) -> _Layout:
        if faults := list(self._attr_faults(attrs)):
            raise GraphError.of(faults)
        input_dtypes, input_lengths = _expand(self.inputs, attrs)
        output_dtypes, output_lengths = _expand(self.outputs, attrs)
        return input_dtypes, output_dtypes, input_lengths, output_lengths

    def _attr_faults(self, attrs: Attrs) -> Iterator[Diagnostic]:
        for index, (name, kind) in enumerate(self.attr_kinds.items()):
            entry = attrs.entries.get(name)
            if entry is None:
                hint = f"set it to a value of kind {kind}; it has no default"
                yield Diagnostic("missing-attr", f"NodeDef missing attr {name!r} from op {self.name}", hint=hint)
            elif self._accepted.get(name) is not entry:
                if problem := _value_problem(entry, self.definition.attr[index]):
                    yield Diagnostic("bad-attr", problem)
                elif "tensor" not in kind:
                    self._accepted[name] = entry


def _value_problem(entry: Attr, declared: proto.OpDef.AttrDef) -> str | None:
    is_list = declared.type.startswith("list(")
    kind, name = entry.kind, entry.name
    if kind != declared.type and not (is_list and kind in ("list", "")):
        return f"attr {name!r} had value with type {kind or 'nothing'!r} when {declared.type!r} expected"
    items = entry.value if is_list else (entry.value,)
    if "type" in declared.type and (bad := [t for t in items if t.is_ref or t.kind == "invalid"]):
        return f"attr {name!r} must not have the type {bad[0]}"
    if "shape" in declared.type and any(size is not None and size < 0 for dims in items for size in dims or ()):
        return f"attr {name!r} has a dimension below -1"
    if declared.has_minimum and is_list and len(items) < declared.minimum:
        return f"length for attr {name!r} of {len(items)} must be at least minimum {declared.minimum}"
    if declared.has_minimum and kind == "int" and entry.value < declared.minimum:
        return f"value for attr {name!r} of {entry.value} must be at least minimum {declared.minimum}"
    if declared.HasField("allowed_values"):
        allowed = Attr(name, declared.allowed_values).value
        for item in items:
            if isinstance(allowed, tuple) and item not in allowed:
                choices = listing(map(str, allowed))
                return f"value for attr {name!r} of {item!r} is not in the list of allowed values: {choices}"
    return None


def _expand(args: tuple[Arg, ...], attrs: Attrs) -> tuple[tuple[DType, ...], tuple[int | None, ...]]:
    types: list[DType] = []
    lengths: list[int | None] = []
    for arg in args:
        if arg.type_list_attr:
            arg_types = _typing_attr(attrs, arg.type_list_attr, tuple)
        else:
            count = _typing_attr(attrs, arg.number_attr, int) if arg.number_attr else 1
            if not 0 <= count <= MAX_LIST_LENGTH:
                limits = f"between 0 and {MAX_LIST_LENGTH:,}"
                raise GraphError("bad-attr", f"value for attr {arg.number_attr!r} of {count} must be {limits}")
            arg_types = [arg.dtype or _typing_attr(attrs, arg.type_attr, DType)] * count
        types += [dtype.ref for dtype in arg_types] if arg.is_ref else arg_types
        lengths.append(len(arg_types) if arg.is_list else None)
    return tuple(types), tuple(lengths)


def _typing_attr(attrs: Attrs, name: str, expected: type) -> Any:
    """Return the attr that gives an argument its type or length.

    A function's OpDef comes from a file, so its args may name attrs that it does not declare properly.
    """
    value = attrs.get(name)
    if not isinstance(value, expected) or (isinstance(value, tuple) and not all(isinstance(t, DType) for t in value)):
        raise GraphError("missing-attr", f"an argument takes its type or length from attr {name!r}, which gives none")
    return value
