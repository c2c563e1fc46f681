"""A host of any size for `--host-root`, numbered as Linux numbers x86 servers: second threads come last."""

import sys

from support.host_tree import CPU, write_tree


def server_files(sockets=2, l3s_a_socket=16, cores_an_l3=8, threads_a_core=2):
    """`{path: value}`. By default 512 CPUs."""
    cores_a_socket = l3s_a_socket * cores_an_l3
    cores = sockets * cores_a_socket
    cpus = cores * threads_a_core

    def group(core, size):
        first = core - core % size
        return ",".join(f"{start}-{start + size - 1}" for start in range(first, cpus, cores))

    files = {f"{CPU}/online": f"0-{cpus - 1}", f"{CPU}/present": f"0-{cpus - 1}", "proc/cpuinfo": ""}
    for cpu in range(cpus):
        core = cpu % cores
        socket = core // cores_a_socket
        files |= {
            f"{CPU}/cpu{cpu}/topology/physical_package_id": socket,
            f"{CPU}/cpu{cpu}/topology/thread_siblings_list": group(core, 1),
            f"{CPU}/cpu{cpu}/cache/index3/level": 3,
            f"{CPU}/cpu{cpu}/cache/index3/shared_cpu_list": group(core, cores_an_l3),
        }
        files["proc/cpuinfo"] += (
            f"processor\t: {cpu}\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 160\n"
            f"model name\t: Made-up CPU\nstepping\t: 1\nphysical id\t: {socket}\n"
            f"core id\t\t: {core % cores_a_socket}\nflags\t\t: fpu sse2 constant_tsc nonstop_tsc\n\n"
        )
    return files


if __name__ == "__main__":
    write_tree(sys.argv[1], server_files())
