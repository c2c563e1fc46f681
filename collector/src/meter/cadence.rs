//! Watches a counter or sensor at the start, to learn whether it moves and how often.

use std::io;
use std::time::Duration;

use super::source::{Sample, Source};

const ENOUGH_UPDATES: usize = 12;
/// A slow meter is watched for this many updates only.
const FEWEST_UPDATES: usize = 2;
/// Polling spins until a count has held for this long, and then sleeps between reads.
const SPIN_S: f64 = 0.025;
const SLOW_POLL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    /// The usual time between updates.
    pub period_s: f64,
    /// The usual time that one read takes.
    pub read_s: f64,
    /// The usual rise of the count in a second, if it was seen to rise twice.
    pub counts_per_s: Option<f64>,
}

/// Returns `None` if the count stood still for longer than `patience`.
pub fn watch(source: &mut Source, patience: Duration) -> io::Result<Option<Cadence>> {
    let start = source.read()?;
    let mut updates: Vec<Sample> = Vec::new();
    // For each count, how long it was seen to hold. Time for which this thread was preempted is not in it.
    let mut holds_s = Vec::new();
    let (mut held_from, mut previous) = (start, start);
    let mut longest_hold_s = 0.0_f64;
    loop {
        let sample = source.read()?;
        if sample.count != previous.count {
            holds_s.push(previous.after_s - held_from.before_s);
            updates.push(sample);
            held_from = sample;
        }
        previous = sample;
        longest_hold_s = longest_hold_s.max(sample.before_s - held_from.after_s);
        let is_slow = longest_hold_s > SPIN_S;
        let wanted = if is_slow {
            FEWEST_UPDATES
        } else {
            ENOUGH_UPDATES
        };
        if updates.len() >= wanted {
            break;
        }
        if longest_hold_s > patience.as_secs_f64() {
            return Ok(None);
        }
        if is_slow {
            std::thread::sleep(SLOW_POLL);
        }
    }
    let rates = updates.windows(2).filter_map(|pair| {
        Some(pair[1].count.checked_sub(pair[0].count)? as f64 / (pair[1].at_s() - pair[0].at_s()))
    });
    let read_s = median(
        updates
            .iter()
            .map(|sample| sample.after_s - sample.before_s),
    );
    // The first count was already there when the watch began.
    let period_s = median(holds_s.into_iter().skip(1));
    Ok(period_s.zip(read_s).map(|(period_s, read_s)| Cadence {
        period_s,
        read_s,
        counts_per_s: median(rates),
    }))
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
