#!/bin/sh
# Import a classifier behind its preprocessing, swap a tensor, query the result and export it to ONNX.
# Then give a trained SavedModel a JPEG input, chain a second one behind it, and serve a copy with one layer swapped.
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
graphtool import "$models/digits.pb" --into "$models/preprocess.pbtxt" --name net --map pixels=scaled --prune -o "$out/joined.pb"
graphtool copy "$out/joined.pb" net/digit --swap net/hidden/Relu=net/hidden/BiasAdd -o "$out/swapped.pb"
graphtool query "$out/joined.pb" --match 'BiasAdd(MatMul(*, *), *)'
graphtool convert "$out/joined.pb" -o "$out/joined.onnx" --check

graphtool inspect "$models/features"
graphtool edit "$models/features" --decode-images image=0,1 -o "$out/photos"
graphtool chain "$out/photos" "$models/head" -o "$out/classifier"
graphtool copy "$out/classifier" digit --swap hidden/Relu=hidden/BiasAdd --as-signature linear -o "$out/both"
graphtool run "$out/both" --signature serving_default --feed image=@"$models/two.jpg"
graphtool run "$out/both" --signature linear --feed image=@"$models/two.jpg"
