"""The guest's whole file system. It is made anew for each guest, so it is never stale."""

import lzma
import tempfile
from pathlib import Path

from server.kernel_module import built_module
from server.machines import Machine
from server.tools import run

_LIBRARIES = ["ld-linux-*", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libdl.*", "libpthread.*", "librt.*"]


def initramfs(machine: Machine, binary: Path) -> bytes:
    linux = machine.linux.unpacked()
    files = {
        "init": (Path(__file__).parent / "init").read_bytes(),
        "bin/busybox": (linux / "bin/busybox").read_bytes(),
        "bin/spinwatt": binary.read_bytes(),
        **{
            f"lib/{it.name}": it.read_bytes() for name in _LIBRARIES for it in linux.glob(f"lib/*-gnu/{name}")
        },
        **_modules(machine, linux),
    }
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        for name, content in files.items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_bytes(content)
        (stage / "lib64").symlink_to("lib")
        paths = sorted(stage.rglob("*"))
        for path in paths:
            path.chmod(0o755)
        names = "\n".join(str(path.relative_to(stage)) for path in paths)
        busybox = machine.emulator.unpacked() / "bin/busybox"
        return run(busybox, "cpio", "-o", "-H", "newc", "-R", "0:0", cwd=stage, feed=names.encode())


def _modules(machine: Machine, linux: Path) -> dict[str, bytes]:
    (release,) = linux.glob("lib/modules/*")

    def debians(name: str) -> bytes:
        (file,) = release.glob(f"kernel/**/{name}.ko*")
        return lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()

    at_boot = [debians(name) for name in machine.boot_modules]
    if machine.has_known_power:
        at_boot.append(built_module().read_bytes())
    on_demand = {f"{name}.ko": debians(name) for name in machine.modules_on_demand}
    on_demand["modules.dep"] = "".join(f"{name}:\n" for name in on_demand).encode()
    return {
        **{f"boot-modules/{order}.ko": content for order, content in enumerate(at_boot)},
        **{f"lib/modules/{release.name}/{name}": content for name, content in on_demand.items()},
    }
