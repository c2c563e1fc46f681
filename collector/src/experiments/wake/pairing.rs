//! Pairs the waker's stamps with a waiter's, after the window.

use crate::runner::{Histogram, Sample};
use crate::vocabulary::Ticks;

#[derive(Default)]
pub struct Wakeups {
    pub count: u64,
    /// Signals that the waiter saw in one return with a later signal.
    pub coalesced: u64,
    pub any_negative: bool,
    pub latencies: Histogram,
    /// `None` if they are not kept.
    pub samples: Option<Vec<Sample>>,
}

impl Wakeups {
    /// Adds one waiter's signals. `seen_at` has a slot for each, and one for the signal that ends it. A signal
    /// without a stamp of its own was seen with the next one that has.
    pub fn add(
        &mut self,
        waiter: usize,
        sent_at: impl DoubleEndedIterator<Item = Ticks>,
        seen_at: &[Ticks],
    ) {
        let mut stamps = seen_at.iter().copied().rev();
        let mut returned_at = stamps.next().unwrap_or(Ticks::NEVER);
        for (from_last, (sent, own_stamp)) in sent_at.rev().zip(stamps).enumerate() {
            if own_stamp != Ticks::NEVER {
                returned_at = own_stamp;
            } else if from_last > 0 {
                self.coalesced += 1;
            }
            self.count += 1;
            if let Some(samples) = &mut self.samples {
                let seen = returned_at;
                samples.push(Sample { waiter, sent, seen });
            }
            if returned_at < sent {
                self.any_negative = true;
            } else {
                self.latencies.record(returned_at - sent);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Stamps in whole milliseconds. Returns the wakeups, and their latencies in rising order.
    fn pair(sent_ms: &[u64], seen_ms: &[Option<u64>]) -> (Wakeups, Vec<u64>) {
        let stamp = |ms| Ticks::of(Duration::from_millis(ms));
        let seen_at: Vec<Ticks> = seen_ms
            .iter()
            .map(|ms| ms.map_or(Ticks::NEVER, stamp))
            .collect();
        let mut wakeups = Wakeups::default();
        wakeups.add(0, sent_ms.iter().copied().map(stamp), &seen_at);
        let each = wakeups
            .latencies
            .buckets()
            .flat_map(|(range, count)| vec![range.end / 1_000_000; count as usize]);
        let latencies_ms = each.collect();
        (wakeups, latencies_ms)
    }

    #[test]
    fn signals_that_pile_up_each_get_their_own_latency() {
        let (wakeups, latencies_ms) = pair(
            &[10, 20, 23, 25],
            &[Some(11), None, None, Some(30), Some(99)],
        );
        assert_eq!(
            (wakeups.count, wakeups.coalesced, latencies_ms),
            (4, 2, vec![1, 5, 7, 10])
        );
    }

    #[test]
    fn the_signal_that_ends_a_waiter_is_no_wakeup_and_coalesces_none() {
        let (wakeups, latencies_ms) = pair(&[10], &[None, Some(14)]);
        assert_eq!(
            (wakeups.count, wakeups.coalesced, latencies_ms),
            (1, 0, vec![4])
        );
    }

    #[test]
    fn a_stamp_before_its_signal_is_reported_and_never_clipped_to_zero() {
        let (wakeups, latencies_ms) = pair(&[10, 20], &[Some(9), Some(22), Some(30)]);
        assert_eq!((wakeups.any_negative, latencies_ms), (true, vec![2]));
    }
}
