//! What a hardware meter consists of, as read from sysfs before anything is opened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::domain;
use super::source::Origin;
use crate::host::{Host, Root};

/// No CPU package comes near this. A faster step of a counter is a fault.
const MAX_PART_WATTS: f64 = 2_000.0;
pub const MAX_MACHINE_WATTS: f64 = 20_000.0;

pub struct Layout {
    pub parts: Vec<Part>,
    /// One sentence on what the package domain covers.
    pub coverage: String,
    pub warnings: Vec<String>,
    /// The update period, if the driver states it.
    pub stated_period: Option<Duration>,
    /// How long a counter may stand still at the start before it counts as frozen.
    pub patience: Duration,
    /// The command that lets any user read this meter until the next boot.
    pub access_command: String,
}

/// One counter or sensor. Parts with the same socket and domain are added.
pub struct Part {
    pub socket: Option<u32>,
    pub domain: &'static str,
    pub origin: Origin,
    pub quantity: Quantity,
    pub max_watts: f64,
    /// Remarks that hold for every reading.
    pub flags: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// A cumulative count. `modulus` is the count at which it wraps, if that is known.
    Energy {
        joules_per_count: f64,
        modulus: Option<f64>,
    },
    Microwatts,
}

impl Layout {
    pub fn warn_of_unmetered_sockets(&mut self, host: &Host) {
        let sockets: BTreeSet<_> = host.topology.cpus.iter().map(|cpu| cpu.socket).collect();
        for socket in sockets {
            let covers =
                |part: &Part| part.is_package() && part.socket.is_none_or(|own| own == socket);
            if !self.parts.iter().any(covers) {
                self.warnings.push(format!("socket {socket} has no package counter: windows that use it will have no energy"));
            }
        }
    }
}

impl Part {
    pub fn new(
        socket: Option<u32>,
        domain: &'static str,
        origin: Origin,
        quantity: Quantity,
    ) -> Part {
        let max_watts = if domain == domain::PLATFORM {
            MAX_MACHINE_WATTS
        } else {
            MAX_PART_WATTS
        };
        Part {
            socket,
            domain,
            origin,
            quantity,
            max_watts,
            flags: Vec::new(),
        }
    }

    pub fn is_package(&self) -> bool {
        self.domain == domain::PACKAGE
    }

    /// The energy after which the count wraps, if that is known.
    pub fn range_joules(&self) -> Option<f64> {
        match self.quantity {
            Quantity::Energy {
                joules_per_count,
                modulus,
            } => Some(modulus? * joules_per_count),
            Quantity::Microwatts => None,
        }
    }

    pub fn title(&self) -> String {
        match self.socket {
            Some(socket) => format!("{} of socket {socket}", self.domain),
            None => self.domain.to_owned(),
        }
    }
}

/// Why a meter cannot be used.
#[derive(Debug)]
pub enum Unusable {
    /// It is absent, broken or frozen.
    Missing(String),
    Denied {
        reason: String,
        command: String,
    },
}

/// AMD and Hygon have one package counter a socket, whatever the kernel shows, and count cores one by one.
pub fn is_zen(host: &Host) -> bool {
    ["AuthenticAMD", "HygonGenuine"]
        .iter()
        .any(|vendor| host.cpu_id.starts_with(vendor))
}

/// A sysfs attribute without its newline.
pub fn attribute(path: &Path) -> Option<String> {
    Root::live().read(std::path::absolute(path).ok()?).ok()
}

/// The names and paths in a folder, sorted; nothing if it cannot be listed.
pub fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let listing = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = listing
        .map(|entry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            )
        })
        .collect();
    entries.sort();
    entries
}

pub fn describe<'a>(
    parts: impl Iterator<Item = &'a Part> + Clone,
    coverage: &str,
) -> serde_json::Value {
    let domains: BTreeSet<_> = parts.clone().map(|part| part.domain).collect();
    let source = |part: &Part| {
        serde_json::json!({
            "socket": part.socket,
            "domain": part.domain,
            "source": part.origin.to_string(),
            "range_joules": part.range_joules(),
            "flags": part.flags,
        })
    };
    serde_json::json!({ "domains": domains, "coverage": coverage, "sources": parts.map(source).collect::<Vec<_>>() })
}
