#!/usr/bin/env bash
# Builds the wheel and the static binaries into dist/, and checks them as a user would meet them:
# each binary measures with an empty environment, and the wheel, newly installed, analyses its run.
set -euo pipefail
cd "$(dirname "$0")/.."
command -v cargo >/dev/null || PATH=$HOME/.cargo/bin:$PATH

host=$(uname -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
staged=$scratch/dist
venv=$scratch/venv

fail() {
    echo "error: $*" >&2
    exit 1
}

build_wheel() {
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check 'maturin>=1.9,<2'
    "$venv/bin/maturin" build --release --locked --strip --out "$staged"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$staged"/*.whl
}

# build_static ARCHITECTURE [TOOLCHAIN COMMAND...]
build_static() {
    local architecture=$1 target=$1-unknown-linux-gnu
    shift
    RUSTFLAGS='-C target-feature=+crt-static -C strip=symbols' \
        "$@" cargo build --release --locked --target "$target" --target-dir target/static
    cp "target/static/$target/release/spinwatt" "$staged/spinwatt-$architecture"
}

# check_static ARCHITECTURE [EMULATOR]
check_static() {
    local name=spinwatt-$1 run=$scratch/run-$1 experiment=wake
    shift
    local alone=(env -i SPINWATT_LOCK="$scratch/lock" "$@" "$staged/$name")
    (($(nproc) > 1)) || experiment=storm

    [[ $(readelf --program-headers "$staged/$name") != *INTERP* ]] || fail "$name is not static"
    [[ $("${alone[@]}" loops --json) == *"static binary cannot load a plugin"* ]] ||
        fail "$name does not say that it cannot load plugins"
    "${alone[@]}" measure $experiment --meter simulated --rounds 2 --window 20ms --settle 10ms --out "$run" \
        >"$run.log" 2>&1 || fail "$name does not measure: $(cat "$run.log")"
    env -u PYTHONPATH -u SPINWATT_PYTHON "$venv/bin/spinwatt" analyze "$run" >"$run.log" 2>&1 ||
        fail "the wheel does not analyse the run of $name: $(cat "$run.log")"
    grep -q sched_yield "$run/results/$experiment.csv" || fail "the run of $name has no results"
    echo "$name measures, and the wheel analyses its run" >&2
}

build_wheel
build_static "$host"
check_static "$host"
if [[ $host == aarch64 ]]; then
    echo "warning: no x86-64 binary: build that on an x86-64 host" >&2
else
    build_static aarch64 scripts/arm-toolchain.sh --build-only
    # shellcheck disable=SC2016 # The toolchain script sets the variable.
    emulator=$(scripts/arm-toolchain.sh sh -c 'command -v "$SPINWATT_TEST_RUNNER"')
    check_static aarch64 "$emulator"
fi

(cd "$staged" && sha256sum spinwatt-* >SHA256SUMS)
mkdir -p dist
rm -f dist/spinwatt-*.whl
cp "$staged"/* dist/
(cd "$staged" && printf 'dist/%s\n' *)
