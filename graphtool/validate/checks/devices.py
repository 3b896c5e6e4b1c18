"""Pins to devices that the machine which serves a model may not have."""

from collections.abc import Iterator

from graphtool.diagnostics import Diagnostic
from graphtool.graph.devices import parse_device
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.validate.grouping import grouped, warning
from graphtool.wellformed.devices import is_beyond_mending

_LOCAL_CPU = ("localhost", "0", "0", "CPU", "0")
_CURE = "`edited(clear_devices=True)` removes the pins"


def device_findings(graph: Graph) -> Iterator[Diagnostic]:
    pins = {node: (node.device, body is graph) for body in all_graphs(graph) for node in body if node.device}
    findings = {pin: _finding(*pin) for pin in set(pins.values())}
    return grouped((finding, node) for node, pin in pins.items() if (finding := findings[pin]))


def _finding(text: str, is_top_level: bool) -> Diagnostic | None:
    """A node in a function is placed only if that is called, so its malformed device may do no harm."""
    device = parse_device(text)
    if device is None:
        is_fatal = is_top_level and is_beyond_mending(text)
        message = f"Malformed device specification {text!r}"
        return Diagnostic("bad-device", message, hint=_CURE) if is_fatal else warning("bad-device", message, _CURE)
    if all(part in (None, local) for part, local in zip(device, _LOCAL_CPU)):
        return None
    message = f"it is pinned to {str(device)!r}; without that device TensorFlow says 'Cannot assign a device'"
    return warning("pinned-device", message, _CURE)
