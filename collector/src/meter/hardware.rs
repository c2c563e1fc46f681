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

    fn sample_where(&mut self, is_wanted: impl Fn(&Channel) -> bool) {
        self.channels
            .iter_mut()
            .filter(|channel| is_wanted(channel))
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

fn is_unaligned_package(channel: &Channel) -> bool {
    channel.part.is_package() && channel.timing != Timing::Aligned
}

impl Meter for Hardware {
    fn name(&self) -> &'static str {
        self.name
    }

    // Other domains are read outside the packages' edges: reading per-core counters wakes every core.
    fn begin(&mut self) {
        self.channels.iter_mut().for_each(Channel::restart);
        self.sample_where(|channel| !channel.part.is_package());
        self.sample_where(is_unaligned_package);
        align(&mut self.channels, Edge::First, self.round_s);
        self.began_s = now_s();
    }

    fn end(&mut self) {
        self.ended_s = now_s();
        align(&mut self.channels, Edge::Last, self.round_s);
        self.sample_where(is_unaligned_package);
    }

    fn finish(&mut self) {
        self.sample_where(|channel| !channel.part.is_package());
        self.channels.iter_mut().for_each(Channel::close);
    }

    fn sample_period(&self) -> Option<Duration> {
        self.channels
            .iter()
            .filter_map(Channel::sample_period_s)
            .reduce(f64::min)
            .map(Duration::from_secs_f64)
    }

    // Only the channels that cannot wait for the next call are read.
    fn sample(&mut self) {
        let next_s = now_s() + self.sample_period().unwrap_or_default().as_secs_f64();
        self.sample_where(|channel| {
            let period_s = channel.sample_period_s();
            period_s.is_some_and(|period_s| channel.polled_s + period_s <= next_s)
        });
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

    const ENERGY: Quantity = Quantity::Energy {
        joules_per_count: 1e-6,
        modulus: Some(262e9),
    };

    fn channel(
        socket: u32,
        domain: &'static str,
        quantity: Quantity,
        text: &str,
        period_s: f64,
    ) -> Channel {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let origin = Origin::Files(vec![file.path().to_owned()]);
        let source = origin.open().unwrap();
        let part = Part::new(Some(socket), domain, origin, quantity);
        Channel::new(part, source, period_s, None)
    }

    #[test]
    fn other_domains_are_read_only_outside_the_packages_edges() {
        for (period_s, is_polled) in [(0.001, false), (0.01, true)] {
            let channels =
                ["package", "core"].map(|domain| channel(0, domain, ENERGY, "7", period_s));
            let mut meter = Hardware::new("test", String::new(), channels.into(), 0.0);
            let mut reads = |step: fn(&mut Hardware)| {
                let start_s = now_s();
                step(&mut meter);
                [0, 1].map(|index| meter.channels[index].polled_s >= start_s)
            };
            assert_eq!(reads(Hardware::begin), [true, true]);
            if is_polled {
                assert_eq!(reads(Hardware::sample), [true, false]);
            }
            assert!(!reads(Hardware::end)[1]);
            assert_eq!(reads(Hardware::finish), [false, true]);
        }
    }

    #[test]
    fn no_kind_of_channel_or_fault_allocates_inside_a_window() {
        let channels = vec![
            channel(0, "package", Quantity::Microwatts, "5000000\n", 0.001),
            channel(1, "package", ENERGY, "7\n", 0.001),
            channel(2, "package", ENERGY, "no number\n", 0.001),
        ];
        let mut meter = Hardware::new("test", String::new(), channels, 0.0);
        let allocations = allocation_counter::measure(|| {
            meter.begin();
            meter.sample();
            meter.end();
            meter.finish();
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
