#!/bin/sh
# Put preprocessing in front of a trained digit classifier, copy the classifier onto another input, and run both.
# Usage: samples/demo.sh [OUTPUT_FOLDER]      (installs graphtool into .venv if it is not on PATH)
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
models=$root/samples/models
out=${1:-$root/out}

if ! command -v graphtool >/dev/null; then
    python3 -m venv "$root/.venv"
    "$root/.venv/bin/pip" install --quiet --editable "$root"
    PATH=$root/.venv/bin:$PATH
fi

set -x
graphtool inspect "$models/digits.pb"
graphtool import "$models/digits.pb" --into "$models/preprocess.pbtxt" --name net --map pixels=scaled -o "$out/joined.pb"
graphtool copy "$out/joined.pb" net/digit --swap scaled=inverted --scope dark -o "$out/both.pb"
graphtool run "$out/both.pb" --feed scans="$models/scans.npy" --fetch net/digit:0
graphtool run "$out/both.pb" --feed scans="$models/dark_scans.npy" --fetch dark/net/digit:0
