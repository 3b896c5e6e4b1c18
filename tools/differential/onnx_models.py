"""Export whole models to ONNX, and hold ONNX Runtime and OpenVINO to TensorFlow's results.

    python -m tools.differential.onnx_models FOLDER [MODEL]...

FOLDER is one that `whole_models` has filled. Needs the onnx extra and OpenVINO, but not TensorFlow.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import openvino

import graphtool
from graphtool.compare.arrays import compare_arrays
from graphtool.export.running import run_once
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.npz import read_npz

Arrays = Mapping[str, Array]
_TOLERANCE = 1e-3  # Times the largest element of a result, or 1.
_SHOWN_OPS = ("Conv", "Gelu", "GRU", "LayerNormalization", "Loop", "LSTM", "Transpose")
# What a model must be made of, by the start of its name. The one Transpose is that of the input.
_WANTED_OPS = {
    "ConvNeXt": {"Gelu": 18, "LayerNormalization": 23},
    "transformer": {"Gelu": 2, "LayerNormalization": 4},
    "unmasked": {"GRU": 2, "LSTM": 3},
    **{name: {"Transpose": 1} for name in ("Dense", "Efficient", "Inception", "Mobile", "NAS", "ResNet", "VGG")},
}
_KNOWN = {(name, "export"): "ONNX lacks its string ops" for name in ("text-layers", "text-tables")}


def run_in_openvino(path: Path, feeds: Arrays) -> Arrays:
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = compiled(dict(feeds))
    return {name: results[output] for output in compiled.outputs for name in output.get_names()}


RUNTIMES: dict[str, Callable[[Path, Arrays], Arrays]] = {"ONNX Runtime": run_once, "OpenVINO": run_in_openvino}


def difference(results: Arrays, expected: Arrays) -> str | None:
    for key, wanted in expected.items():
        found, wanted = as_array(results[key]), as_array(wanted)
        if found.dtype != wanted.dtype:
            return f"{key} is {found.dtype}, not {wanted.dtype}"
        scale = float(np.abs(wanted).max(initial=1)) if wanted.dtype.kind == "f" else 0
        if mismatch := compare_arrays(found, wanted, rtol=0, atol=_TOLERANCE * scale):
            return f"{key}: {mismatch.description}"
    return None


def largest_error(results: Arrays, expected: Arrays) -> float:
    """Return it in the tolerance's unit."""
    floats = {key: wanted for key, wanted in expected.items() if wanted.dtype.kind == "f"}
    errors = (np.abs(results[key] - x).max(initial=0) / np.abs(x).max(initial=1) for key, x in floats.items())
    return float(max(errors, default=0))


def check_model(folder: Path, path: Path) -> dict[str, str | None]:
    """Export a model to `path`, and return the fault of each step, or None."""
    try:
        exported = graphtool.to_onnx(graphtool.load(folder / "model"), signature="serving_default")
    except graphtool.GraphError as error:
        return {"export": " ".join(str(error).split())}
    exported.save(path)
    ops = Counter(node.op_type for node in exported.model.graph)
    shown = "".join(f", {ops[op]} {op}" for op in _SHOWN_OPS if ops[op])
    print(f"{folder.name}: {ops.total()} nodes{shown}", flush=True)
    feeds, expected = (dict(read_npz(folder / f"{stem}.npz")) for stem in ("feeds", "expected"))
    wanted = next((counts for start, counts in _WANTED_OPS.items() if folder.name.startswith(start)), {})
    misfits = [f"it has {ops[op]} {op}, not {count}" for op, count in wanted.items() if ops[op] != count]
    faults: dict[str, str | None] = {"export": None, "fusion": "; ".join(misfits) or None}
    for runtime, run in RUNTIMES.items():
        try:
            results = run(path, feeds)
        except Exception as error:  # The runtimes' errors share no other base class.
            faults[runtime] = " ".join(str(error).split())
            continue
        faults[runtime] = difference(results, expected)
        if faults[runtime] is None:
            print(f"  {runtime} agrees within {largest_error(results, expected):.0e}", flush=True)
    return faults


def main(root: str, *names: str) -> bool:
    """Return whether any model failed for a reason that is not known."""
    folders = [Path(root, name) for name in names] or sorted(each.parent for each in Path(root).glob("*/expected.npz"))
    passed, has_failed = Counter[str](), not folders
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            faults = check_model(folder, Path(scratch, "model.onnx"))
        for step, fault in faults.items():
            passed[step] += fault is None
            if fault is not None:
                reason = _KNOWN.get((folder.name, step))
                has_failed |= reason is None
                print(f"{folder.name} fails in {step}{f', as {reason}' if reason else ''}: {fault}", flush=True)
    agreeing = ", ".join(f"{passed[runtime]} agree in {runtime}" for runtime in RUNTIMES)
    print(f"{len(folders)} models: {passed['export']} export, {agreeing}")
    return has_failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
