//! Whether there is a meter, and how to get one or get at it.

use std::os::unix::fs::MetadataExt;

use super::check::{Check, Verdict};
use crate::host::{Host, Root};
use crate::meter::{Trial, is_masked};

const METER: &str = "meter";

pub fn checks(root: &Root, host: &Host, trials: &[Trial]) -> Vec<Check> {
    let Some(chosen) = trials.iter().find(|trial| trial.status.usable) else {
        let denial = trials.iter().find_map(|trial| {
            Some(denied(
                root,
                trial.status.name,
                trial.access_command.as_ref()?,
            ))
        });
        return vec![denial.unwrap_or_else(|| absent(root, host, trials))];
    };
    let domains = chosen
        .description
        .iter()
        .filter_map(|description| description["domains"].as_array())
        .flatten();
    let domains: Vec<_> = domains.filter_map(|domain| domain.as_str()).collect();
    let finding = format!(
        "`measure` will use {}, with the domains: {}.",
        chosen.status.name,
        domains.join(", ")
    );
    let mut checks = vec![Verdict::Ok.of(METER, finding)];
    checks.extend(
        chosen
            .warnings
            .iter()
            .map(|warning| Verdict::Warn.of("meter_gaps", format!("{warning}."))),
    );
    if chosen.status.name == "powercap" && is_root_only(root) {
        let check = Verdict::Note.of("meter_access", "Only root may read this meter.");
        checks.push(with_lasting_access(check, "powercap"));
    }
    checks
}

fn is_root_only(root: &Root) -> bool {
    let counter = root
        .path("sys/class/powercap/intel-rapl:0/energy_uj")
        .metadata();
    root.is_live() && counter.is_ok_and(|file| file.mode() & 0o044 == 0)
}

/// The usual advice, CAP_PERFMON, fails at the levels that distributions add.
pub fn with_perfmon_caveat(check: Check, root: &Root) -> Check {
    match root.value::<i32>("proc/sys/kernel/perf_event_paranoid") {
        Some(level @ 3..) => check.fix(format!(
            "# CAP_PERFMON is not enough at Debian's and Ubuntu's level {level}"
        )),
        _ => check,
    }
}

fn denied(root: &Root, meter: &str, command: &str) -> Check {
    let finding = format!(
        "This user may not read the {meter} meter. Run `measure` under sudo, or grant access. \
         Energy readings can leak what other users compute (CVE-2020-8694), so ask first on a shared host."
    );
    let mut check = Verdict::Fail.of(METER, finding);
    if meter == "perf" {
        check = with_perfmon_caveat(check, root);
    }
    let check = check
        .fix("# for all users, until the next boot:")
        .fix(command);
    with_lasting_access(check, meter)
}

fn with_lasting_access(check: Check, meter: &str) -> Check {
    let files = match meter {
        "perf" => {
            return check.fix("# for good:").fix(
                "echo kernel.perf_event_paranoid=0 | sudo tee /etc/sysctl.d/70-spinwatt.conf",
            );
        }
        "powercap" => "/sys%p/energy_uj /sys%p/max_energy_range_uj",
        _ => "/sys%p/energy*_input /sys%p/power*_input /sys%p/device/power*_average",
    };
    let rule = format!(
        r#"SUBSYSTEM=="{meter}", RUN+="/bin/sh -c 'chgrp -f energy {files}; chmod -f g+r {files}; true'""#
    );
    check
        .fix("# for good, for the group `energy`, from your next login:")
        .fix(r#"sudo groupadd -f energy && sudo usermod -aG energy "$USER""#)
        .fix(format!(
            r#"echo "{}" | sudo tee /etc/udev/rules.d/70-spinwatt-{meter}.rules"#,
            rule.replace('"', "\\\"")
        ))
        .fix(format!(
            "sudo udevadm control --reload && sudo udevadm trigger --subsystem-match={meter}"
        ))
}

fn absent(root: &Root, host: &Host, trials: &[Trial]) -> Check {
    let fail = |cause: &str| {
        Verdict::Fail.of(
            METER,
            format!("No energy meter: `measure` will give latency against CPU time. {cause}"),
        )
    };
    if is_masked(root) {
        return fail(
            "The host has RAPL, but this container hides it. Run on the host, or uncover it.",
        )
        .fix("# on the host, one of:")
        .fix("docker run --security-opt systempaths=unconfined IMAGE")
        .fix("podman run --security-opt unmask=/sys/devices/virtual/powercap IMAGE");
    }
    if host.hypervisor.is_some() {
        return fail("Hypervisors seldom pass one on: use a bare-metal host.");
    }
    if trials.iter().any(|trial| trial.description.is_some()) {
        return fail(
            "The host lists one, but it gives no readings: look for a power-reporting switch in the firmware.",
        );
    }
    let modules = match host.vendor.as_str() {
        // Xeons from Granite Rapids on have RAPL behind TPMI, and not in MSRs.
        "GenuineIntel" => "intel_rapl_msr intel_rapl_tpmi rapl",
        "AuthenticAMD" | "HygonGenuine" => "intel_rapl_msr rapl",
        // Altra has Arm's own cores, and so has Grace.
        "Ampere" | "Arm" => "xgene_hwmon acpi_power_meter",
        _ => return fail("No meter is known for this CPU; `--sensor` can name any hwmon sensor."),
    };
    fail("Its driver may not be loaded, or a container may hide it.")
        .fix(format!("sudo modprobe -a {modules}"))
}
