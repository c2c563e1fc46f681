//! What adds noise to a measurement. Each check is silent where it finds nothing to judge.

use std::path::Path;
use std::time::{Duration, Instant};

use super::check::{Check, Verdict};
use crate::host::{CPU_DIR, Host, Root};

const LOAD_WATCH: Duration = Duration::from_millis(300);
/// `/proc/stat` counts in 10 ms ticks, so less than this cannot be told from nothing.
const NOTICEABLE_CPUS: f64 = 0.1;

pub fn checks(root: &Root, host: &Host) -> Vec<Check> {
    let all = [
        hypervisor,
        other_load,
        cpu_quota,
        throttling,
        battery,
        energy_filtering,
    ];
    all.iter().filter_map(|check| check(root, host)).collect()
}

fn hypervisor(_: &Root, host: &Host) -> Option<Check> {
    let name = host.hypervisor.as_ref()?;
    let finding = format!(
        "This is a virtual machine ({name}): the hypervisor traps waits, owns the idle states and shares the cores. \
         Publish only results from bare metal."
    );
    Some(Verdict::Warn.of("hypervisor", finding))
}

fn other_load(root: &Root, _: &Host) -> Option<Check> {
    const NAME: &str = "other_load";
    if !root.is_live() {
        return None;
    }
    let (before, start) = (busy_ticks(root)?, Instant::now());
    std::thread::sleep(LOAD_WATCH);
    let ticks = busy_ticks(root)?.saturating_sub(before);
    let cpus = ticks as f64
        / rustix::param::clock_ticks_per_second() as f64
        / start.elapsed().as_secs_f64();
    Some(if cpus < NOTICEABLE_CPUS {
        Verdict::Ok.of(NAME, "Nothing else is running.")
    } else {
        Verdict::Warn
            .of(
                NAME,
                format!(
                    "Other work keeps {cpus:.1} CPUs busy, and the meter counts its energy too."
                ),
            )
            .fix("ps -eo pcpu,pid,user,comm --sort=-pcpu | head")
    })
}

/// User, nice, system, irq, softirq and steal time of all CPUs.
fn busy_ticks(root: &Root) -> Option<u64> {
    let stat = root.read("proc/stat").ok()?;
    let fields: Vec<u64> = stat
        .lines()
        .next()?
        .split_whitespace()
        .filter_map(|field| field.parse().ok())
        .collect();
    [0, 1, 2, 5, 6, 7]
        .iter()
        .map(|&index| fields.get(index))
        .sum()
}

/// Any ancestor's quota binds too.
fn cpu_quota(root: &Root, _: &Host) -> Option<Check> {
    let groups = root.read("proc/self/cgroup").ok()?;
    let group = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    Path::new(group).ancestors().find_map(|group| {
        let file = Path::new("sys/fs/cgroup").join(group).join("cpu.max");
        let limit = root.read(&file).ok()?;
        let (quota, period) = limit.split_once(' ')?;
        let cpus = quota.parse::<f64>().ok()? / period.parse::<f64>().ok()?;
        let finding = format!(
            "A cgroup allows {cpus:.1} CPUs of time, and stalls spinning threads beyond that."
        );
        let quoted = file.display().to_string().replace('\'', r"'\''");
        Some(
            Verdict::Warn
                .of("cpu_quota", finding)
                .fix(format!("echo max | sudo tee '/{quoted}'")),
        )
    })
}

fn throttling(root: &Root, host: &Host) -> Option<Check> {
    let count = |cpu: usize, scope| {
        root.value::<u64>(format!(
            "{CPU_DIR}/cpu{cpu}/thermal_throttle/{scope}_throttle_count"
        ))
    };
    let counts = host
        .topology
        .cpus
        .iter()
        .flat_map(|cpu| ["core", "package"].map(|scope| count(cpu.id, scope)));
    Some(match counts.flatten().max()? {
        0 => Verdict::Ok.of("throttling", "The CPU has not overheated since boot."),
        most => Verdict::Warn.of("throttling", format!("Heat has throttled the CPU {most} times since boot: improve the cooling, or turn turbo off.")),
    })
}

fn battery(root: &Root, _: &Host) -> Option<Check> {
    let is_draining = |supply: &String| {
        let says = |file, word| {
            root.read(format!("sys/class/power_supply/{supply}/{file}"))
                .is_ok_and(|text| text == word)
        };
        // A wireless mouse has a battery too, with the scope `Device`.
        says("status", "Discharging") && !says("scope", "Device")
    };
    let finding = "The host runs on battery, where firmware lowers its power limits: plug it in.";
    root.list("sys/class/power_supply")
        .iter()
        .any(is_draining)
        .then(|| Verdict::Warn.of("battery", finding))
}

fn energy_filtering(root: &Root, _: &Host) -> Option<Check> {
    let cpuinfo = root.read("proc/cpuinfo").ok()?;
    let flags = cpuinfo.lines().find(|line| line.starts_with("flags"))?;
    let finding = "SGX is on, so the microcode may add noise to RAPL (INTEL-SA-00389): switch SGX off in the firmware.";
    flags
        .split_whitespace()
        .any(|flag| flag == "sgx")
        .then(|| Verdict::Warn.of("rapl_filtering", finding))
}
