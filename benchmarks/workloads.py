"""Graphs of any size. Each goes from the placeholder `x` to `y`, and has a `spare` placeholder to swap in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphtool
from graphtool import Graph, Output

FAN_IN = 1_000
SCOPE_DEPTH = 20


def add(graph: Graph, name: str, op: str, *inputs: Output, **attrs: Any) -> Output:
    return Output(graph.add_node(name, op, inputs, attrs))


def chain(x: Output, size: int, name_of: Callable[[int], str] = "n{}".format) -> Output:
    value = add(x.graph, "first", "Sin", x, T="float32")
    for index in range(size):
        value = Output(x.graph.add_node(name_of(index), ("Sin", "Cos")[index % 2], [value], value.node.attrs))
    return value


def deep_scopes(x: Output, size: int) -> Output:
    """A chain whose scopes form a binary tree."""
    return chain(x, size, lambda index: "s" + "/s".join(f"{index:0{SCOPE_DEPTH}b}"))


def fan_out(x: Output, size: int) -> Output:
    """Every node reads `x`; two levels of sums gather them."""
    graph, attrs = x.graph, add(x.graph, "first", "Sin", x, T="float32").node.attrs
    values = [Output(graph.add_node(f"n{index}", "Sin", [x], attrs)) for index in range(size)]
    groups = [values[start : start + FAN_IN] for start in range(0, size, FAN_IN)]
    sums = [add(graph, f"sum{i}", "AddN", *group, N=len(group), T="float32") for i, group in enumerate(groups)]
    return add(graph, "total", "AddN", *sums, N=len(sums), T="float32")


SHAPES: dict[str, Callable[[Output, int], Output]] = {"chain": chain, "fan-out": fan_out, "deep scopes": deep_scopes}


def write_graph(folder: Path, shape: str, size: int) -> Path:
    graph = Graph()
    x, _ = (add(graph, name, "Placeholder", dtype="float32", shape=(8,)) for name in ("x", "spare"))
    add(graph, "y", "Identity", SHAPES[shape](x, size), T="float32")
    graphtool.save(graph, path := folder / f"{size}.pb")
    return path


def write_loop(folder: Path, holder: str, count: int) -> Path:
    """A v1 loop that writes one row per iteration into a TensorArray or a tensor list."""
    graph = Graph()
    zero, one, size = (add(graph, f"c{n}", "Const", value=v, dtype="int32") for n, v in enumerate((0, 1, count)))
    row = add(graph, "row", "Const", value=[1.0] * 64, dtype="float32")
    if holder == "TensorArray":
        handle = add(graph, "array", "TensorArrayV3", size, dtype="float32")
        empty = Output(handle.node, 1)
    else:
        handle = add(graph, "row_shape", "Const", value=[64], dtype="int32")
        empty = add(graph, "list", "TensorListReserve", handle, size, element_dtype="float32", shape_type="int32")

    def entered(value: Output, *, is_constant: bool = True) -> Output:
        attrs = {"T": value.dtype, "frame_name": "loop", "is_constant": is_constant}
        return add(graph, graph.unique_name("enter"), "Enter", value, **attrs)

    starts = [entered(start, is_constant=False) for start in (zero, empty)]
    merges = [add(graph, f"merge{i}", "Merge", start, start, N=2, T=start.dtype) for i, start in enumerate(starts)]
    go_on = add(graph, "go_on", "LoopCond", add(graph, "less", "Less", merges[0], entered(size), T="int32"))
    switches = [add(graph, f"switch{i}", "Switch", merge, go_on, T=merge.dtype) for i, merge in enumerate(merges)]
    index, state = (Output(switch.node, 1) for switch in switches)
    if holder == "TensorArray":
        written = add(graph, "write", "TensorArrayWriteV3", entered(handle), index, entered(row), state, T="float32")
    else:
        written = add(graph, "write", "TensorListSetItem", state, index, entered(row), element_dtype="float32")
    for merge, value in zip(merges, (add(graph, "count", "AddV2", index, entered(one), T="int32"), written)):
        closing = add(graph, f"next/{merge.node.name}", "NextIteration", value, T=value.dtype)
        graph.update_node(merge.node, inputs=[merge.node.inputs[0], closing])
    full = add(graph, "exit", "Exit", switches[1], T=empty.dtype)
    if holder == "TensorArray":
        add(graph, "y", "TensorArrayConcatV3", handle, full, dtype="float32")
    else:
        add(graph, "y", "TensorListStack", full, handle, element_dtype="float32")
    graphtool.save(graph, path := folder / f"loop{count}.pb")
    return path
