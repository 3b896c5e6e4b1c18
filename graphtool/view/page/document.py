"""One HTML file that holds the first sheet, a sheet for each folded group and function, and every node's details."""

import base64
import gzip
import hashlib
import html
import json
from importlib.resources import files
from string import Template

from graphtool.diagnostics import printable
from graphtool.system.collector import collector_paused
from graphtool.view.grouping import Group
from graphtool.view.page.nodes import describe_nodes
from graphtool.view.page.overview import describe_model
from graphtool.view.page.sheets import PageSheets
from graphtool.view.scene import Scene
from graphtool.view.sheet import Sheet

_SCRIPTS = ("dom", "model", "viewport", "canvas", "weights", "panel", "search", "page")  # Each needs those before it.


@collector_paused()
def to_page(scene: Scene, root: Group, first: Sheet, *, horizontal: bool) -> str:
    """The model's text travels as compressed data, and the page's policy lets it load nothing and run nothing else."""
    origin = scene.marks.graph.origin
    path = origin and origin.path
    title = printable((path.parent if origin.format == "savedmodel" else path).name) if origin and path else "graph"
    sheets = PageSheets(scene, root, first, horizontal=horizontal)
    data = {"title": title, **sheets.describe(), **describe_model(sheets), **describe_nodes(sheets)}
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), compresslevel=4, mtime=0)
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("page.html")).substitute(
        title=html.escape(title),
        style=_asset("page.css"),
        data=base64.b64encode(packed).decode(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files("graphtool.view.assets") / name).read_text(encoding="utf-8")
