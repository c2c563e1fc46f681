//! RAPL through perf's `power` PMU, and AMD's per-core counters through `power_core`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;

use super::layout::{Layout, Part, Quantity, Unusable, attribute, is_zen};
use super::powercap::{self, RAPL_PATIENCE, rapl_coverage};
use super::source::Origin;
use super::{domain, flag};
use crate::host::{CPU_DIR, Cpu, Host, Root, parse_cpu_list};

const SOCKET_EVENTS: [(&str, &str); 3] = [
    ("energy-cores", domain::CORE),
    ("energy-gpu", domain::GPU),
    ("energy-ram", domain::DRAM),
];

struct Pmu<'a> {
    name: &'static str,
    folder: PathBuf,
    pmu_type: u32,
    /// The online CPUs of its `cpumask`; never empty.
    cpus: Vec<&'a Cpu>,
}

pub fn discover(root: &Root, host: &Host) -> Result<Layout, Unusable> {
    let power = Pmu::read(root, host, "power").map_err(Unusable::Missing)?;
    let per_core = Pmu::read(root, host, "power_core").ok();
    let zones = powercap::discover(root, host).map_or(Vec::new(), |layout| layout.parts);
    // Some kernels list a CPU for each die, or every CPU, though the socket has one counter.
    let by_die = dies_count_apart(host, &zones);
    let die = |cpu: &Cpu| root.value::<i32>(format!("{CPU_DIR}/cpu{}/topology/die_id", cpu.id));
    let readers = first_of_each(&power.cpus, |cpu| (cpu.socket, by_die.then(|| die(cpu))));

    let mut parts = Vec::new();
    for cpu in readers {
        let part = |event, domain| power.part(event, Some(cpu.socket), domain, vec![cpu.id]);
        parts.push(part("energy-pkg", domain::PACKAGE).map_err(Unusable::Missing)?);
        for mut part in SOCKET_EVENTS
            .into_iter()
            .filter_map(|(event, domain)| part(event, domain).ok())
        {
            if part.domain == domain::CORE && is_zen(host) {
                if per_core.is_some() {
                    continue;
                }
                part.flags.push(flag::PARTIAL);
            }
            parts.push(part);
        }
    }
    parts.extend(
        power
            .part(
                "energy-psys",
                None,
                domain::PLATFORM,
                vec![power.cpus[0].id],
            )
            .ok(),
    );
    parts.iter_mut().for_each(|part| take_range(part, &zones));
    parts.extend(per_core.iter().flat_map(|pmu| pmu.cores_by_socket(host)));
    Ok(Layout {
        parts,
        coverage: rapl_coverage(host).to_owned(),
        warnings: Vec::new(),
        stated_period: None,
        patience: RAPL_PATIENCE,
        access_command: "sudo sysctl kernel.perf_event_paranoid=0".to_owned(),
    })
}

/// powercap then has several packages on one socket. Where it shows nothing, the model decides: the
/// kernel knows only Cascade Lake-AP to have a counter for each die.
fn dies_count_apart(host: &Host, zones: &[Part]) -> bool {
    if zones.is_empty() {
        return host.cpu_id.starts_with("GenuineIntel-6-55-");
    }
    let packages = zones.iter().filter(|zone| zone.is_package());
    !is_zen(host) && !packages.map(|zone| zone.socket).all_unique()
}

/// Most kernels fold the register's wraps into 64 bits. Where the powercap driver provides the PMU, as on
/// Granite Rapids, the count falls at each wrap by the zone's range, which that driver rounds down to a joule.
fn take_range(part: &mut Part, zones: &[Part]) {
    let same = |zone: &&Part| (zone.socket, zone.domain) == (part.socket, part.domain);
    let range_joules = zones.iter().find(same).and_then(Part::range_joules);
    if let Quantity::Energy {
        joules_per_count,
        modulus,
    } = &mut part.quantity
    {
        *modulus = range_joules.map(|joules| joules.floor() / *joules_per_count);
    }
}

fn first_of_each<'a, K: Ord>(cpus: &[&'a Cpu], key: impl Fn(&Cpu) -> K) -> Vec<&'a Cpu> {
    let firsts: BTreeMap<_, _> = cpus.iter().rev().map(|&cpu| (key(cpu), cpu)).collect();
    firsts.into_values().collect()
}

impl<'a> Pmu<'a> {
    fn read(root: &Root, host: &'a Host, name: &'static str) -> Result<Pmu<'a>, String> {
        let folder = root.path("sys/bus/event_source/devices").join(name);
        if !folder.exists() {
            return Err(format!("the kernel has no `{name}` PMU"));
        }
        let pmu_type = attribute(&folder.join("type")).and_then(|text| text.parse().ok());
        let pmu_type =
            pmu_type.ok_or_else(|| format!("{}/type does not hold a number", folder.display()))?;
        let mask = attribute(&folder.join("cpumask")).and_then(|text| parse_cpu_list(&text).ok());
        let cpus: Vec<_> = mask
            .into_iter()
            .flatten()
            .filter_map(|id| host.topology.cpu(id))
            .collect();
        if cpus.is_empty() {
            return Err(format!("{}/cpumask names no online CPU", folder.display()));
        }
        Ok(Pmu {
            name,
            folder,
            pmu_type,
            cpus,
        })
    }

    fn part(
        &self,
        event: &str,
        socket: Option<u32>,
        domain: &'static str,
        cpus: Vec<usize>,
    ) -> Result<Part, String> {
        let name = format!("{}/{event}/", self.name);
        let file = |suffix: &str| attribute(&self.folder.join(format!("events/{event}{suffix}")));
        let terms = file("").ok_or_else(|| format!("the kernel has no event {name}"))?;
        let config =
            parse_config(&terms).ok_or_else(|| format!("{name} has the unknown form {terms:?}"))?;
        let scale = file(".scale")
            .and_then(|text| text.parse().ok())
            .filter(|&scale: &f64| scale.is_normal() && scale > 0.0);
        let (Some(joules_per_count), Some("Joules")) = (scale, file(".unit").as_deref()) else {
            return Err(format!("{name} has no scale in Joules"));
        };
        let origin = Origin::Event {
            name,
            pmu_type: self.pmu_type,
            config,
            cpus,
        };
        Ok(Part::new(
            socket,
            domain,
            origin,
            Quantity::Energy {
                joules_per_count,
                modulus: None,
            },
        ))
    }

    /// SMT siblings share one counter.
    fn cores_by_socket(&self, host: &Host) -> Vec<Part> {
        let mut by_socket: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for cpu in first_of_each(&self.cpus, |cpu| cpu.core) {
            by_socket.entry(cpu.socket).or_default().push(cpu.id);
        }
        let part = |(socket, cpus): (u32, Vec<usize>)| {
            let cores = host
                .topology
                .cpus
                .iter()
                .filter(|cpu| cpu.socket == socket && cpu.core == cpu.id);
            let is_partial = cpus.len() < cores.count();
            let mut part = self
                .part("energy-core", Some(socket), domain::CORE, cpus)
                .ok()?;
            part.flags.extend(is_partial.then_some(flag::PARTIAL));
            Some(part)
        };
        by_socket.into_iter().filter_map(part).collect()
    }
}

/// Both PMUs have the one term `event`, in the low bits of `config`.
fn parse_config(terms: &str) -> Option<u64> {
    let value = terms.strip_prefix("event=")?;
    match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => value.parse().ok(),
    }
}
