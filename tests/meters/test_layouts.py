"""Which counters each kind of host gets, from recorded trees. No test here needs root."""

import json

import pytest
from support.host_tree import read_flattened
from support.testbed import pmu, sensor, write_host, zone

POWERCAP, PERF, HWMON = range(3)


@pytest.fixture
def examine(spinwatt, tmp_path):
    def meter_report(meter, *tree, args=(), **host):
        root = write_host(tmp_path, *tree, **host)
        return json.loads(spinwatt("doctor", "--json", "--host-root", root, *args).stdout)["meters"][meter]

    return meter_report


def parts(meter):
    assert meter["usable"], meter["reason"]
    found = [(part["socket"], part["domain"], *part["flags"]) for part in meter["description"]["sources"]]
    return sorted(found, key=str)


def sources(meter, domain="package"):
    return [part["source"] for part in meter["description"]["sources"] if part["domain"] == domain]


def test_zones_are_known_by_name_and_parent_and_not_by_index(examine):
    tree = zone("0", "psys", 1) | zone("1", "package-1", 1) | zone("a", "package-0", 1)
    tree |= (
        zone("1:0", "dram", 1) | zone("a:0", "dram", 1) | zone("a:1", "uncore", 1) | zone("a:2", "core", 1)
    )
    meter = examine(POWERCAP, tree, sockets=(0, 1))
    of_socket_0 = [(0, domain) for domain in ("core", "dram", "gpu", "package")]
    assert parts(meter) == [*of_socket_0, (1, "dram"), (1, "package"), (None, "platform")]
    assert "intel-rapl:a:0/" in sources(meter, "dram")[1]


def test_the_mmio_view_counts_only_where_it_is_alone(examine):
    mmio = zone("intel-rapl-mmio:0", "package-0", 1)
    assert "mmio" in sources(examine(POWERCAP, mmio))[0].split("powercap/")[1]
    assert [
        path.split("powercap/")[1] for path in sources(examine(POWERCAP, mmio | zone("0", "package-0", 1)))
    ] == ["intel-rapl:0/energy_uj"]


@pytest.mark.parametrize(
    ("cpu", "second_uj", "packages"),
    [("amd", 300_000, 1), ("amd", 262_143_000_000, 1), ("amd", 9_000_000_000, 2), ("intel", 1, 2)],
    ids=["mirror", "mirror read across a wrap", "AMD dies that count apart", "Intel dies"],
)
def test_dies(examine, cpu, second_uj, packages):
    tree = zone("0", "package-0-die-0", 1) | zone("1", "package-0-die-1", 1, start_uj=second_uj)
    assert parts(examine(POWERCAP, tree, cpu=cpu)) == [(0, "package")] * packages


def test_amds_core_zone_is_one_core(examine):
    meter = examine(POWERCAP, zone("0", "package-0", 1) | zone("0:0", "core", 1), cpu="amd")
    assert parts(meter) == [(0, "core", "partial"), (0, "package")]


def test_a_platform_zone_is_not_taken_for_a_package(examine):
    meter = examine(POWERCAP, zone("0", "psys", 1))
    assert not meter["usable"] and "no RAPL package zone" in meter["reason"]


def test_links_that_form_cycles_are_not_followed(examine, tmp_path):
    folder = tmp_path / "sys/class/powercap/intel-rapl:0"
    folder.mkdir(parents=True)
    (folder / "subsystem").symlink_to("..")
    (folder / "device").symlink_to(".")
    assert parts(examine(POWERCAP, zone("0", "package-0", 1))) == [(0, "package")]


def test_recorded_threadripper_has_one_counter(examine, recorded):
    files = read_flattened(recorded / "sysfs/powercap-amd-threadripper-two-dies-one-counter.tsv")
    meter = examine(POWERCAP, cpu="amd", files=files)
    assert parts(meter) == [(0, "package")]
    assert meter["description"]["sources"][0]["range_joules"] == pytest.approx(2**32 * 15258e-9, abs=2e-6)


def test_recorded_intel_client(examine, recorded):
    meter = examine(POWERCAP, files=read_flattened(recorded / "sysfs/powercap-intel-client-package-core.tsv"))
    assert parts(meter) == [(0, "core"), (0, "package"), (10, "package")]


@pytest.mark.parametrize(("cpu", "readers"), [("intel", [0, 2, 4, 6]), ("amd", [0, 4])])
@pytest.mark.parametrize("cpumask", ["0,2,4,6", "0-7"])
def test_perf_reads_each_counter_once_whatever_the_cpumask(examine, cpu, readers, cpumask):
    dies = {f"sys/devices/system/cpu/cpu{index}/topology/die_id": index // 2 % 2 for index in range(8)}
    pmus = pmu("power", cpumask, {"energy-pkg": 1, "energy-psys": 1})
    meter = examine(PERF, pmus=pmus, cpu=cpu, sockets=[0] * 4 + [1] * 4, files=dies)
    assert sources(meter) == [f"power/energy-pkg/ on CPU {reader}" for reader in readers]
    assert len(sources(meter, "platform")) == 1


@pytest.mark.parametrize(
    ("cpu", "zones", "readers"),
    [
        ("granite", ["package-0"], [0]),
        ("granite", [], [0]),
        ("intel", ["package-0"], [0]),
        ("granite", ["package-0-die-0", "package-0-die-1"], [0, 2]),
    ],
)
def test_perf_splits_by_die_only_where_powercap_does(examine, cpu, zones, readers):
    tree = {
        path: file for index, name in enumerate(zones) for path, file in zone(str(index), name, 1).items()
    }
    dies = {f"sys/devices/system/cpu/cpu{index}/topology/die_id": index // 2 for index in range(4)}
    meter = examine(
        PERF, tree, pmus=pmu("power", "0-3", {"energy-pkg": 1}), cpu=cpu, sockets=[0] * 4, files=dies
    )
    assert sources(meter) == [f"power/energy-pkg/ on CPU {reader}" for reader in readers]


def test_perf_wraps_where_the_powercap_driver_makes_it(examine):
    tree = zone("0", "package-0", 1) | zone("0:0", "dram", 1, range_uj=65_712_999_613)
    pmus = pmu("power", "0", {"energy-pkg": 1, "energy-ram": 1, "energy-psys": 1})
    found = examine(PERF, tree, pmus=pmus, cpu="granite")["description"]["sources"]
    # The driver counts each of the register's 2^32 steps as a whole number of 2^-32 J.
    truths = [61_035 * 2**32 // 10**9, 15_300 * 2**32 // 10**9, None]
    assert [part["range_joules"] for part in found] == pytest.approx(truths, abs=1e-6)


def test_perf_adds_amds_cores_by_socket_and_siblings_once(examine):
    siblings = {
        f"sys/devices/system/cpu/cpu{index}/topology/thread_siblings_list": f"{index % 4},{index % 4 + 4}"
        for index in range(8)
    }
    pmus = pmu("power", "0,2", {"energy-pkg": 1}) | pmu("power_core", "0-2,4-6", {"energy-core": 1})
    meter = examine(PERF, pmus=pmus, cpu="amd", sockets=[0, 0, 1, 1] * 2, files=siblings)
    assert [source.split()[-1] for source in sources(meter, "core")] == ["0-1", "2"]
    assert parts(meter) == [(0, "core"), (0, "package"), (1, "core", "partial"), (1, "package")]


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("type", "", "does not hold a number"),
        ("cpumask", "77", "names no online CPU"),
        ("events/energy-pkg", "event=0x02,umask=1", "unknown form"),
        ("events/energy-pkg.unit", "mWatts", "no scale in Joules"),
        ("events/energy-pkg.scale", "nan", "no scale in Joules"),
    ],
)
def test_perf_refuses_a_pmu_that_it_does_not_understand(examine, file, text, reason):
    meter = examine(PERF, pmus=pmu("power", "0", {"energy-pkg": 1}) | {f"power/{file}": text})
    assert not meter["usable"] and reason in meter["reason"]


NOT_CPUS = (
    sensor(0, "amdgpu", "power1_input", "PPT", 30)
    | sensor(1, "power_meter", "device/power1_average", "Intel(R) Node Manager", 300, period_s=1)
    | sensor(2, "xe", "energy1_input", "pkg", 20)
)


def test_hwmon_never_takes_a_gpu_or_a_whole_server_for_the_cpu(examine):
    meter = examine(HWMON, NOT_CPUS)
    assert not meter["usable"]
    assert '--sensor` can name one of hwmon0/power1 (amdgpu, "PPT"), hwmon1/power1' in meter["reason"]


def test_grace(examine):
    tree = dict(NOT_CPUS)
    rails = [
        f"{rail} Power Socket {socket}" for socket in (1, 0) for rail in ("Module", "Grace", "CPU", "SysIO")
    ]
    for device, label in enumerate(rails, 3):
        tree |= sensor(device, "power_meter", "device/power1_average", label, 50, period_s=0.05)
    meter = examine(HWMON, tree, sockets=(0, 1))
    assert parts(meter) == [
        (socket, domain) for socket in (0, 1) for domain in ("core", "package", "platform")
    ]
    assert [path.split("/")[-3] for path in sources(meter)] == ["hwmon8", "hwmon4"]


def test_ampere_devices_do_not_say_their_socket(examine):
    def socket(device):
        return sensor(device, "apm_xgene", "power1_input", "CPU power", 16) | sensor(
            device, "apm_xgene", "power2_input", "IO power", 32
        )

    assert parts(examine(HWMON, socket(0), sockets=(0, 1))) == [(None, "package", "partial")]
    both = examine(HWMON, socket(0) | socket(1), sockets=(0, 1))
    assert parts(both) == [(None, "package")] * 2
    assert [path.split("class/hwmon/")[1] for path in sources(both)] == [
        "hwmon0/power1_input",
        "hwmon1/power1_input",
    ]


@pytest.mark.parametrize(
    ("nodes", "counts_kj", "channels"),
    [
        (["0-3", "4-7"], [5, 9], {0: 0, 1: 1}),
        (["0-1", "2-3", "4-5", "6-7"], [5, 5, 9, 9], {0: 0, 1: 2}),
        ([*"01234567"], [5] * 4 + [9] * 4, {0: 0, 1: 4}),
        (["0-1", "2-3", "4-5", "6-7"], [5, 5], {0: 0}),
        (["0-1", "2-3", "4-5", "6-7"], [5, 9], {0: 0, 1: 1}),
        (["0-3", "", "4-7"], [5, 0, 9], {0: 0, 1: 2}),
    ],
    ids=["NPS1", "NPS2", "NPS4", "only the first nodes", "a driver that knows sockets", "a node of memory"],
)
def test_amds_hwmon_gives_one_channel_for_each_package(examine, nodes, counts_kj, channels):
    tree = {}
    for label, count_kj in enumerate(counts_kj):
        tree |= sensor(0, "zenergy", f"energy{label}_input", f"Esocket{label}", 1, start_uj=count_kj * 10**9)
    files = {f"sys/devices/system/node/node{node}/cpulist": cpus for node, cpus in enumerate(nodes)}
    meter = examine(HWMON, tree, cpu="amd", sockets=[0] * 4 + [1] * 4, files=files)
    assert parts(meter) == [(socket, "package") for socket in channels]
    assert [path.split("/")[-1] for path in sources(meter)] == [
        f"energy{label}_input" for label in channels.values()
    ]


def test_a_sensor_that_says_unknown_is_no_meter(examine):
    meter = examine(
        HWMON, sensor(0, "power_meter", "device/power1_average", "Grace Power Socket 0", 4294967.295)
    )
    assert not meter["usable"] and "4294967.295 W" in meter["reason"]


@pytest.mark.parametrize("name", ["amdgpu", "amdgpu/ppt", "amdgpu/power1", "hwmon0/power1_input", "FILE"])
def test_ways_to_name_a_sensor(examine, tmp_path, name):
    file = str(tmp_path / "sys/class/hwmon/hwmon0/power1_input")
    meter = examine(HWMON, NOT_CPUS, args=["--sensor", name.replace("FILE", file)])
    assert (parts(meter), sources(meter)) == ([(None, "package", "named_sensor")], [file])


@pytest.mark.parametrize(
    ("name", "cause"), [("amdgpu", "fits several sensors"), ("nvme", "no sensor `nvme`")]
)
def test_a_sensor_name_must_fit_exactly_one(spinwatt, tmp_path, name, cause):
    root = write_host(tmp_path, NOT_CPUS | sensor(5, "amdgpu", "power1_input", "PPT", 30))
    error = spinwatt("doctor", "--host-root", root, "--sensor", name, status=2).stderr
    assert cause in error and "hwmon5/power1" in error
