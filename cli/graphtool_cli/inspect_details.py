"""How `inspect` prints the answers to its options: whole, and one unbroken line per item."""

from typing import Any

from graphtool.diagnostics import listing
from graphtool_cli.terminal import print_columns, print_line, print_note

Description = dict[str, Any]
_DEEPEST_INDENT = 40


def type_cells(tensor: Description) -> tuple[str, str]:
    from graphtool.tensors import format_shape

    return tensor["dtype"] or "?", format_shape(tensor["shape"])


def print_tensors(tensors: dict[str, Description]) -> None:
    print_columns(("tensor", "dtype", "shape"), [(name, *type_cells(tensor)) for name, tensor in tensors.items()])


def print_matches(matches: list[Description]) -> None:
    if not matches:
        print_note("no node matches")
        return
    rows = [
        (name, match["op"], match["function"] or "", "yes" if match["served"] else "no")
        for match in matches
        for name in (match["references"] if match["served"] else [match["name"]])
    ]
    headers = ("name", "op", "function", "served")[: 4 if any(match["function"] for match in matches) else 2]
    print_columns(headers, [row[: len(headers)] for row in rows])


def print_node(node: Description) -> None:
    from graphtool.inspection import attr_text

    print_line(f"{node['name']} ({node['op']})")
    notes = {
        "in function": node["function"],
        "on device": node["device"],
        "colocated with": listing(node["colocation"]),
        "waits for": listing(node["control_inputs"]),
        "awaited by": listing(node["control_consumers"]),
    }
    for label, text in notes.items():
        if text:
            print_line(f"  {label} {text}")
    outputs = node["outputs"]
    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("attr", "kind", "value"): [(key, attr["kind"], attr_text(attr)) for key, attr in node["attrs"].items()],
        ("input", "dtype", "shape", "op"): [(t["name"], *type_cells(t), t["op"]) for t in node["inputs"]],
        ("output", "dtype", "shape"): [(tensor["name"], *type_cells(tensor)) for tensor in outputs],
        ("consumer", "op", "reads"): [(c["name"], c["op"], t["name"]) for t in outputs for c in t["consumers"]],
    }
    for headers, rows in tables.items():
        if rows:
            print_line("")
            print_columns(headers, rows)


def print_objects(objects: list[Description]) -> None:
    if not objects:
        print_note("there is no object graph: only TensorFlow 2 SavedModels and object checkpoints have one")
    for item in objects:
        if item["kind"] == "alias":
            what = f"same as #{item['id']}"
        else:
            layout = type_cells(item) if "dtype" in item else ()
            what = " ".join(filter(None, (f"#{item['id']}", item["kind"], item["label"], *layout)))
        print_line(f"{'  ' * min(item['depth'], _DEEPEST_INDENT)}{item['name'] or 'root'}: {what}")
