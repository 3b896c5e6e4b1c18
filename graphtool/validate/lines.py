"""The lines on which a text or JSON graph defines its nodes and functions. Protobuf's parser does not keep them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from graphtool.diagnostics import Diagnostic
from graphtool.diagnostics.findings import relocated
from graphtool.formats.source import read_bytes
from graphtool.formats.text_values import STRING, string_bytes
from graphtool.formats.textual import decode_text
from graphtool.graph.origin import Origin

_TOKEN = re.compile(rf"#[^\n]*|{STRING}|\w++|[{{}}<>\[\]]")
_NODES = ("node", "node_def", "nodeDef")
_META_GRAPHS = ("meta_graphs", "metaGraphs")

Key = tuple[str | None, str | None]  # A function's name or None, and a node's name or None for the function itself.


def with_lines(findings: list[Diagnostic], origin: Origin) -> list[Diagnostic]:
    """Return the findings with the line of each one's node or function, if the graph's file is text."""
    if origin.path is None or origin.packed or origin.encoding not in ("text", "json") or not origin.path.is_file():
        return findings
    if not any(finding.location.node or finding.location.function for finding in findings):
        return findings
    lines: dict[Key, list[int]] = {}
    for key, line in _definitions(decode_text(read_bytes(origin.path)), origin):
        lines.setdefault(key, []).append(line)

    def placed(finding: Diagnostic) -> Diagnostic:
        where = finding.location
        found = lines.get((where.function, where.node)) or lines.get((where.function, None))
        if found is None or where.file is not None:
            return finding
        is_repeat = finding.code in ("duplicate-name", "function-conflict") and len(found) > 1
        return finding._replace(location=where._replace(line=found[is_repeat]))

    return [relocated(finding, placed) for finding in findings]


@dataclass
class _Block:
    """An open message, or list of messages."""

    field_name: str
    line: int
    is_list: bool = False
    name: str | None = None
    nodes: list[tuple[str | None, int]] = field(default_factory=list)  # A function's name may come after them.


def _definitions(text: str, origin: Origin) -> Iterator[tuple[Key, int]]:
    meta_graphs_before = 0
    for block, outer in _closed_messages(text, is_json=origin.encoding == "json"):
        if block.field_name in _META_GRAPHS:
            meta_graphs_before += 1
        elif meta_graphs_before != origin.position:
            continue
        elif block.field_name == "node":
            yield (None, block.name or ""), block.line
        elif block.field_name in _NODES:
            outer.nodes.append((block.name or "", block.line))
        elif block.field_name == "signature":
            outer.name = block.name
        elif block.field_name == "function" and block.name is not None:
            yield from (((block.name, name), line) for name, line in [(None, block.line), *block.nodes])


def _closed_messages(text: str, *, is_json: bool) -> Iterator[tuple[_Block, _Block]]:
    """Yield each message as it ends, with the message that it is in. The text is known to parse."""
    stack = [_Block("", 1)]
    line, counted, previous = 1, 0, ""
    for match in _TOKEN.finditer(text):
        token, top = match[0], stack[-1]
        if token in ("{", "<", "["):
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            stack.append(_Block(top.field_name if top.is_list else previous, line, token == "["))
        elif token in ("}", ">", "]") and len(stack) > 1:
            stack.pop()
            if not top.is_list:
                yield top, stack[-2] if stack[-1].is_list else stack[-1]
        elif token[0] in "\"'" and previous == "name" and top.name is None:
            top.name, token = _unquoted(token, is_json=is_json), ""
        if not token.startswith("#"):
            previous = token.strip('"') if is_json else token


def _unquoted(token: str, *, is_json: bool) -> str:
    if is_json:
        return str(json.loads(token))
    return string_bytes(token).decode(errors="replace") if "\\" in token else token[1:-1]
