"""One op's signature, for people."""

import json
from typing import Any

from graphtool_cli.terminal import console, print_line, table


def print_op(document: dict[str, Any]) -> None:
    print_line(f"{document['name']} {document['support']}.")
    print_line("It exports to ONNX." if document["exports"] else "It does not export to ONNX.")
    if document["stateful"]:
        print_line("It is stateful.")
    for meaning in document["trait_meanings"]:
        print_line(f"It {meaning}.")
    if document["retired"]:
        print_line("Only older TensorFlow releases have it.")
    elif document["removed_in"] is not None:
        print_line(f"It was removed in GraphDef version {document['removed_in']}.")
    rows = [(role, arg["name"], arg["type"], "") for role in ("input", "output") for arg in document[f"{role}s"]]
    rows += [("attr", attr["name"], attr["type"], _constraints(attr)) for attr in document["attrs"]]
    if rows:
        console().print(table(("",) * 4, rows))


def _constraints(attr: dict[str, Any]) -> str:
    phrases = {"default": "default {}", "minimum": "at least {}", "allowed": "one of {}"}
    quote = "" if "type" in attr["type"] or "shape" in attr["type"] else '"'
    return "; ".join(
        text.format(json.dumps(attr[key]).replace('"', quote)) for key, text in phrases.items() if key in attr
    )
