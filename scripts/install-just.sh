#!/usr/bin/env bash
# Puts a built `just` where `cargo install` would, without the minutes that compiling it takes.
set -euo pipefail
bin=${CARGO_HOME:-$HOME/.cargo}/bin
unpacked=$(mktemp -d)
trap 'rm -r "$unpacked"' EXIT

# conda-forge builds it from source. PyPI's rust-just, which just's manual lists, is for hosts without conda.
if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --yes --quiet --prefix "$unpacked/just" --override-channels --channel conda-forge just >&2
else
    python3 -m pip install --quiet --disable-pip-version-check --only-binary :all: --target "$unpacked/just" rust-just==1.48.1 >&2
fi
install -D "$unpacked/just/bin/just" "$bin/just"
echo "$bin/just"
