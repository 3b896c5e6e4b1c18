"""Device strings that stop TensorFlow from using a graph at all."""

import re
from collections.abc import Iterable, Iterator

from graphtool.diagnostics import Diagnostic
from graphtool.graph.colocation import colocated_names
from graphtool.graph.devices import parse_device
from graphtool.graph.node import Node

# TensorFlow's Python importer rewrites these parts into ones that its runtime takes.
_MENDED_BY_PYTHON = re.compile(r"(?<![^/])([cgt]pu(:\d+)?|job:)(?![^/])", re.IGNORECASE)


def is_beyond_mending(device: str) -> bool:
    return parse_device(device) is None and parse_device(_MENDED_BY_PYTHON.sub("", device.rstrip())) is None


def device_faults(nodes: Iterable[Node]) -> Iterator[Diagnostic]:
    """Yield each such device once. A colocated node gives up its own at import, so that one does no harm."""
    pinned = (node for node in nodes if node.device and is_beyond_mending(node.device))
    for device, node in {
        node.device: node for node in pinned if set(colocated_names(node.attrs)) <= {node.name}
    }.items():
        message = f"Malformed device specification {device!r}"
        yield Diagnostic("bad-device", message, node.location, "`clear_devices=` removes the pins")
