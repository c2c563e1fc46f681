//! Waits for the package counters to update, so that a window holds whole updates.
//!
//! RAPL updates about every millisecond. Read at any moment, a 200 ms window is off by 0.2%.

use super::channel::{Channel, FROZEN_AFTER_S, Timing, USUAL_WAIT_S};
use super::counter::Mark;
use super::flag;
use super::source::now_s;

const SHARP_WIDTH_S: f64 = 100e-6;

#[derive(Clone, Copy)]
pub enum Edge {
    First,
    Last,
}

impl Edge {
    fn of(self, channel: &mut Channel) -> &mut Option<Mark> {
        match self {
            Edge::First => &mut channel.first,
            Edge::Last => &mut channel.last,
        }
    }
}

/// Polls the aligned channels in turn, since sockets update at different moments. `round_s` is the usual
/// time to read them all. An update that came while this thread was preempted is passed over for the next.
pub fn align(channels: &mut [Channel], edge: Edge, round_s: f64) {
    let start_s = now_s();
    let sharp_s = SHARP_WIDTH_S.max(3.0 * round_s);
    for channel in aligned(channels) {
        channel.poll();
        if channel.frozen_at.is_some() && channel.frozen_at == count(channel) {
            channel.fault.get_or_insert(flag::FROZEN);
        }
    }
    let mut is_waiting = true;
    let (mut polled_s, mut last_s) = (0.0, start_s);
    while is_waiting {
        is_waiting = false;
        // One long preemption must not use up the patience: the update that it blurred would be the edge.
        polled_s += (now_s() - last_s).min(USUAL_WAIT_S);
        last_s = now_s();
        let is_overdue = polled_s > FROZEN_AFTER_S;
        for channel in aligned(channels) {
            if !edge
                .of(channel)
                .is_some_and(|mark| is_overdue || mark.width_s <= sharp_s)
            {
                look_for_update(channel, edge);
                is_waiting |= channel.fault.is_none();
            }
        }
    }
    // Between an edge and the window proper, nobody drives the load.
    let end_s = now_s();
    for channel in aligned(channels) {
        let outside_s = |mark: Mark| match edge {
            Edge::First => end_s - mark.at_s,
            Edge::Last => mark.at_s - start_s,
        };
        channel.is_late |= edge
            .of(channel)
            .is_some_and(|mark| outside_s(mark) + mark.width_s / 2.0 > USUAL_WAIT_S);
    }
}

fn look_for_update(channel: &mut Channel, edge: Edge) {
    let still_s = channel.counter().map_or(0.0, |counter| counter.still_s());
    match channel.poll() {
        Some(update) => {
            channel.frozen_at = None;
            let best = edge.of(channel);
            if best.is_none_or(|mark| update.width_s < mark.width_s) {
                *best = Some(update);
            }
        }
        None if still_s > FROZEN_AFTER_S => {
            channel.frozen_at = count(channel);
            channel.fault.get_or_insert(flag::FROZEN);
        }
        None => {}
    }
}

fn aligned(channels: &mut [Channel]) -> impl Iterator<Item = &mut Channel> {
    channels
        .iter_mut()
        .filter(|channel| channel.timing == Timing::Aligned && channel.fault.is_none())
}

fn count(channel: &Channel) -> Option<u64> {
    channel.counter()?.count()
}
