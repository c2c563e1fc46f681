//! Records a host as a tree that `--host-root` reads.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use crate::bad_input;
use crate::host::Root;
use crate::meter::{RECORDED_DENIAL, RECORDED_REPORT};

/// Folders and the files in them, as globs. Only what is listed is copied, so nothing that
/// identifies the machine comes along.
const FILES: &[(&str, &str)] = &[
    (
        "proc",
        "cpuinfo sys/kernel/osrelease sys/kernel/perf_event_paranoid",
    ),
    (
        "sys",
        "hypervisor/type kernel/sched_ext/root/ops firmware/devicetree/base/compatible",
    ),
    ("sys/bus/event_source/devices/*", "type cpus cpumask"),
    ("sys/bus/event_source/devices/power*", "events/* format/*"),
    ("sys/class/dmi/id", "sys_vendor product_name"),
    ("sys/class/hwmon/*", HWMON_FILES),
    ("sys/class/hwmon/*/device", HWMON_FILES),
    ("sys/class/power_supply/BAT*", "status scope"),
    (
        "sys/class/powercap/*",
        "name enabled energy_uj max_energy_range_uj constraint_*",
    ),
    (
        "sys/devices",
        "cpu_*/cpus system/clocksource/*/*_clocksource system/node/node*/cpulist",
    ),
    (
        "sys/devices/system/cpu",
        "online present isolated nohz_full smt/control vulnerabilities/* umwait_control/*",
    ),
    (
        "sys/devices/system/cpu",
        "intel_pstate/no_turbo cpufreq/boost cpuidle/current_*",
    ),
    ("sys/devices/system/cpu/cpufreq/policy*", CPUFREQ_FILES),
    ("sys/devices/system/cpu/cpu[0-9]*/cpufreq", CPUFREQ_FILES),
    (
        "sys/devices/system/cpu/cpu[0-9]*",
        "cpu_capacity regs/identification/midr_el1 thermal_throttle/*_count",
    ),
    (
        "sys/devices/system/cpu/cpu[0-9]*",
        "power/pm_qos_resume_latency_us",
    ),
    (
        "sys/devices/system/cpu/cpu[0-9]*/cache/index*",
        "level shared_cpu_list",
    ),
    (
        "sys/devices/system/cpu/cpu[0-9]*/cpuidle/state*",
        "name latency disable",
    ),
    // `ppin`, beside these, is the CPU's serial number.
    ("sys/devices/system/cpu/cpu[0-9]*/topology", "*_id *_list"),
];
const HWMON_FILES: &str = "name update_interval energy*_input energy*_label power*_input power*_label \
    power*_average power*_average_interval power*_oem_info";
const CPUFREQ_FILES: &str = "scaling_governor scaling_driver energy_performance_preference boost base_frequency cpuinfo_max_freq";

/// No file holds the limit that a program sets on idle states, so it is only in the saved report.
pub fn recorded_idle_limit_us(root: &Root) -> Option<u32> {
    let report: serde_json::Value = root.value(RECORDED_REPORT)?;
    report["host"]["idle_limit_us"].as_u64()?.try_into().ok()
}

pub fn check_unused(folder: &Path) -> Result<()> {
    match fs::read_dir(folder).map(|mut entries| entries.next()) {
        Ok(None) => Ok(()),
        Ok(Some(_)) => Err(bad_input!(
            "--save {} is not empty: name a new folder",
            folder.display()
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(bad_input!(
            "cannot use --save {}: {error}",
            folder.display()
        )),
    }
}

pub fn record(root: &Root, folder: &Path, report_json: &str) -> Result<()> {
    write(&folder.join(RECORDED_REPORT), report_json)?;
    let base = root.path(".").canonicalize()?;
    let escaped =
        glob::Pattern::escape(base.to_str().context("the host root's path is not UTF-8")?);
    for (source_folder, files) in FILES {
        for file in files.split_whitespace() {
            let pattern = Path::new(&escaped).join(source_folder).join(file);
            for path in glob::glob(&pattern.to_string_lossy())?.flatten() {
                let relative = path.strip_prefix(&base)?;
                if let Some(text) = contents(root, relative) {
                    write(&folder.join(relative), &text)?;
                }
            }
        }
    }
    Ok(())
}

fn contents(root: &Root, relative: &Path) -> Option<String> {
    match root.read(relative) {
        // Some Arm boards print their serial number in cpuinfo.
        Ok(text) => Some(
            text.lines()
                .filter(|line| !line.starts_with("Serial"))
                .flat_map(|line| [line, "\n"])
                .collect(),
        ),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Some(format!("{RECORDED_DENIAL}\n"))
        }
        Err(_) => None,
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
