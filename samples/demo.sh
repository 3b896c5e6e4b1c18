#!/bin/sh
# Give a trained SavedModel a JPEG input, chain a second one behind it, and serve a copy with one layer swapped.
# Then export the two models, chained, to ONNX.
# Usage: samples/demo.sh [OUTPUT_FOLDER]      (installs graphtool into .venv if it is not on PATH)
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
models=$root/samples/models
out=${1:-$root/out}

if ! command -v graphtool >/dev/null; then
    python3 -m venv "$root/.venv"
    "$root/.venv/bin/pip" install --quiet --editable "${root}[image,onnx]"
    PATH=$root/.venv/bin:$PATH
fi

set -x
graphtool inspect "$models/features"
graphtool edit "$models/features" --decode-images image=0,1 -o "$out/photos"
graphtool chain "$out/photos" "$models/head" -o "$out/classifier"
graphtool copy "$out/classifier" digit --swap hidden/Relu=hidden/BiasAdd --as-signature linear -o "$out/both"
graphtool run "$out/both" --signature serving_default --feed image=@"$models/two.jpg"
graphtool run "$out/both" --signature linear --feed image=@"$models/two.jpg"
graphtool chain "$models/features" "$models/head" -o "$out/digits"
graphtool convert "$out/digits" -o "$out/digits.onnx" --check
