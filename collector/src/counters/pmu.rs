//! The PMUs that the kernel lists in sysfs, and the codes of their named events.

use crate::host::Root;

const DEVICES: &str = "sys/bus/event_source/devices";

/// The `type` and `config` of a `perf_event_attr`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EventCode {
    pub pmu_type: u32,
    pub config: u64,
}

pub(crate) struct Pmu<'a> {
    root: &'a Root,
    dir: String,
    pub pmu_type: u32,
}

impl<'a> Pmu<'a> {
    pub fn named(root: &'a Root, name: &str) -> Option<Self> {
        let dir = format!("{DEVICES}/{name}");
        let pmu_type = root.value(format!("{dir}/type"))?;
        Some(Self {
            root,
            dir,
            pmu_type,
        })
    }

    /// The PMUs that each serve some of the cores, with their CPUs. Only those have a `cpus` file.
    pub fn of_cores(root: &'a Root) -> Vec<(Self, Vec<usize>)> {
        let names = root.list(DEVICES).into_iter();
        names
            .filter(|name| !name.starts_with("uncore"))
            .filter_map(|name| {
                let cpus = root.cpu_list(format!("{DEVICES}/{name}/cpus"))?;
                Some((Self::named(root, &name)?, cpus))
            })
            .collect()
    }

    pub fn event_names(&self) -> Vec<String> {
        self.root.list(format!("{}/events", self.dir))
    }

    /// Reads `event=0x11`. Every event used here has that one term, which starts at bit 0.
    pub fn event(&self, name: &str) -> Option<EventCode> {
        let terms = self.root.read(format!("{}/events/{name}", self.dir)).ok()?;
        Some(EventCode {
            pmu_type: self.pmu_type,
            config: u64::from_str_radix(terms.strip_prefix("event=0x")?, 16).ok()?,
        })
    }
}
