//! The meter behind powercap, perf and hwmon: a set of channels, read around and within a window.

use std::time::Duration;

use super::channel::{Channel, Timing};
use super::edge::{Edge, align};
use super::source::now_s;
use super::{Meter, Reading, flag};

pub struct Hardware {
    name: &'static str,
    coverage: String,
    channels: Vec<Channel>,
    /// The usual time to read every package channel once.
    round_s: f64,
    began_s: f64,
    ended_s: f64,
}

impl Hardware {
    pub fn new(
        name: &'static str,
        coverage: String,
        channels: Vec<Channel>,
        round_s: f64,
    ) -> Hardware {
        Hardware {
            name,
            coverage,
            channels,
            round_s,
            began_s: 0.0,
            ended_s: 0.0,
        }
    }

    fn sample_unaligned(&mut self) {
        self.channels
            .iter_mut()
            .filter(|channel| channel.timing != Timing::Aligned)
            .for_each(Channel::sample);
    }

    /// Adds watts, not joules: each channel has its own duration.
    fn reading(&self, socket: Option<u32>, domain: &'static str) -> Reading {
        let window_s = self.ended_s - self.began_s;
        let group = || {
            self.channels
                .iter()
                .filter(|channel| (channel.part.socket, channel.part.domain) == (socket, domain))
        };
        let mut flags: Vec<_> = group()
            .flat_map(|channel| channel.flags(window_s))
            .collect();
        let mut measured: Option<Vec<_>> = group().map(Channel::measured).collect();
        // Only packages are watched closely enough to see a freeze, but one controller updates all domains.
        let froze_here = |channel: &Channel| {
            channel.part.is_package()
                && channel.fault == Some(flag::FROZEN)
                && (socket.is_none() || channel.part.socket == socket)
        };
        if self.channels.iter().any(froze_here) {
            measured = None;
            flags.push(flag::FROZEN);
        }
        flags.sort_unstable();
        flags.dedup();
        let duration_s = measured.as_ref().map_or(window_s, |parts| parts[0].1);
        let joules = measured.map(|parts| {
            parts
                .iter()
                .map(|(joules, own_s)| joules * (duration_s / own_s))
                .sum()
        });
        Reading {
            socket,
            domain,
            joules,
            duration_s,
            flags,
        }
    }
}

impl Meter for Hardware {
    fn name(&self) -> &'static str {
        self.name
    }

    // Other domains are read outside the packages' edges: reading per-core counters wakes every core.
    fn begin(&mut self) {
        self.channels.iter_mut().for_each(Channel::restart);
        self.sample_unaligned();
        align(&mut self.channels, Edge::First, self.round_s);
        self.began_s = now_s();
    }

    fn end(&mut self) {
        self.ended_s = now_s();
        align(&mut self.channels, Edge::Last, self.round_s);
        self.sample_unaligned();
        self.channels.iter_mut().for_each(Channel::close);
    }

    fn sample_period(&self) -> Option<Duration> {
        self.channels
            .iter()
            .filter_map(Channel::sample_period_s)
            .reduce(f64::min)
            .map(Duration::from_secs_f64)
    }

    fn sample(&mut self) {
        self.channels
            .iter_mut()
            .filter(|channel| channel.sample_period_s().is_some())
            .for_each(Channel::sample);
    }

    fn readings(&self) -> Vec<Reading> {
        let mut keys: Vec<_> = self
            .channels
            .iter()
            .map(|channel| (channel.part.socket, channel.part.domain))
            .collect();
        keys.sort_unstable();
        keys.dedup();
        keys.into_iter()
            .map(|(socket, domain)| self.reading(socket, domain))
            .collect()
    }

    fn update_period(&self) -> Duration {
        Duration::from_secs_f64(
            self.channels
                .iter()
                .map(|channel| channel.period_s)
                .fold(0.0, f64::max),
        )
    }

    fn describe(&self) -> serde_json::Value {
        let mut description = super::layout::describe(
            self.channels.iter().map(|channel| &channel.part),
            &self.coverage,
        );
        description["update_period_s"] = self.update_period().as_secs_f64().into();
        description
    }
}

#[cfg(test)]
mod tests {
    use super::super::layout::{Part, Quantity};
    use super::super::source::Origin;
    use super::*;

    #[test]
    fn no_kind_of_channel_or_fault_allocates_inside_a_window() {
        let energy = Quantity::Energy {
            joules_per_count: 1e-6,
            modulus: Some(1e9),
        };
        let channel = |socket, quantity, text: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            let origin = Origin::Files(vec![file.path().to_owned()]);
            let source = origin.open().unwrap();
            Channel::new(
                Part::new(Some(socket), "package", origin, quantity),
                source,
                0.001,
                None,
            )
        };
        let channels = vec![
            channel(0, Quantity::Microwatts, "5000000\n"),
            channel(1, energy, "7\n"),
            channel(2, energy, "no number\n"),
        ];
        let mut meter = Hardware::new("test", String::new(), channels, 0.0);
        let allocations = allocation_counter::measure(|| {
            meter.begin();
            meter.sample();
            meter.end();
        });
        assert_eq!(allocations.count_total, 0);

        let [steady, frozen, failing] = meter.readings().try_into().unwrap();
        assert!((steady.watts().unwrap() - 5.0).abs() < 1e-6);
        assert_eq!((frozen.joules, frozen.flags), (None, vec![flag::FROZEN]));
        assert_eq!(
            (failing.joules, failing.flags),
            (None, vec![flag::READ_FAILED])
        );
    }
}
