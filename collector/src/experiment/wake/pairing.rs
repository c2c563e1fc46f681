//! Pairs the waker's stamps with a waiter's, after the window.

use crate::experiment::Times;

/// Not zero, so that filling an array with it touches every page.
pub const UNSTAMPED: u64 = u64::MAX;

pub struct Wakeups {
    pub count: u64,
    /// Signals that the waiter saw in one return with a later signal.
    pub coalesced: u64,
    pub any_negative: bool,
    pub latencies: Times,
}

impl Wakeups {
    pub fn new() -> Wakeups {
        Wakeups {
            count: 0,
            coalesced: 0,
            any_negative: false,
            latencies: Times::new(),
        }
    }

    /// Adds one waiter's signals. `seen_at` has a slot for each, and one for the farewell. A signal
    /// without a stamp of its own was seen with the next one that has.
    pub fn add(&mut self, sent_at: impl DoubleEndedIterator<Item = u64>, seen_at: &[u64]) {
        let mut stamps = seen_at.iter().copied().rev();
        let mut returned_at = stamps.next().unwrap_or(UNSTAMPED);
        for (from_last, (sent, own_stamp)) in sent_at.rev().zip(stamps).enumerate() {
            if own_stamp != UNSTAMPED {
                returned_at = own_stamp;
            } else if from_last > 0 {
                self.coalesced += 1;
            }
            self.count += 1;
            match returned_at.checked_sub(sent) {
                Some(latency_ticks) => self.latencies.record(latency_ticks),
                None => self.any_negative = true,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::runner::ticks;

    /// Stamps in whole milliseconds. Returns the wakeups, and their latencies in rising order.
    fn pair(sent_ms: &[u64], seen_ms: &[Option<u64>]) -> (Wakeups, Vec<u64>) {
        let stamp = |ms| ticks(Duration::from_millis(ms));
        let seen_at: Vec<u64> = seen_ms
            .iter()
            .map(|ms| ms.map_or(UNSTAMPED, stamp))
            .collect();
        let mut wakeups = Wakeups::new();
        wakeups.add(sent_ms.iter().copied().map(stamp), &seen_at);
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
    fn the_farewell_is_no_wakeup_and_coalesces_none() {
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
