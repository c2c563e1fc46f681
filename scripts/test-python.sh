#!/usr/bin/env bash
# Runs the Python tests that match the marker expression $1. Further arguments go to pytest.
set -uo pipefail
cd "$(dirname "$0")/.."
pytest=(.venv/bin/python -m pytest -m "$1")
shift
(($# == 0)) || exec "${pytest[@]}" "$@"

# The analysis's tests only compute, so they can share the host. The others measure, and would disturb each other.
"${pytest[@]}" --numprocesses 2 --dist loadfile tests/analysis tests/present
status=$?
"${pytest[@]}" --ignore tests/analysis --ignore tests/present && exit $status
