#!/usr/bin/env bash
# Runs a command with the tools to build for Arm64 and to run the result, finding or installing each.
#
#   scripts/arm-toolchain.sh cargo test --target aarch64-unknown-linux-gnu -p spinwatt-loops
#   scripts/arm-toolchain.sh --build-only cargo build --release --target aarch64-unknown-linux-gnu
#
# The command gets Cargo's linker and runner for the target, and SPINWATT_TEST_RUNNER, the program
# that runs an Arm64 binary. Packages from conda-forge go under .tools/. On Arm64 nothing is needed.
set -euo pipefail

target=aarch64-unknown-linux-gnu
tools="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools"
# Debian 12's QEMU 7 has no wfet.
qemu_minimum=10.1

fail() {
    echo "error: $*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

apt_install() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    have apt-get || return 1
    echo "Installing $* with apt" >&2
    "${as_root[@]}" apt-get update -qq >&2 &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@" >&2
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local prefix="$tools/$1" client
    shift
    [[ -e $prefix/.complete ]] && return
    for client in micromamba mamba conda; do
        have "$client" || continue
        echo "Installing $* from conda-forge into $prefix" >&2
        rm -rf "$prefix"
        "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 &&
            touch "$prefix/.complete"
        return
    done
    return 1
}

find_linker() {
    local linker=aarch64-linux-gnu-gcc
    # The compiler prints a bare name for a file that it lacks.
    { have $linker && [[ $($linker -print-file-name=crt1.o) == /* ]]; } ||
        apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross ||
        fail "install $linker and its C library (Debian: gcc-aarch64-linux-gnu libc6-dev-arm64-cross)"
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$linker
    library_root=$(realpath "$(dirname "$($linker -print-file-name=libc.so.6)")/..")
}

find_rust() {
    have cargo || PATH="$HOME/.cargo/bin:$PATH"
    have rustc && [[ -d $(rustc --print target-libdir --target $target) ]] && return
    [[ ! -e $tools/rust/.complete ]] && have rustup && rustup target add $target >&2 && return
    # Old builds of the target do not say which compiler they need, so it gets a minimum too.
    conda_install rust "rust>=1.88" "rust-std-$target>=1.88" ||
        fail "install Rust's Arm64 target: rustup target add $target"
    # Only Rust's own programs, so that conda's C compiler does not replace the host's.
    mkdir -p "$tools/rust/front"
    ln -sf ../bin/cargo ../bin/rustc ../bin/rustdoc "$tools/rust/front/"
    export PATH="$tools/rust/front:$PATH"
}

has_wfet() {
    local version
    version=$("$1" --version 2>/dev/null | sed -nE '1s/.* version ([0-9.]+).*/\1/p') || return 1
    printf '%s\n' $qemu_minimum "$version" | sort --version-sort --check=quiet
}

find_qemu() {
    local qemu=qemu-aarch64
    if ! has_wfet $qemu; then
        if conda_install qemu "qemu-execve-aarch64>=$qemu_minimum"; then
            qemu=$tools/qemu/bin/qemu-execve-aarch64
        else
            have $qemu || apt_install qemu-user || fail "install $qemu (Debian: qemu-user)"
            has_wfet $qemu ||
                echo "warning: wfet will not run: it needs QEMU $qemu_minimum, which micromamba or conda can fetch" >&2
        fi
    fi
    # By name and not by path, since Cargo splits a runner at spaces.
    PATH="$(dirname "$(command -v "$qemu")"):$PATH"
    export PATH QEMU_LD_PREFIX=$library_root QEMU_CPU=max
    export SPINWATT_TEST_RUNNER=${qemu##*/} CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=${qemu##*/}
}

needs_qemu=true
if [[ ${1-} == --build-only ]]; then
    needs_qemu=false
    shift
fi
(($# > 0)) || fail "usage: $0 [--build-only] COMMAND..."

if [[ $(uname -m) != aarch64 ]]; then
    find_linker
    find_rust
    if $needs_qemu; then find_qemu; fi
fi
exec "$@"
