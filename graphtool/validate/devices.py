"""Pins to devices that the machine which serves a model may not have."""

from collections.abc import Iterator

from graphtool.diagnostics import Diagnostic
from graphtool.graph.devices import parse_device
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.validate.grouping import grouped, warning

_LOCAL_CPU = ("localhost", "0", "0", "CPU", "0")
_CURE = "`graphtool edit --clear-devices` removes the pins"


def device_warnings(graph: Graph) -> Iterator[Diagnostic]:
    pinned = [node for body in all_graphs(graph) for node in body if node.device]
    findings = {text: _finding(text) for text in {node.device for node in pinned}}
    return grouped((finding, node) for node in pinned if (finding := findings[node.device]))


def _finding(text: str) -> Diagnostic | None:
    device = parse_device(text)
    if device is None:
        return warning("pinned-device", f"Malformed device specification {text!r}", _CURE)
    if all(part in (None, local) for part, local in zip(device, _LOCAL_CPU)):
        return None
    message = f"it is pinned to {str(device)!r}; without that device TensorFlow says 'Cannot assign a device'"
    return warning("pinned-device", message, _CURE)
