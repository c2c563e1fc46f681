//! What can be measured apart from energy: CPUs, perf counters and wait instructions.

use std::collections::BTreeSet;

use anyhow::Result;
use perf_event::events::Hardware;
use spinwatt_loops::Loop;

use super::check::{Check, Verdict};
use super::meter_access::with_perfmon_caveat;
use crate::host::{Host, Root, allowed_cpus, format_cpu_list};

pub fn checks(root: &Root, host: &Host) -> Result<Vec<Check>> {
    let online = host.topology.cpus.iter().map(|cpu| cpu.id);
    let allowed = if root.is_live() {
        allowed_cpus()?
    } else {
        online.collect()
    };
    let mut checks = vec![cpus(host, &allowed)];
    if !host.core_types.is_empty() {
        let types: Vec<_> = host
            .core_types
            .iter()
            .map(|(name, cpus)| format!("{name} {cpus}"))
            .collect();
        let finding = format!(
            "The cores differ: {}. A result holds for one type; `--cpus` chooses it.",
            types.join("; ")
        );
        checks.push(Verdict::Note.of("core_types", finding));
    }
    if root.is_live() {
        checks.push(counters(root));
        checks.extend(loops());
    }
    Ok(checks)
}

fn cpus(host: &Host, allowed: &[usize]) -> Check {
    let cores: BTreeSet<_> = allowed
        .iter()
        .filter_map(|&id| host.topology.cpu(id))
        .map(|cpu| cpu.core)
        .collect();
    let list = format_cpu_list(allowed);
    let check = match (allowed.len(), cores.len()) {
        (1, _) => Verdict::Fail.of(
            "cpus",
            format!("Only CPU {list} is allowed, and a waker and a waiter need one each."),
        ),
        (_, 1) => Verdict::Warn.of(
            "cpus",
            format!("CPUs {list} share one core, so the waker will slow the waiter."),
        ),
        (_, cores) => {
            return Verdict::Ok.of(
                "cpus",
                format!("CPUs {list} are allowed, on {cores} cores."),
            );
        }
    };
    if allowed.len() == host.cpus {
        return check;
    }
    let online: Vec<_> = host.topology.cpus.iter().map(|cpu| cpu.id).collect();
    check
        .fix("# or ask the container or the batch scheduler for more:")
        .fix(format!(
            "taskset -c {} spinwatt measure",
            format_cpu_list(&online)
        ))
}

fn counters(root: &Root) -> Check {
    const NAME: &str = "counters";
    let Err(error) = perf_event::Builder::new(Hardware::CPU_CYCLES)
        .include_kernel()
        .include_hv()
        .build()
    else {
        return Verdict::Ok.of(
            NAME,
            "Cycles and instructions can be counted, in the kernel too.",
        );
    };
    let loss = "Cycles and instructions will be empty; CPU time and context switches will not.";
    if error.kind() != std::io::ErrorKind::PermissionDenied {
        return Verdict::Note.of(
            NAME,
            format!("The kernel offers no hardware counters. {loss}"),
        );
    }
    match root.value::<i32>("proc/sys/kernel/perf_event_paranoid") {
        Some(level) if level > 1 && !rustix::process::geteuid().is_root() => {
            let finding = format!(
                "perf_event_paranoid is {level}, so this user cannot count cycles in the kernel."
            );
            with_perfmon_caveat(Verdict::Warn.of(NAME, finding), root)
                .fix("echo kernel.perf_event_paranoid=0 | sudo tee /etc/sysctl.d/70-spinwatt.conf")
                .fix("sudo sysctl -p /etc/sysctl.d/70-spinwatt.conf")
        }
        _ => Verdict::Warn.of(
            NAME,
            format!("A container or a security policy forbids perf_event_open. {loss}"),
        ),
    }
}

fn loops() -> Vec<Check> {
    let (mut missing, mut hollow) = (Vec::new(), Vec::new());
    for spec in spinwatt_loops::default_set() {
        match Loop::new(&spec) {
            Err(_) => missing.push(spec.to_string()),
            Ok(wait) if wait.does_not_wait() => hollow.push(spec.to_string()),
            Ok(_) => {}
        }
    }
    let mut checks = vec![match missing.as_slice() {
        [] => Verdict::Ok.of("loops", "Every default loop can run here."),
        _ => Verdict::Note.of(
            "loops",
            format!(
                "Left out here: {}. `spinwatt loops` says why.",
                missing.join(", ")
            ),
        ),
    }];
    if !hollow.is_empty() {
        let finding = format!(
            "Offered, but returning at once, and so flagged in results: {}.",
            hollow.join(", ")
        );
        checks.push(Verdict::Warn.of("does_not_wait", finding));
    }
    checks
}
