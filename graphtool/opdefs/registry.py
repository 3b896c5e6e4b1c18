"""The ops that TensorFlow registers, and those that the user adds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError, listing
from graphtool.opdefs.spec import OpSpec

# The graph version of the TensorFlow that `lists/current.pb` was recorded from.
GRAPH_VERSION = 2474

LISTS = Path(__file__).with_name("lists")
DROPPED = "dropped"  # As the summary of an op in a release's list, it marks one that the release before had.
# An OpList has no field for what a whole runtime does, so the summary of its NoOp says this.
IGNORES_UNKNOWN_ATTRS = "ignores unknown attrs"
_specs: dict[str, OpSpec] = {}


@cache
def bundled_ops(name: str) -> dict[str, proto.OpDef]:
    """Return one of the lists in `schemas/ops`, by op name."""
    return {op.name: op for op in proto.OpList.FromString((LISTS / f"{name}.pb").read_bytes()).op}


def release_order(release: str) -> list[int]:
    return [int(part) for part in release.removeprefix("tf").split(".")]


def releases() -> list[str]:
    """Return the TensorFlow releases whose ops are bundled, oldest first."""
    return sorted((path.stem for path in LISTS.glob("tf*.pb")), key=release_order)


def release_ops(release: str) -> proto.OpList:
    """Return the ops of a bundled release, such as "tf1.15". A patch number is ignored: patches change no ops."""
    name = "tf" + ".".join(release.lower().removeprefix("tf").split(".")[:2])
    if name not in releases():
        hint = f"the bundled ones are {listing(releases())}; for another, give its OpList with `consumer_ops=`"
        raise UsageError("unknown-target", f"no op list is bundled for {release!r}", hint=hint)
    ops: dict[str, proto.OpDef] = {}
    for step in releases()[: releases().index(name) + 1]:  # Each list holds the changes since the one before.
        ops |= bundled_ops(step)
    return proto.OpList(op=[ops[op] for op in sorted(ops) if ops[op].summary != DROPPED])


def as_op_list(consumer: str | proto.OpList) -> proto.OpList:
    """Return the ops of a runtime that is given as an OpList or as the name of a bundled release."""
    return release_ops(consumer) if isinstance(consumer, str) else consumer


def find_op(name: str) -> OpSpec | None:
    """Return a current, custom or retired op."""
    spec = _specs.get(name)
    if spec is None:
        if definition := bundled_ops("current").get(name):
            spec = _specs[name] = OpSpec(definition)
        elif definition := bundled_ops("retired").get(name):
            spec = _specs[name] = OpSpec(definition, is_retired=True)
    return spec


def op_names() -> list[str]:
    """Return the names of the current and custom ops, sorted."""
    return sorted(bundled_ops("current").keys() | {name for name, spec in _specs.items() if not spec.is_retired})


def register_op(definition: proto.OpDef) -> OpSpec:
    """Add a custom op, or replace one. TensorFlow's own ops stay as they are, so a whole OpList can be registered."""
    if not definition.name:
        raise GraphError("bad-op-definition", "an OpDef has no name")
    if definition.name not in bundled_ops("current"):
        _specs[definition.name] = OpSpec(proto.OpDef.FromString(definition.SerializeToString()))
    spec = find_op(definition.name)
    assert spec is not None
    return spec


def custom_ops() -> proto.OpList:
    """Return the ops that the user has added."""
    added = (spec for name, spec in _specs.items() if not spec.is_retired and name not in bundled_ops("current"))
    return proto.OpList(op=[spec.definition for spec in added])


@contextmanager
def extra_ops(ops: proto.OpList) -> Iterator[None]:
    """Add custom ops for the length of the block. It affects every thread."""
    before = {definition.name: _specs.get(definition.name) for definition in ops.op}
    try:
        for definition in ops.op:
            register_op(definition)
        yield
    finally:
        for name, spec in before.items():
            if spec is None:
                _specs.pop(name, None)
            else:
                _specs[name] = spec
