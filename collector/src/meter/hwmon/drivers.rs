//! The hwmon drivers that are known to measure a CPU, and what each of their sensors covers.

use super::sensors::Sensor;
use crate::meter::domain::{CORE, DRAM, PACKAGE, PLATFORM};

/// A sensor's domain, and its socket if the label gives one.
type Role = (&'static str, Option<u32>);

pub struct Driver {
    pub chips: &'static [&'static str],
    pub role: fn(&Sensor) -> Option<Role>,
    pub coverage: &'static str,
    /// Each socket is a device of its own, and nothing says which.
    pub device_per_socket: bool,
    /// What a label calls a socket may be a NUMA node.
    pub may_label_nodes: bool,
}

/// Best first. Only one is used, since several can show the same rail.
pub const DRIVERS: [Driver; 5] = [
    Driver {
        chips: &["amd_energy", "zenergy"],
        role: amd,
        coverage: super::super::powercap::AMD_COVERAGE,
        device_per_socket: false,
        may_label_nodes: true,
    },
    Driver {
        chips: &["power_meter"],
        role: grace,
        coverage: "NVIDIA Grace: the package domain is the firmware's mean power for the whole Grace socket, without the GPU.",
        device_per_socket: false,
        may_label_nodes: false,
    },
    Driver {
        chips: &["apm_xgene"],
        role: |sensor| (label(sensor) == "CPU power").then_some((PACKAGE, None)),
        coverage: "Ampere: the package domain is the sampled \"CPU power\" sensor, without I/O and DRAM.",
        device_per_socket: true,
        may_label_nodes: false,
    },
    Driver {
        chips: &["smpro_hwmon"],
        role: smpro,
        coverage: "Ampere: the package domain is the sampled core rail, without the SoC rail and DRAM.",
        device_per_socket: true,
        may_label_nodes: false,
    },
    Driver {
        chips: &["altra_hwmon"],
        role: |sensor| {
            label(sensor)
                .starts_with("Core Energy ")
                .then_some((PACKAGE, None))
        },
        coverage: "Ampere: the package domain is the sum of the per-core energy counters, and nothing outside the cores.",
        device_per_socket: false,
        may_label_nodes: false,
    },
];

fn label(sensor: &Sensor) -> &str {
    sensor.label.as_deref().unwrap_or_default()
}

fn amd(sensor: &Sensor) -> Option<Role> {
    match label(sensor).strip_prefix("Esocket") {
        Some(socket) => Some((PACKAGE, Some(socket.parse().ok()?))),
        None => label(sensor).starts_with("Ecore").then_some((CORE, None)),
    }
}

/// Any other ACPI power meter measures a whole server, fans and disks included.
fn grace(sensor: &Sensor) -> Option<Role> {
    let (rail, socket) = label(sensor).split_once(" Power Socket ")?;
    let domain = match rail {
        "Grace" => PACKAGE,
        "CPU" => CORE,
        "Module" => PLATFORM,
        _ => return None,
    };
    Some((domain, Some(socket.parse().ok()?)))
}

fn smpro(sensor: &Sensor) -> Option<Role> {
    match sensor.channel.as_str() {
        "power1" => Some((PACKAGE, None)),
        "power3" | "power4" => Some((DRAM, None)),
        _ => None,
    }
}
