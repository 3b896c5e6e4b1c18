"""Drawing a graph: the library's entry point."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

from graphtool.diagnostics import Diagnostic, UsageError
from graphtool.formats.outputs import replacing_output
from graphtool.graph.calls import called_functions, callee
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.node import Node, Output
from graphtool.model.idle_functions import drop_functions
from graphtool.model.inlining import inline_calls
from graphtool.model.signatures import default_signature_key, signature_keys
from graphtool.system.collector import collector_paused
from graphtool.view import layout
from graphtool.view.captions import caption
from graphtool.view.composing import compose
from graphtool.view.dot import to_dot
from graphtool.view.folding import FEWEST_BOXES, MOST_BOXES, Folding
from graphtool.view.formats import format_of
from graphtool.view.grouping import Group, root_group
from graphtool.view.marks import Marks
from graphtool.view.mermaid import to_mermaid
from graphtool.view.models import served_model, stored_model
from graphtool.view.naming import layer_in_model, locate, node_in_model
from graphtool.view.page.document import to_page
from graphtool.view.scene import Scene
from graphtool.view.selection import find_item, has_scope, in_scope, neighbourhood

_SAVER_FUNCTION = "__inference__traced_"


@collector_paused()
def draw(
    graph: Graph,
    *,
    against: Graph | None = None,
    function: str | None = None,
    scope: str | None = None,
    around: ElementLike | Iterable[ElementLike] = (),
    radius: int = 2,
    expand: str | Iterable[str] = (),
    max_boxes: int | None = None,
    inline: bool = False,
    constants: bool = False,
    faults: bool = True,
    horizontal: bool = False,
    signature: str | None = None,
    stored: bool = False,
    reword: Callable[[Diagnostic], Diagnostic] | None = None,
) -> Picture:
    """Return a picture of a graph, valid or not, with as many scopes folded as keeps it readable.

    It shows the model: what `signature`, or else the default one or the likely predictions, executes, with calls opened
    into their layers. `stored` shows instead all of the top level as the file has it, with its savers and optimizers.

    `against` is an earlier version, whose differences are coloured. `function` draws that function's body. `scope`
    keeps one scope, and `around` what is within `radius` edges of some nodes. `expand` opens scopes, and `max_boxes`
    opens all that fits in that many boxes. `inline` is `stored` with function bodies in place of their calls, and
    `constants` gives each constant its own box. `faults` marks what `validate` finds, each passed through `reword` if
    that is given. A node or scope may be one that the signature executes inside a function. Raises GraphError for a
    name that the graph lacks, and UsageError for a number out of range.

        draw(load("new.pb"), against=load("old.pb")).save("changes.svg")
    """
    if max_boxes is not None and not FEWEST_BOXES <= max_boxes <= MOST_BOXES:
        raise UsageError(
            "bad-argument", f"a picture may have {FEWEST_BOXES} to {MOST_BOXES:,} boxes, not {max_boxes:,}"
        )
    if radius < 0:
        raise UsageError("bad-argument", f"the radius must be 0 or more, not {radius}")
    if inline and function is not None:
        raise UsageError("bad-argument", "either inline the functions or draw one of them, not both")
    if function is None:
        function = graph.function_name
    opened = [expand] if isinstance(expand, str) else list(expand)
    focus = _names(graph if function in (None, graph.function_name) else graph.library[function].body, around)
    key = (
        signature or default_signature_key(graph.library.owner) or next(iter(signature_keys(graph.library.owner)), None)
    )
    marks = None
    # A part of a graph without calls is drawn as it is stored, so that a node has all of its readers.
    if not (stored or inline) and function is None and (not (focus or scope) or any(map(callee, graph))):
        marks = Marks(graph, against and against.library.owner, faults=faults, reword=reword)
        model = served_model(marks, stored_model(marks, key))
        scene = Scene(marks, model)
        layer = scope and layer_in_model(model, scope)
        centres = list(filter(None, (node_in_model(graph, model, name) for name in focus)))
        layers = [layer_in_model(model, name) or name for name in opened]
        if (scope is None or layer) and len(centres) == len(focus) and all(has_scope(scene, name) for name in layers):
            scene.count_costs()
            return _picture(
                scene, layer, centres, radius, layers, max_boxes, constants=constants, horizontal=horizontal
            )
    if function is None:
        scopes = opened if scope is None else [scope, *opened]
        function, inline, names = locate(graph, focus, scopes, signature=signature, inline=inline)
        focus, opened = ([names.get(name, name) for name in given] for given in (focus, opened))
        scope = scope and names.get(scope, scope)
    graph, against = _whole_model(graph, inline), against and _whole_model(against, inline)
    if function is not None:
        graph.library.definition(function)  # A wrong name is refused before the slow work.
    marks = marks if marks and not inline else Marks(graph, against, faults=faults, reword=reword)
    scene = Scene(marks, stored_model(marks, key) if function is None else function)
    return _picture(scene, scope, focus, radius, opened, max_boxes, constants=constants, horizontal=horizontal)


def _picture(
    scene: Scene,
    scope: str | None,
    focus: list[str],
    radius: int,
    opened: list[str],
    max_boxes: int | None,
    *,
    constants: bool,
    horizontal: bool,
) -> Picture:
    centres = [find_item(scene, name) for name in focus]
    for centre in centres:
        centre.is_focus = True
    if not constants:
        scene.tuck_constants()
    items = [item for item in scene.items.values() if item.host is item]
    if scope is not None:
        items = list(filter(in_scope(scene, scope).__contains__, items))
    if centres:
        items = list(filter(neighbourhood(scene, centres, radius).__contains__, items))
    expanded = {item for name in opened for item in in_scope(scene, name)}
    return Picture(
        scene, root_group(items), Folding(max_boxes, expanded), horizontal=horizontal, counts_only=bool(centres)
    )


def _whole_model(graph: Graph, inline: bool) -> Graph:
    graph = graph.library.owner
    if inline:
        graph = graph.clone()
        inline_calls(graph, keep=lambda call: any(_SAVER_FUNCTION in f.name for f in called_functions(call)))
        drop_functions(graph, graph.library)
    return graph


def _names(graph: Graph, elements: Any) -> list[str]:
    is_one = isinstance(elements, str | Node | Output) or hasattr(elements, "as_graph_element")
    many = [elements] if is_one else elements
    return [each if isinstance(each, str) else graph.node(each).name for each in many]


class Picture:
    """A drawn graph, which a notebook displays. SVG, PNG and HTML raise UsageError without the `view` extra."""

    def __init__(self, scene: Scene, root: Group, folding: Folding, *, horizontal: bool, counts_only: bool) -> None:
        self._scene = scene
        self._root = root
        self._horizontal = horizontal
        self._sheet = compose(scene, root, folding, outsiders=not counts_only)
        self._sheet.notes = caption(scene, root, self._sheet)

    @property
    def notes(self) -> list[str]:
        """The caption, which tells what was folded or left out."""
        return list(self._sheet.notes)

    def dot(self) -> str:
        return to_dot(self._sheet, horizontal=self._horizontal)

    def mermaid(self) -> str:
        return to_mermaid(self._sheet, horizontal=self._horizontal)

    def svg(self) -> str:
        return layout.to_svg(self.dot())

    def png(self) -> bytes:
        return layout.to_png(self.dot())

    def html(self) -> str:
        """Return a page that needs no other file. Raises GraphError past its limit on nodes."""
        return to_page(self._scene, self._root, self._sheet, horizontal=self._horizontal)

    def encoded(self, to: str) -> bytes:
        """Return the file of a format: "svg", "png", "html", "dot" or "mermaid"."""
        content: str | bytes = getattr(self, format_of("", to))()
        return content.encode() if isinstance(content, str) else content

    def save(self, path: str | os.PathLike[str], *, to: str | None = None) -> None:
        """Write the format that `to` or else the suffix names, whole or not at all."""
        content = self.encoded(format_of(path, to))
        with replacing_output(path, "a picture") as draft:
            draft.write_bytes(content)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        if find_spec("pygraphviz") is None:
            return {"text/vnd.mermaid": self.mermaid()}
        return {"image/svg+xml": self.svg()}
