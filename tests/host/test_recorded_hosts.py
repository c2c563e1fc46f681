"""Real hosts' recorded files, read through `doctor --host-root`."""

import json

import pytest
from support.host_tree import build_tree, recorded_host


def read_host(spinwatt, root):
    return json.loads(spinwatt("doctor", "--json", "--host-root", root).stdout)["host"]


def pick(host, *keys):
    return tuple(host[key] for key in keys)


def cpu(host, number):
    return next(cpu for cpu in host["topology"]["cpus"] if cpu["id"] == number)


@pytest.mark.parametrize(
    ("name", "microarchitecture", "cpu_id", "sockets", "cores", "cpus"),
    [
        ("haswell-ep-cpu0-offline", "Haswell", "GenuineIntel-6-3F-2", 2, 24, 24),
        ("intel-alder-lake", "Alder Lake", "GenuineIntel-6-9A-3", 1, 12, 16),
        ("raptor-lake-hybrid", "Raptor Lake", "GenuineIntel-6-BA-2", 1, 14, 20),
        # Arm64's cpuinfo says nothing of sockets.
        ("kunpeng-920-2s", "Kunpeng 920", "0x481fd010", 1, 128, 128),
        ("one-cpu-amazon-neoverse-n1", "Neoverse N1", "0x413fd0c1", 1, 1, 1),
        ("one-cpu-amazon-neoverse-v1", "Neoverse V1", "0x411fd401", 1, 1, 1),
        ("one-cpu-rhel9-neoverse-v2", "Neoverse V2", "0x410fd4f0", 1, 1, 1),
        ("one-cpu-ubuntu22-04-ampere1", "AmpereOne", "0xc00fac31", 1, 1, 1),
        ("one-cpu-rhel7-skylake-avx512", "Skylake", "GenuineIntel-6-55-4", 1, 1, 1),
        ("one-cpu-rocky8-5-zen4", "Zen 4", "AuthenticAMD-25-11-1", 1, 1, 1),
        ("one-cpu-unknown-sapphirerapids", "Sapphire Rapids", "GenuineIntel-6-8F-6", 1, 1, 1),
    ],
)
def test_cpuinfo_alone(spinwatt, recorded, tmp_path, name, microarchitecture, cpu_id, sockets, cores, cpus):
    host = read_host(spinwatt, build_tree(tmp_path, recorded, cpuinfo=f"{name}.txt"))
    assert pick(host, "microarchitecture", "cpu_id") == (microarchitecture, cpu_id)
    assert pick(host, "sockets", "cores", "cpus") == (sockets, cores, cpus)
    assert pick(host, "kernel", "hostname", "governor", "clocksource") == (None,) * 4


@pytest.mark.parametrize("with_sysfs", [True, False])
@pytest.mark.parametrize(
    ("name", "cpuinfo", "core_types"),
    [
        ("alder-lake", "intel-alder-lake.txt", {"P-core": "0-7", "E-core": "8-15"}),
        ("raptor-lake", "raptor-lake-hybrid.txt", {"P-core": "0-11", "E-core": "12-19"}),
    ],
)
def test_hybrid_laptops(spinwatt, recorded, tmp_path, name, cpuinfo, core_types, with_sysfs):
    if with_sysfs:
        recorded_host(tmp_path, recorded, name)
    host = read_host(spinwatt, build_tree(tmp_path, recorded, cpuinfo=cpuinfo))
    assert pick(host, "core_types", "smt", "hypervisor") == (core_types, True, None)
    assert pick(cpu(host, 3), "core", "is_fastest_type") == (2, True)
    assert pick(cpu(host, 13), "core", "is_fastest_type") == (13, False)
    settings = pick(host, "frequency_driver", "governor", "energy_performance_preference")
    assert settings == (("intel_pstate", "powersave", "balance_performance") if with_sysfs else (None,) * 3)


def test_genoa_has_two_sockets_of_small_l3_groups(spinwatt, recorded, tmp_path):
    host = read_host(spinwatt, recorded_host(tmp_path, recorded, "genoa"))
    assert pick(host, "sockets", "cpus", "smt", "core_types") == (2, 128, True, {})
    assert pick(host, "governor", "turbo", "idle_driver") == ("schedutil", True, "acpi_idle")
    assert pick(cpu(host, 65), "socket", "core", "l3") == (0, 1, 0)
    assert pick(cpu(host, 97), "socket", "core", "l3") == (1, 33, 32)


def test_haswell_counts_only_what_is_online(spinwatt, recorded, tmp_path):
    host = read_host(spinwatt, recorded_host(tmp_path, recorded, "haswell"))
    assert pick(host, "sockets", "cpus", "smt", "microcode") == (2, 17, False, "0x43")
    assert host["offline_cpus"] == [0, 1, 2, 3, 21, 22, 23]
    assert [cpu(host, number)["socket"] for number in (4, 5, 20)] == [0, 1, 0]


def test_kunpengs_odd_package_ids_become_sockets_0_and_1(spinwatt, recorded, tmp_path):
    host = read_host(spinwatt, recorded_host(tmp_path, recorded, "kunpeng"))
    assert pick(host, "cpu_model", "sockets", "cores") == ("HiSilicon Kunpeng 920", 2, 128)
    assert [cpu(host, number)["socket"] for number in (0, 63, 64, 127)] == [0, 0, 1, 1]
