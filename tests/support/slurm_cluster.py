"""Two real Slurm nodes on loopback, for the namespaces that scripts/test-slurm.sh makes."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.measured import wait_for

NODES = ["node1", "node2"]
CONFIGURATION = """\
ClusterName=spinwatt
SlurmctldHost={host}(127.0.0.2)
SlurmUser=root
AuthInfo=socket={state}/munge.socket,cred_expire=5
PluginDir={plugins}
StateSaveLocation={state}
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/%n.pid
SlurmdSpoolDir={state}/%n
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={state}/task-prolog
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.2 Port=17001 CPUs=2
NodeName=node2 NodeHostname={host} NodeAddr=127.0.0.2 Port=17002 CPUs=2
PartitionName=old Nodes=node1 Default=YES
PartitionName=new Nodes=node2
"""
# The nodes are one host, on which a second measurement would refuse to start.
TASK_PROLOG = """\
#!/bin/sh
echo "export SPINWATT_LOCK={state}/$SLURMD_NODENAME.lock"
"""


def slurm(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def environment(unpacked, state):
    libraries = [*unpacked.glob("usr/lib/*-linux-gnu"), *unpacked.glob("usr/lib/*/slurm-wlm")]
    programs = [unpacked / folder for folder in ("usr/bin", "usr/sbin", "bin", "sbin")]
    return {
        "PATH": ":".join([*map(str, programs), os.environ["PATH"]]),
        "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
        "SLURM_CONF": str(state / "slurm.conf"),
    }


@contextmanager
def cluster(unpacked: Path, state: Path):
    """Needs `environment` in effect. The daemons' logs stay in `state`."""
    assert "UP" not in slurm("ip", "link", "show", "lo"), "not in a new network namespace"
    slurm("ip", "link", "set", "lo", "up")
    # getaddrinfo offers IPv4 only to a host that has an address other than 127.0.0.1.
    slurm("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    plugins = next(unpacked.glob("usr/lib/*/slurm-wlm"))
    host = socket.gethostname().partition(".")[0]
    (state / "slurm.conf").write_text(CONFIGURATION.format(host=host, state=state, plugins=plugins))
    (state / "task-prolog").write_text(TASK_PROLOG.format(state=state))
    (state / "task-prolog").chmod(0o755)
    slurm("mungekey", "--create", f"--keyfile={state}/munge.key")

    def daemon_program(name):
        """Some releases add `-wlm` to the name."""
        return next(unpacked.glob(f"usr/sbin/{name}*"))

    with ExitStack() as daemons:

        def start(name, *command):
            log = daemons.enter_context((state / f"{name}.log").open("w"))
            daemon = daemons.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            daemons.callback(daemon.kill)

        files = [f"--{name}-file={state}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "munged", "--foreground", "--force", f"--socket={state}/munge.socket", *files)
        wait_for((state / "munge.socket").exists, f"munged listens (see {state})")
        start("slurmctld", daemon_program("slurmctld"), "-D")
        for node in NODES:
            start(node, daemon_program("slurmd"), "-D", "-N", node, "-d", daemon_program("slurmstepd"))

        def nodes_are_idle():
            states = subprocess.run(["sinfo", "-hN", "-o%T"], capture_output=True, text=True)
            return states.stdout.split() == ["idle"] * len(NODES)

        wait_for(nodes_are_idle, f"the nodes are idle (see {state})", timeout_s=60)
        yield
