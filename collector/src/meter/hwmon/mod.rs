//! Energy counters and power sensors through `/sys/class/hwmon`: Arm servers, and AMD's own driver.

mod drivers;
mod sensors;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;

use self::drivers::{DRIVERS, Driver};
use self::sensors::Sensor;
use super::layout::{Layout, MAX_MACHINE_WATTS, Part, Unusable, attribute};
use super::powercap::MIRROR_TOLERANCE_UJ;
use super::source::Origin;
use super::{domain, flag};
use crate::bad_input;
use crate::host::{Host, Root};

const CLASS: &str = "sys/class/hwmon";
/// Firmware commonly refreshes its sensors once a second.
const PATIENCE: Duration = Duration::from_millis(1200);
const MOST_SENSORS_LISTED: usize = 8;

/// Sensors by socket and domain.
type Groups<'a> = BTreeMap<(Option<u32>, &'static str), Vec<&'a Sensor>>;

pub fn discover(root: &Root, host: &Host) -> Result<Layout, Unusable> {
    let class = root.path(CLASS);
    let sensors = sensors::list(&class);
    DRIVERS
        .iter()
        .find_map(|driver| known(driver, &sensors, root, host))
        .ok_or_else(|| {
            Unusable::Missing(match sensors.as_slice() {
                [] => no_sensors(&class),
                _ => format!(
                    "no sensor is known to measure the CPU; `--sensor` can name one of {}",
                    listing(&sensors)
                ),
            })
        })
}

/// The user's own choice of sensor, as the package of the whole host.
pub fn named(root: &Root, name: &str) -> anyhow::Result<Layout> {
    let class = root.path(CLASS);
    let sensors = sensors::list(&class);
    let matches: Vec<_> = sensors
        .iter()
        .filter(|sensor| sensor.answers_to(name))
        .cloned()
        .collect();
    let sensor = match matches.as_slice() {
        [sensor] => sensor,
        [] if sensors.is_empty() => {
            return Err(bad_input!("no sensor `{name}`: {}", no_sensors(&class)));
        }
        [] => {
            return Err(bad_input!(
                "no sensor `{name}`: choose from {}",
                listing(&sensors)
            ));
        }
        _ => {
            return Err(bad_input!(
                "`{name}` fits several sensors: choose from {}",
                listing(&matches)
            ));
        }
    };
    let mut part = part(None, domain::PACKAGE, &[sensor]);
    part.max_watts = MAX_MACHINE_WATTS;
    part.flags.push(flag::NAMED_SENSOR);
    let coverage = format!(
        "The package domain is the sensor that `--sensor` named, {sensor}, whatever that covers."
    );
    Ok(layout(vec![part], &[sensor], coverage))
}

fn known(driver: &Driver, sensors: &[Sensor], root: &Root, host: &Host) -> Option<Layout> {
    let only_socket = host
        .topology
        .cpus
        .first()
        .map(|cpu| cpu.socket)
        .filter(|_| host.sockets == 1);
    // A machine may have two drivers of one kind loaded, which show the same counters.
    let chip = driver
        .chips
        .iter()
        .find(|chip| sensors.iter().any(|sensor| sensor.chip == **chip))?;
    let mut groups = Groups::new();
    for sensor in sensors.iter().filter(|sensor| sensor.chip == *chip) {
        if let Some((domain, socket)) = (driver.role)(sensor) {
            groups
                .entry((socket.or(only_socket), domain))
                .or_default()
                .push(sensor);
        }
    }
    if driver.may_label_nodes && labels_are_nodes(&groups, host) {
        groups = by_socket_of_node(groups, root, host);
    }
    let packages = groups
        .iter()
        .filter(|((_, domain), _)| *domain == domain::PACKAGE);
    let packages: Vec<_> = packages
        .flat_map(|(_, group)| group.iter().copied())
        .collect();
    if packages.is_empty() {
        return None;
    }
    let lacks_a_socket = driver.device_per_socket && packages.len() < host.sockets;
    let mut parts = Vec::new();
    for (&(socket, domain), group) in &groups {
        // Each file of a package is timed by itself: their sum would change more often than any of them.
        let files_per_part = if domain == domain::PACKAGE {
            1
        } else {
            group.len()
        };
        for sensors in group.chunks(files_per_part) {
            let mut part = part(socket, domain, sensors);
            part.flags.extend(lacks_a_socket.then_some(flag::PARTIAL));
            parts.push(part);
        }
    }
    let mut layout = layout(parts, &packages, driver.coverage.to_owned());
    if lacks_a_socket {
        layout.warnings.push(format!(
            "{chip} covers {} of {} sockets, and does not say which",
            packages.len(),
            host.sockets
        ));
    }
    Some(layout)
}

/// AMD's drivers read `EsocketN` on NUMA node N, and NPS2 or NPS4 gives a socket several nodes. Some versions
/// have a channel for each node, some for only the first nodes, and some are mended. So the labels are
/// true only if there is one for each socket, and no two show the same count.
fn labels_are_nodes(groups: &Groups, host: &Host) -> bool {
    let packages = groups
        .iter()
        .filter(|((_, domain), _)| *domain == domain::PACKAGE);
    let counts_uj: Vec<Option<f64>> = packages
        .map(|(_, group)| attribute(&group[0].file)?.parse().ok())
        .collect();
    let mut pairs = counts_uj.iter().flatten().tuple_combinations();
    counts_uj.len() != host.sockets || pairs.any(|(a, b)| (a - b).abs() <= MIRROR_TOLERANCE_UJ)
}

/// Keeps each socket's first node. A node without CPUs has no counter.
fn by_socket_of_node<'a>(groups: Groups<'a>, root: &Root, host: &Host) -> Groups<'a> {
    let socket_of = |node| {
        let cpus = root.cpu_list(format!("sys/devices/system/node/node{node}/cpulist"))?;
        cpus.into_iter()
            .find_map(|id| Some(host.topology.cpu(id)?.socket))
    };
    let mut by_socket = Groups::new();
    for ((node, domain), group) in groups {
        if domain != domain::PACKAGE {
            by_socket.insert((node, domain), group);
        } else if let Some(socket) = node.and_then(socket_of) {
            by_socket.entry((Some(socket), domain)).or_insert(group);
        }
    }
    by_socket
}

fn part(socket: Option<u32>, domain: &'static str, sensors: &[&Sensor]) -> Part {
    let files = sensors.iter().map(|sensor| sensor.file.clone()).collect();
    Part::new(socket, domain, Origin::Files(files), sensors[0].quantity)
}

fn layout(parts: Vec<Part>, packages: &[&Sensor], coverage: String) -> Layout {
    let stated_period = packages.iter().filter_map(|sensor| sensor.period).max();
    let pattern = |sensor: &&Sensor| {
        let (kind, item) = (
            sensor.channel.trim_end_matches(char::is_numeric),
            sensor.file.to_string_lossy(),
        );
        Some(format!(
            "{}/{kind}*_{}",
            sensor.file.parent()?.display(),
            item.rsplit('_').next()?
        ))
    };
    let patterns: BTreeSet<_> = packages.iter().filter_map(pattern).collect();
    Layout {
        parts,
        coverage,
        warnings: Vec::new(),
        stated_period,
        patience: stated_period.map_or(PATIENCE, |period| PATIENCE.max(period.mul_f64(1.2))),
        access_command: format!("sudo chmod a+r {}", Vec::from_iter(patterns).join(" ")),
    }
}

fn no_sensors(class: &Path) -> String {
    format!("{} has no energy or power sensor", class.display())
}

fn listing(sensors: &[Sensor]) -> String {
    let mut names: Vec<_> = sensors
        .iter()
        .take(MOST_SENSORS_LISTED)
        .map(Sensor::to_string)
        .collect();
    if sensors.len() > names.len() {
        names.push(format!("and {} more", sensors.len() - names.len()));
    }
    names.join(", ")
}
