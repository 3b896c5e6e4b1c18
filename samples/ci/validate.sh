#!/bin/sh
# Fail a CI job if any model in a folder is broken, unsafe, or would not load on the oldest server in use.
# Usage: validate.sh MODELS_FOLDER [REPORT.xml]
set -eu
models=${1:?usage: validate.sh MODELS_FOLDER [REPORT.xml]}
report=${2:-graphtool-report.xml}

graphtool validate "$models" --strict --run --target "${TARGET:-tf2.15}" --jobs 0 --format junit --out "$report"
