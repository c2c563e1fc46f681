"""Linux under QEMU, as a server of known power and as an Arm64 host with a PMU. See docs/server.md."""
