#!/bin/bash
# Runs a campaign on two real Slurm nodes. Arguments go to pytest.
#
# Slurm's Debian packages are unpacked in .tools/slurm, never installed, so no service starts.
# The daemons live in their own network, process and mount namespaces and end with this script.
set -euo pipefail
cd "$(dirname "$0")/.."

slurm=$PWD/.tools/slurm
python=${SPINWATT_PYTHON:-$PWD/.venv/bin/python}
packages=(slurmctld slurmd slurm-client munge iproute2)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo --preserve-env "$@"; fi
}

unpack_slurm() {
    if ! command -v apt-get >/dev/null; then
        echo "error: this test takes Slurm from Debian's or Ubuntu's packages, and needs apt-get" >&2
        exit 1
    fi
    as_root apt-get update -qq
    local draft=$slurm.new needed
    rm -rf "$draft"
    mkdir -p "$draft/packages"
    mapfile -t needed < <(
        apt-get install --simulate --reinstall --no-install-recommends "${packages[@]}" |
            awk '$1 == "Inst" { print $2 }'
    )
    (cd "$draft/packages" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${needed[@]}")
    for package in "$draft"/packages/*.deb; do
        dpkg-deb --extract "$package" "$draft"
    done
    rm -r "$draft/packages"
    mv "$draft" "$slurm"
}

[ -d "$slurm" ] || unpack_slurm
[ -x "$python" ] || scripts/setup.sh

# The kernel ends every process of a process namespace when its first one exits.
as_root unshare --net --pid --mount-proc --kill-child \
    env SPINWATT_SLURM="$slurm" PYTHONDONTWRITEBYTECODE=1 \
    bash -c '"$@"; exit' init \
    "$python" -m pytest -p no:cacheprovider tests/campaign/on_slurm.py "$@"
