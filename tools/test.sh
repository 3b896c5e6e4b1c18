#!/bin/sh
# Install the project with its test tools into a virtual environment ($VENV, or .venv), and run the tests.
set -eu
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}
[ -d "$venv" ] || python3 -m venv "$venv"
. "$venv/bin/activate"
pip install --quiet --editable '.[test]'
exec pytest --numprocesses auto "$@"
