"""From an op's keyword arguments to its input tensors and its attrs, by the rules of its OpDef."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf import text_format

from graphtool import proto
from graphtool.authoring.conversion import as_tensor, literal, own_dtype
from graphtool.authoring.emitting import reached
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import as_shape
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.diagnostics import GraphError, did_you_mean, listing
from graphtool.graph.node import Output
from graphtool.graph.scopes import active_graph
from graphtool.opdefs.attrs import Attr, Attrs
from graphtool.opdefs.spec import Arg, OpSpec, Signature
from graphtool.opdefs.values import FunctionRef, encode_value
from graphtool.ops.traits import REDUCTIONS
from graphtool.tensors.dtypes import DType

# The declared names that TensorFlow's `raw_ops` spell otherwise. Both spellings are taken.
PYTHON_NAMES = {
    **{op: {"reduction_indices": "axis"} for op in REDUCTIONS},
    "ExpandDims": {"dim": "axis"},
    "Select": {"t": "x", "e": "y"},
    "Split": {"split_dim": "axis"},
    "SplitV": {"split_dim": "axis"},
    "Squeeze": {"squeeze_dims": "axis"},
    "Where": {"input": "condition"},
}
_SHAREABLE = frozenset({DType, int, bool, str})


class Arguments:
    """The inputs and attrs of one op. Making it converts the inputs, in the active graph and name scope."""

    def __init__(self, spec: OpSpec, keywords: Mapping[str, Any]) -> None:
        self.spec = spec
        self.inputs: list[Tensor] = []
        self.functions: list[proto.FunctionDef] = []
        self.attrs: dict[str, Any] = {}
        self._fixed_by: dict[str, str] = {}  # The input that gave each inferred attr its value.
        given = self._by_declared_name(keywords)
        for arg in spec.inputs:
            if arg.name not in given:
                raise BuildError("bad-argument", f"no argument for input {arg.name!r} of op {spec.name}")
            self._add_input(arg, given.pop(arg.name))
        for name, kind in spec.attr_kinds.items():
            if name in self._fixed_by:
                if given.get(name) is not None:
                    message = f"attr {name!r} of op {spec.name} is inferred from input {self._fixed_by[name]!r}"
                    raise BuildError("bad-attr", message, hint="leave it out")
            elif given.get(name) is not None or (name not in spec.defaults and name in given and kind == "shape"):
                self.attrs[name] = given[name]
            elif name not in spec.defaults:
                raise BuildError("missing-attr", f"no argument for attr {name!r} of op {spec.name}, of kind {kind}")

    def signature(self) -> Signature:
        """Return the op's signature for these attrs.

        Raises GraphError for an attr of the wrong kind, or with a value that the op does not allow.
        """
        attrs = Attrs([self._attr(name, value) for name, value in self.attrs.items()])
        try:
            return (
                _shared_signature(self.spec, *attrs.entries.values())
                if self._is_plain()
                else self.spec.signature(attrs)
            )
        except GraphError as error:
            found = [fault._replace(message=f"op {self.spec.name}: {fault.message}") for fault in error.diagnostics]
            raise BuildError.of(found) from None

    def _is_plain(self) -> bool:
        return _SHAREABLE.issuperset(map(type, self.attrs.values()))

    def _by_declared_name(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        declared = [*(arg.name for arg in self.spec.inputs), *self.spec.attr_kinds]
        renamed = {python: name for name, python in PYTHON_NAMES.get(self.spec.name, {}).items()}
        given: dict[str, Any] = {}
        for keyword, value in keywords.items():
            name = keyword if keyword in declared else renamed.get(keyword) or keyword.removesuffix("_")
            if name not in declared or name in given:
                hint = did_you_mean(keyword, declared) or f"it takes {listing(declared) or 'none'}"
                message = f"op {self.spec.name} got an unexpected keyword argument {keyword!r}"
                raise BuildError("bad-argument", message, hint=hint)
            given[name] = value
        return given

    def _refusal(self, arg: Arg, problem: str, code: str = "type-mismatch", hint: str | None = None) -> BuildError:
        return BuildError(code, f"input {arg.name!r} of op {self.spec.name} {problem}", hint=hint)

    def _add_input(self, arg: Arg, value: Any) -> None:
        if arg.is_list and (not isinstance(value, list | tuple) or isinstance(value, Output)):
            raise self._refusal(arg, f"must be a list or tuple, not a {type(value).__name__}", "bad-argument")
        items = list(value) if arg.is_list else [value]
        if any(item is None for item in items):
            raise self._refusal(arg, "cannot be None", "bad-argument")
        if arg.number_attr and self._fix(arg.number_attr, len(items), arg) != len(items):
            raise self._length_refusal(arg, len(items), arg.number_attr, self.attrs[arg.number_attr])
        if arg.type_list_attr:
            types = self.attrs.get(arg.type_list_attr) or [self._natural_dtype(arg, item) for item in items]
            fixed = self._fix(arg.type_list_attr, types, arg)
            if len(fixed) != len(items):
                raise self._length_refusal(arg, len(items), arg.type_list_attr, len(fixed))
        else:
            types = [arg.dtype or self._shared_dtype(arg, items)] * len(items)
        for index, (item, dtype) in enumerate(zip(items, types)):
            self.inputs.append(self._converted(arg, item, dtype, f"{arg.name}_{index}" if arg.is_list else arg.name))

    def _fix(self, attr: str, value: Any, arg: Arg) -> Any:
        self._fixed_by.setdefault(attr, arg.name)
        return self.attrs.setdefault(attr, value)

    def _length_refusal(self, arg: Arg, length: int, attr: str, expected: int) -> BuildError:
        problem = f"has length {length}, which must match length {expected} of input {self._fixed_by[attr]!r}"
        return self._refusal(arg, problem, "input-count")

    def _shared_dtype(self, arg: Arg, items: list[Any]) -> DType:
        """Return the dtype of an input that a type attr describes, and fix the attr if this is its first input."""
        dtype: DType | None = self.attrs.get(arg.type_attr) or own_dtype(items)
        if dtype is None and items:
            dtype, *others = dict.fromkeys(self._natural_dtype(arg, item) for item in items)
            if others:
                raise self._refusal(arg, f"has types {[dtype, *others]} that don't all match")
        dtype = dtype or self.spec.defaults.get(arg.type_attr)
        if dtype is None:
            raise self._refusal(arg, f"is an empty list, from which attr {arg.type_attr!r} cannot be inferred")
        self._fix(arg.type_attr, dtype, arg)
        return dtype

    def _natural_dtype(self, arg: Arg, value: Any) -> DType:
        if dtype := own_dtype(value):
            return dtype
        try:
            natural = literal(value)
        except GraphError as error:
            raise self._refusal(arg, f"is no tensor: {error.diagnostics[0].message}", "bad-value") from None
        default: DType | None = self.spec.defaults.get(arg.type_attr)
        allowed = _allowed_values(self.spec, arg.type_attr)
        # As in TensorFlow, the default comes first in a list, and where the op lists no allowed dtypes.
        if default is not None and (arg.is_list or natural.dtype not in allowed):
            try:
                return literal(value, default).dtype
            except GraphError:
                pass  # The attr's check names the dtypes that are allowed.
        return natural.dtype

    def _converted(self, arg: Arg, value: Any, dtype: DType, name: str) -> Tensor:
        if dtype.kind == "resource" and hasattr(value, "handle"):
            value = value.handle
        found, source = own_dtype(value), self._fixed_by.get(arg.type_attr or arg.type_list_attr)
        wanted = f"type {dtype}" + (f" of input {source!r}" if source not in (None, arg.name) else "")
        if found not in (None, dtype):
            raise self._refusal(arg, f"has type {found} that does not match {wanted}", hint="use graphtool.cast")
        if dtype.is_quantized and found is None and not isinstance(value, np.ndarray | np.generic):
            raise self._refusal(arg, f"must have {wanted}", "bad-value", "give graphtool.constant(value, dtype)")
        try:
            tensor = as_tensor(value, dtype, name)
        except GraphError as error:
            if error.code != "bad-value":
                raise
            raise self._refusal(arg, f"must have {wanted}: {error.diagnostics[0].message}", "bad-value") from None
        if arg.is_ref and not tensor.dtype.is_ref:
            raise self._refusal(arg, f"must be a ref, such as the output of VariableV2, but has type {dtype}")
        if isinstance(tensor, EagerTensor) and (graph := active_graph()) and graph.function_name is None:
            return reached(tensor, name)
        return tensor

    def _attr(self, name: str, value: Any) -> Attr:
        kind = self.spec.attr_kinds[name]
        try:
            if type(value) in _SHAREABLE and kind not in ("shape", "tensor"):
                return _shared_attr(name, kind, value)
            if isinstance(value, proto.AttrValue):
                return Attr(name, value)
            if kind.startswith("list(") and isinstance(value, list | tuple):
                return Attr(name, encode_value([self._attr_item(item, kind[5:-1]) for item in value], kind))
            return Attr(name, encode_value(self._attr_item(value, kind), kind))
        except (GraphError, text_format.ParseError) as error:
            raise BuildError("bad-attr", f"attr {name!r} of op {self.spec.name}: {error}") from None

    def _attr_item(self, value: Any, kind: str) -> Any:
        if kind == "shape":
            return as_shape(value)
        if kind == "tensor" and isinstance(value, str):
            return text_format.Parse(value, proto.TensorProto())
        if kind == "func" and isinstance(value, proto.NameAttrList):
            return FunctionRef(value.name, dict(value.attr))
        if kind == "func" and hasattr(value, "definitions"):
            self.functions += value.definitions
            return value.name
        return value


@lru_cache(maxsize=4096, typed=True)
def _shared_attr(name: str, kind: str, value: Any) -> Attr:
    return Attr(name, encode_value(value, kind))


@lru_cache(maxsize=4096)
def _shared_signature(spec: OpSpec, *entries: Attr) -> Signature:
    """Nodes that share their attrs also share the work of checking, inferring and running them."""
    return spec.signature(Attrs(entries))


def _allowed_values(spec: OpSpec, name: str) -> tuple[Any, ...]:
    return next((Attr(name, attr.allowed_values).value for attr in spec.definition.attr if attr.name == name), ())
