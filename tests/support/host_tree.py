"""Builds `--host-root` trees, from the recordings of real hosts or from scratch."""

import shlex
import subprocess
from pathlib import Path

from support.command import require

CPU = "sys/devices/system/cpu"

# For each recorded host: its flattened sysfs, and its cpuinfo if that was recorded too.
RECORDED_HOSTS = {
    "alder-lake": ("cpu-tree-alder-lake.txt", "intel-alder-lake.txt"),
    "genoa": ("cpu-tree-amd-genoa-2s.txt", None),
    "haswell": ("topology-haswell-ep-cpu0-offline.tsv", "haswell-ep-cpu0-offline.txt"),
    "kunpeng": ("topology-kunpeng-920-2s.tsv", "kunpeng-920-2s.txt"),
    "raptor-lake": ("topology-raptor-lake-hybrid.tsv", "raptor-lake-hybrid.txt"),
}


def write_tree(root, files):
    """Writes `{path: value}` under `root`, each value as one line."""
    for name, value in files.items():
        path = Path(root) / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    return Path(root)


def read_flattened(recording):
    """Reads lines of `path<TAB>value` or `mode|path|value`."""
    files = {}
    for line in Path(recording).read_text().splitlines():
        if line.startswith(("ro|", "rw|")):
            _, path, value = line.split("|", 2)
        elif line and not line.startswith("#"):
            path, _, value = line.partition("\t")
        else:
            continue
        files[path] = value
    return files


def build_tree(root, recorded, sysfs=(), cpuinfo=None):
    """`sysfs` names files in recorded/sysfs, and `cpuinfo` one in recorded/sysfs/cpuinfo."""
    for name in sysfs:
        write_tree(root, read_flattened(recorded / "sysfs" / name))
    if cpuinfo:
        write_tree(root, {"proc/cpuinfo": (recorded / "sysfs" / "cpuinfo" / cpuinfo).read_text()})
    return Path(root)


def recorded_host(root, recorded, name):
    sysfs, cpuinfo = RECORDED_HOSTS[name]
    return build_tree(root, recorded, [sysfs], cpuinfo)


def mounted(binds):
    """A `wrapper` under which each made-up folder of `{real: made_up}` hides the real one."""
    can_unshare = subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode == 0
    require(can_unshare, "needs root, to mount made-up sysfs folders in a namespace of their own")
    mounts = [shlex.join(["mount", "--bind", str(made_up), real]) for real, made_up in binds.items()]
    return ["unshare", "-m", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]
