//! One interval of either tool, and the rows that it becomes.

use crate::vocabulary::Flag;

/// More than 32 sockets draw at 600 W each.
const MAX_WATTS: f64 = 20_000.0;
/// The bound where no duration is known: three weeks at 500 W, and a quarter of the 2^32 J
/// that a counter running backwards shows.
const MAX_JOULES: f64 = 1e9;
/// An interval this many times as long as the last may hide a pause or lost lines.
const GAP_RATIO: f64 = 1.8;

/// The energy of one domain in one interval, summed over sockets.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Counts from 0 through the whole log.
    pub interval: u64,
    pub duration_s: Option<f64>,
    pub domain: &'static str,
    pub joules: Option<f64>,
    pub watts: Option<f64>,
    /// Reasons to doubt the row; a sound row has none.
    pub flags: Vec<Flag>,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Domain {
    Package,
    Core,
    Gpu,
    Dram,
    Platform,
}

/// Indexed by [`Domain`].
pub type PerDomain<T> = [T; 5];

const DOMAIN_NAMES: PerDomain<&str> = ["package", "core", "gpu", "dram", "platform"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Joules(f64),
    Watts(f64),
    /// Holds the flag that says why.
    Missing(Flag),
}

impl Amount {
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Joules(value) | Self::Watts(value) => Some(value),
            Self::Missing(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub duration_s: Option<f64>,
    pub amounts: PerDomain<Option<Amount>>,
    pub flags: Vec<Flag>,
}

impl Sample {
    /// Adds one socket's or core's share. A sum that lacks a share is missing.
    pub fn add(&mut self, domain: Domain, share: Amount) {
        let total = &mut self.amounts[domain as usize];
        *total = Some(match (*total, share) {
            (Some(Amount::Joules(sum)), Amount::Joules(more)) => Amount::Joules(sum + more),
            (Some(Amount::Watts(sum)), Amount::Watts(more)) => Amount::Watts(sum + more),
            (Some(missing @ Amount::Missing(_)), _) => missing,
            _ => share,
        });
    }

    pub fn value(&self, domain: Domain) -> Option<f64> {
        self.amounts[domain as usize]?.value()
    }

    pub fn has_value(&self) -> bool {
        (self.amounts.iter().flatten()).any(|amount| amount.value().is_some())
    }

    /// Sets a duration that is the distance between two time stamps.
    pub fn set_stamped_duration(&mut self, duration_s: f64, previous_duration_s: Option<f64>) {
        self.duration_s = Some(duration_s);
        if previous_duration_s.is_some_and(|previous| duration_s > GAP_RATIO * previous) {
            self.flags.push(Flag::Gap);
        }
    }

    pub fn rows(&self, interval: u64, assumed_s: Option<f64>) -> impl Iterator<Item = Row> {
        let duration_s = self.duration_s.filter(|&stated| stated > 0.0).or(assumed_s);
        let domains = DOMAIN_NAMES.into_iter().zip(self.amounts);
        domains.filter_map(move |(domain, amount)| {
            let mut flags = self.flags.clone();
            let (joules, watts) = match amount? {
                Amount::Joules(joules) => (Some(joules), duration_s.map(|time| joules / time)),
                Amount::Watts(watts) => (duration_s.map(|time| watts * time), Some(watts)),
                Amount::Missing(why) => {
                    flags.push(why);
                    (None, None)
                }
            };
            let is_possible = match (watts, joules) {
                (Some(watts), _) => (0.0..=MAX_WATTS).contains(&watts),
                (None, Some(joules)) => (0.0..=MAX_JOULES).contains(&joules),
                (None, None) => true,
            };
            if !is_possible {
                flags.push(Flag::Impossible);
            }
            // Other domains may idle at 0.00, but a package that runs the tool cannot.
            if domain == "package" && watts.or(joules) == Some(0.0) {
                flags.push(Flag::ZeroEnergy);
            }
            Some(Row {
                interval,
                duration_s,
                domain,
                joules: joules.filter(|joules| joules.is_finite()),
                watts: watts.filter(|watts| watts.is_finite()),
                flags,
            })
        })
    }
}
