//! Settings that shape a result. Each check is silent on a host that lacks its setting.

use std::io::ErrorKind;

use super::check::{Check, note, ok, warn};
use crate::host::{CLOCKSOURCE_DIR, CPU_DIR, Host, IDLE_LATENCY_DEVICE, Root, format_cpu_list};

pub fn checks(root: &Root, host: &Host) -> Vec<Check> {
    let all = [
        clocksource,
        governor,
        turbo,
        smt,
        isolated,
        nohz_full,
        idle_states,
        idle_limit,
        umwait,
        power_limit,
    ];
    all.iter().filter_map(|check| check(root, host)).collect()
}

fn set(file: &str, value: &str) -> String {
    format!("echo {value} | sudo tee /{file}")
}

fn set_for_cpus(file: &str, value: &str) -> String {
    set(&format!("{CPU_DIR}/{file}"), value)
}

fn clocksource(root: &Root, host: &Host) -> Option<Check> {
    const NAME: &str = "clocksource";
    let current = host.clocksource.as_deref()?;
    if ["tsc", "arch_sys_counter"].contains(&current) {
        let finding = format!("The kernel trusts the CPU's own counter ({current}).");
        return Some(ok(NAME, finding));
    }
    let finding = format!(
        "The kernel keeps time with {current}, so the CPUs' own counters may disagree and spoil latency."
    );
    let check = warn(NAME, finding);
    let file = |which| format!("{CLOCKSOURCE_DIR}/{which}_clocksource");
    let available = root.read(file("available")).unwrap_or_default();
    Some(if available.split_whitespace().any(|name| name == "tsc") {
        check.fix(set(&file("current"), "tsc"))
    } else {
        check.fix("sudo dmesg | grep -i clocksource")
    })
}

fn governor(_: &Root, host: &Host) -> Option<Check> {
    Some(match host.governor.as_deref()? {
        "performance" => ok("governor", "The frequency governor is performance."),
        other => note("governor", format!("The governor is {other}: frequency follows load, so a loop that sleeps also runs slower."))
            .fix(r#"sudo "$(command -v spinwatt)" measure --governor performance"#),
    })
}

fn turbo(root: &Root, host: &Host) -> Option<Check> {
    if !host.turbo? {
        return Some(ok("turbo", "Turbo is off."));
    }
    let switches = [("intel_pstate/no_turbo", "1"), ("cpufreq/boost", "0")];
    let switch = switches
        .into_iter()
        .find(|(file, _)| root.path(CPU_DIR).join(file).exists());
    let (file, off) = switch.unwrap_or(("cpufreq/policy*/boost", "0"));
    let finding = "Turbo is on: frequency and power depend on temperature and on the other cores.";
    Some(note("turbo", finding).fix(set_for_cpus(file, off)))
}

fn smt(_: &Root, host: &Host) -> Option<Check> {
    let finding = "SMT is on: other work on a waiter's sibling changes its latency. `--placement smt` needs it on.";
    host.smt
        .then(|| note("smt", finding).fix(set_for_cpus("smt/control", "off")))
}

fn isolated(_: &Root, host: &Host) -> Option<Check> {
    let list = format_cpu_list(&host.isolated);
    let finding = format!(
        "CPU {list} is isolated: the scheduler puts no work there, and `measure` only what `--cpus` or `taskset` asks for."
    );
    let check = note("isolated", finding);
    (!list.is_empty()).then(|| check.fix(format!("spinwatt measure --cpus {list}")))
}

fn nohz_full(_: &Root, host: &Host) -> Option<Check> {
    let list = format_cpu_list(&host.nohz_full);
    let finding = format!(
        "CPU {list} has no tick while it runs one thread: a spinning waiter is interrupted less, and each system call costs more."
    );
    (!list.is_empty()).then(|| note("nohz_full", finding))
}

fn idle_limit(root: &Root, host: &Host) -> Option<Check> {
    const NAME: &str = "idle_limit";
    let mut check = warn(NAME, "");
    if let Some(limit_us) = host.idle_limit_us {
        check.finding +=
            &format!("A program, such as tuned, holds /{IDLE_LATENCY_DEVICE} at {limit_us} us. ");
        check = check.fix(format!("sudo fuser -v /{IDLE_LATENCY_DEVICE}"));
    }
    if let Some(limit_us) = host.resume_latency_us {
        check.finding += &format!("pm_qos_resume_latency_us limits a CPU to {limit_us} us. ");
        check = check.fix(set_for_cpus("cpu*/power/pm_qos_resume_latency_us", "0"));
    }
    if !check.finding.is_empty() {
        check.finding += "Idle states that take longer to leave are not entered, so sleeping will wake sooner and save less.";
        return Some(check);
    }
    let is_hidden = root.is_live()
        && root
            .read(IDLE_LATENCY_DEVICE)
            .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    let finding = format!(
        "Could not tell whether a program, such as tuned, limits the idle states: only root may read /{IDLE_LATENCY_DEVICE}."
    );
    is_hidden.then(|| note(NAME, finding))
}

fn idle_states(root: &Root, host: &Host) -> Option<Check> {
    const NAME: &str = "idle_states";
    if host.idle_driver.as_deref() == Some("none") {
        let finding = "No idle driver is loaded: a sleeping waiter reaches no deep idle state.";
        return Some(note(NAME, finding));
    }
    let folder = format!("{CPU_DIR}/cpu{}/cpuidle", host.topology.cpus[0].id);
    let (mut enabled, mut disabled) = (Vec::new(), Vec::new());
    for state in root.list(&folder) {
        let number = |file| root.value::<u64>(format!("{folder}/{state}/{file}"));
        let Some(name) = root.value::<String>(format!("{folder}/{state}/name")) else {
            continue;
        };
        match number("disable") {
            Some(1..) => disabled.push(name),
            _ => enabled.extend(number("latency").map(|latency_us| (latency_us, name))),
        }
    }
    if !disabled.is_empty() {
        let finding = format!(
            "Disabled: {}. Sleeping will wake sooner and save less than on a default host.",
            disabled.join(", ")
        );
        return Some(note(NAME, finding).fix(set_for_cpus("cpu*/cpuidle/state*/disable", "0")));
    }
    let limits_us = [host.idle_limit_us, host.resume_latency_us];
    let limit_us = limits_us.into_iter().flatten().min();
    enabled
        .retain(|(latency_us, _)| limit_us.is_none_or(|limit_us| *latency_us <= limit_us.into()));
    let (latency_us, name) = enabled.into_iter().max()?;
    let scope = limit_us.map_or("", |_| " within the limit");
    let finding = format!(
        "The deepest idle state{scope} is {name}, which takes up to {latency_us} us to leave."
    );
    Some(ok(NAME, finding))
}

fn umwait(root: &Root, _: &Host) -> Option<Check> {
    let file = format!("{CPU_DIR}/umwait_control/enable_c02");
    let finding = "C0.2 is switched off: `umwait` and `tpause` would enter C0.1 in its place.";
    (root.value::<u8>(&file)? == 0).then(|| warn("umwait", finding).fix(set(&file, "1")))
}

/// A long-term limit under the rated power was lowered on purpose, by the firmware or an administrator.
fn power_limit(root: &Root, _: &Host) -> Option<Check> {
    root.list("sys/class/powercap").into_iter().find_map(|zone| {
        let file = |name: &str| format!("sys/class/powercap/{zone}/{name}");
        let package = root.value::<String>(file("name")).filter(|name| name.starts_with("package-"))?;
        let limit_file = file("constraint_0_power_limit_uw");
        let (limit_uw, rated_uw): (u64, u64) = (root.value(&limit_file)?, root.value(file("constraint_0_max_power_uw"))?);
        (1..rated_uw).contains(&limit_uw).then(|| {
            let (limit, rated) = (limit_uw as f64 / 1e6, rated_uw as f64 / 1e6);
            let finding = format!("{package} is capped at {limit} W of its rated {rated} W. At the cap, all loops draw the same.");
            warn("power_limit", finding).fix(set(&limit_file, &rated_uw.to_string()))
        })
    })
}
