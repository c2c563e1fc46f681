//! Lists the energy and power sensors under `/sys/class/hwmon`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::meter::layout::{Quantity, attribute, entries};

/// hwmon states no range for its energy counters.
const MICROJOULES: Quantity = Quantity::Energy {
    joules_per_count: 1e-6,
    modulus: None,
};

#[derive(Clone, Debug)]
pub struct Sensor {
    /// `hwmon3`: this may change from boot to boot.
    pub device: String,
    /// The driver's `name`.
    pub chip: String,
    /// `power1` or `energy12`.
    pub channel: String,
    pub label: Option<String>,
    pub file: PathBuf,
    pub quantity: Quantity,
    pub period: Option<Duration>,
}

pub fn list(class: &Path) -> Vec<Sensor> {
    let mut sensors = Vec::new();
    for (device, folder) in entries(class) {
        // Older drivers, ACPI's power meter among them, keep their files with the parent device.
        let folders = [folder.clone(), folder.join("device")];
        let Some(chip) = folders
            .iter()
            .find_map(|folder| attribute(&folder.join("name")))
        else {
            continue;
        };
        for folder in &folders {
            let files = entries(folder).into_iter();
            sensors.extend(files.filter_map(|(name, _)| Sensor::at(&device, &chip, folder, &name)));
        }
    }
    sensors
}

impl Sensor {
    fn at(device: &str, chip: &str, folder: &Path, file_name: &str) -> Option<Sensor> {
        let (channel, item) = file_name.split_once('_')?;
        let beside = |item: &str| folder.join(format!("{channel}_{item}"));
        let quantity = match (channel.trim_end_matches(|c: char| c.is_ascii_digit()), item) {
            ("energy", "input") => MICROJOULES,
            ("power", "input") => Quantity::Microwatts,
            ("power", "average") if !beside("input").exists() => Quantity::Microwatts,
            _ => return None,
        };
        let milliseconds =
            |path: PathBuf| attribute(&path)?.parse::<u32>().ok().filter(|&ms| ms > 0);
        let averaging_ms = milliseconds(beside("average_interval")).filter(|_| item == "average");
        let period_ms = averaging_ms.max(milliseconds(folder.join("update_interval")));
        Some(Sensor {
            device: device.to_owned(),
            chip: chip.to_owned(),
            channel: channel.to_owned(),
            label: ["label", "oem_info"]
                .iter()
                .find_map(|item| attribute(&beside(item)).filter(|label| !label.is_empty())),
            file: folder.join(file_name),
            quantity,
            period: period_ms.map(|ms| Duration::from_millis(ms.into())),
        })
    }

    /// Users name a sensor as `CHIP`, `CHIP/CHANNEL` or `CHIP/LABEL`, with `hwmonN` for `CHIP` if they like,
    /// or by its file.
    pub fn answers_to(&self, name: &str) -> bool {
        if name.starts_with('/') {
            return Path::new(name)
                .canonicalize()
                .is_ok_and(|file| self.file.canonicalize().is_ok_and(|own| own == file));
        }
        let (chip, channel) = name
            .split_once('/')
            .map_or((name, None), |(chip, channel)| (chip, Some(channel)));
        let is_own_channel = |channel: &str| {
            self.channel == channel
                || self.file.ends_with(channel)
                || self
                    .label
                    .as_ref()
                    .is_some_and(|label| label.eq_ignore_ascii_case(channel))
        };
        (self.chip == chip || self.device == chip) && channel.is_none_or(is_own_channel)
    }
}

impl fmt::Display for Sensor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{} ({}", self.device, self.channel, self.chip)?;
        match &self.label {
            Some(label) => write!(out, ", {label:?})"),
            None => write!(out, ")"),
        }
    }
}
