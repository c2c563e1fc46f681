//! RAPL through `/sys/class/powercap`, on Intel and AMD.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::layout::{Layout, Part, Quantity, Unusable, attribute, entries, is_zen};
use super::source::Origin;
use super::{domain, flag};
use crate::host::{Host, Root};

const CLASS: &str = "sys/class/powercap";
/// Both show the same counters, so only the first that has a package is used.
const CONTROL_TYPES: [&str; 2] = ["intel-rapl", "intel-rapl-mmio"];
const EVERY_ZONE: &str = "/sys/class/powercap/*:*";
/// Two views of one counter, read one after the other, differ by far less than this.
pub const MIRROR_TOLERANCE_UJ: f64 = 20e6;

struct Zone {
    name: String,
    folder: PathBuf,
}

/// Zones by what follows the control type: `0`, or `0:1` for a child of that one.
type Zones = BTreeMap<String, Zone>;

pub fn discover(root: &Root, host: &Host) -> Result<Layout, Unusable> {
    let class = root.path(CLASS);
    let mut candidates = CONTROL_TYPES
        .iter()
        .map(|control_type| zones(&class, control_type));
    let zones = candidates
        .find(|zones| !packages(zones).is_empty())
        .ok_or_else(|| Unusable::Missing(why_none(root)))?;

    let mut parts = Vec::new();
    let mut warnings = Vec::new();
    let mut counted: Vec<(u32, &Zone)> = Vec::new();
    for (socket, index, package) in packages(&zones) {
        // Before Linux 6.12, AMD's one counter for each socket appears once for each die.
        if let Some((_, sibling)) = counted
            .iter()
            .find(|(other, _)| is_zen(host) && *other == socket)
        {
            if !package.counts_apart_from(sibling) {
                continue;
            }
            warnings.push(format!(
                "{} and {} hold different counts and are added, though AMD documents one counter for each socket",
                sibling.name, package.name
            ));
        }
        counted.push((socket, package));
        parts.push(package.part(Some(socket), domain::PACKAGE));
        let children = zones.iter().filter(|(child, _)| {
            child
                .split_once(':')
                .is_some_and(|(parent, _)| parent == index)
        });
        parts.extend(children.filter_map(|(_, child)| child.as_child(socket, host)));
    }
    let platform = zones
        .values()
        .find(|zone| zone.name == "psys" || zone.name.starts_with("psys-"));
    parts.extend(platform.map(|zone| zone.part(None, domain::PLATFORM)));
    if let Some((_, package)) = counted
        .iter()
        .find(|(_, package)| package.modulus_uj().is_none())
    {
        warnings.push(format!(
            "{} is absent, 0 or only for root: a window in which the counter wraps will have no energy",
            package.folder.join("max_energy_range_uj").display()
        ));
    }
    Ok(Layout {
        parts,
        coverage: rapl_coverage(host).to_owned(),
        warnings,
        stated_period: None,
        patience: RAPL_PATIENCE,
        access_command: format!(
            "sudo chmod a+r {EVERY_ZONE}/energy_uj {EVERY_ZONE}/max_energy_range_uj"
        ),
    })
}

/// Long enough for RAPL whose updates the microcode has slowed down.
pub const RAPL_PATIENCE: Duration = Duration::from_millis(250);

pub const AMD_COVERAGE: &str =
    "AMD RAPL: the package domain is the whole socket as its firmware estimates it, without DRAM.";

pub fn rapl_coverage(host: &Host) -> &'static str {
    if is_zen(host) {
        AMD_COVERAGE
    } else {
        "RAPL: the package domain covers the cores, caches, uncore and any integrated GPU, without DRAM."
    }
}

/// The class lists every zone. A copy of the tree may hold them only nested, so those two levels are
/// searched too, by name: the links beside them form cycles.
fn zones(class: &Path, control_type: &str) -> Zones {
    let prefix = format!("{control_type}:");
    let inside = |folder: &Path| -> Vec<(String, PathBuf)> {
        let index =
            |(name, path): (String, PathBuf)| Some((name.strip_prefix(&prefix)?.to_owned(), path));
        entries(folder).into_iter().filter_map(index).collect()
    };
    let listed = [inside(&class.join(control_type)), inside(class)].concat();
    let nested: Vec<_> = listed
        .iter()
        .flat_map(|(_, folder)| inside(folder))
        .collect();
    let zone = |(index, folder): (String, PathBuf)| {
        Some((
            index,
            Zone {
                name: attribute(&folder.join("name"))?,
                folder,
            },
        ))
    };
    nested.into_iter().chain(listed).filter_map(zone).collect()
}

/// The socket is in the name, `package-N` or `package-N-die-M`. The index says nothing about it.
fn packages(zones: &Zones) -> Vec<(u32, &str, &Zone)> {
    let socket = |zone: &Zone| {
        zone.name
            .strip_prefix("package-")?
            .split('-')
            .next()?
            .parse()
            .ok()
    };
    zones
        .iter()
        .filter_map(|(index, zone)| Some((socket(zone)?, index.as_str(), zone)))
        .collect()
}

/// Docker and Podman cover the folder that the class's links lead to.
pub fn is_masked(root: &Root) -> bool {
    let links = entries(&root.path(CLASS));
    links
        .iter()
        .any(|(_, link)| matches!(link.try_exists(), Ok(false)))
}

fn why_none(root: &Root) -> String {
    let class = root.path(CLASS);
    let state = match std::fs::read_dir(&class).map(Iterator::count) {
        Ok(0) => "is empty".to_owned(),
        Ok(_) if is_masked(root) => {
            "has links that lead nowhere: a container hides /sys/devices/virtual/powercap"
                .to_owned()
        }
        Ok(_) => "has no RAPL package zone".to_owned(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".to_owned(),
        Err(error) => format!("cannot be listed: {error}"),
    };
    format!("{} {state}", class.display())
}

/// The stated range is the value at a raw count of 2^32 - 1, so the counter wraps one unit later.
pub fn modulus_uj(range_uj: f64) -> f64 {
    range_uj + range_uj / f64::from(u32::MAX)
}

impl Zone {
    fn number(&self, file: &str) -> Option<f64> {
        attribute(&self.folder.join(file))?
            .parse::<u64>()
            .ok()
            .map(|number| number as f64)
    }

    fn modulus_uj(&self) -> Option<f64> {
        let range = self
            .number("max_energy_range_uj")
            .filter(|&range| range > 0.0)?;
        Some(modulus_uj(range))
    }

    fn counts_apart_from(&self, other: &Zone) -> bool {
        let (Some(own), Some(others)) = (self.number("energy_uj"), other.number("energy_uj"))
        else {
            return false;
        };
        let distance = (own - others).abs();
        distance.min(
            self.modulus_uj()
                .map_or(distance, |modulus| modulus - distance),
        ) > MIRROR_TOLERANCE_UJ
    }

    fn part(&self, socket: Option<u32>, domain: &'static str) -> Part {
        let quantity = Quantity::Energy {
            joules_per_count: 1e-6,
            modulus: self.modulus_uj(),
        };
        Part::new(
            socket,
            domain,
            Origin::Files(vec![self.folder.join("energy_uj")]),
            quantity,
        )
    }

    fn as_child(&self, socket: u32, host: &Host) -> Option<Part> {
        let domain = match self.name.as_str() {
            "core" => domain::CORE,
            "uncore" => domain::GPU,
            "dram" => domain::DRAM,
            _ => return None,
        };
        let mut part = self.part(Some(socket), domain);
        // On AMD this is the register of the socket's first core alone.
        if domain == domain::CORE && is_zen(host) {
            part.flags.push(flag::PARTIAL);
        }
        Some(part)
    }
}
