//! The blocks of `wake`: how many waiters fit, and how long each rate's windows are.

use std::time::Duration;

use anyhow::Result;
use itertools::iproduct;
use spinwatt_loops::format_duration;

use super::schedule::{Signal, arrivals_in, slices_ns};
use crate::bad_input;
use crate::design::{Block, Draft};
use crate::experiment::{keep_sockets_awake, placed_block, seat};
use crate::host::format_cpu_list;
use crate::plan::{MAX_WINDOW_NS, Pace, Placement, Rate, Trace};

const MAX_DEFAULT_WAITERS: usize = 4;
/// A futex wake takes 2 to 4 us. A waker with less time than this would send a blocking loop
/// fewer signals than a spinning one, which would make it look cheaper.
const MIN_US_PER_SIGNAL: f64 = 5.0;
/// With fewer, no sample bounds the 95% interval of p99 from above: 0.99^368 < 0.025.
const SAMPLES_FOR_P99: f64 = 368.0;
const MAX_STAMP_BYTES: f64 = (1u64 << 30) as f64;
/// A signal's place in the schedule, the waker's stamp and the waiter's.
const BYTES_PER_SIGNAL: usize = size_of::<Signal>() + 2 * size_of::<u64>();
/// A trace up to this long is replayed whole in every window.
const SHORT_TRACE: Duration = Duration::from_secs(2);

pub fn blocks(draft: &mut Draft) -> Result<Vec<Block>> {
    let study = draft.study;
    let mut blocks = Vec::new();
    for (seated, &waker, &arrival) in
        iproduct!(seated_blocks(draft)?, &study.wakers, &study.arrivals)
    {
        let mut block = seated;
        block.keys.waker = Some(waker);
        block.keys.arrival = Some(arrival);
        // A sleeping waker is asked for in order to let the packages sleep.
        if waker == Pace::Spin {
            block = keep_sockets_awake(block, draft);
        }
        if let Some(trace) = &draft.plan.trace {
            block.trace = Some(trace.clone());
            blocks.push(replaying(block, trace, draft)?);
        } else {
            for &rate in &study.rates {
                blocks.push(at_rate(block.clone(), rate, draft)?);
            }
        }
    }
    blocks.iter_mut().for_each(|block| add_wakers(block, draft));
    Ok(blocks)
}

/// Each waker serves whole waiters, so at most one a waiter is of use.
fn wakers_needed(waiters: usize, rate_hz: f64) -> usize {
    let waiters_each = (1e6 / MIN_US_PER_SIGNAL / rate_hz) as usize;
    waiters.div_ceil(waiters_each.max(1))
}

fn add_wakers(block: &mut Block, draft: &mut Draft) {
    let (waiters, rate) = (block.cpus.len(), block.keys.rate.unwrap_or(Rate(0.0)));
    let needed = wakers_needed(waiters, rate.0);
    block.waker_cpus = draft.seating.waker_seats(&block.cpus);
    block.waker_cpus.truncate(needed);
    let us_per_signal = 1e6 / (rate.0 * block.waiters_of(0).count() as f64);
    if us_per_signal < MIN_US_PER_SIGNAL {
        let cure = if block.waker_cpus.len() < needed {
            "No core is free for another waker: lower --waiters or the rate"
        } else {
            "Compare loops at 200k or less"
        };
        draft.warn(format!(
            "rate {rate}, waiters {waiters}: a waker has {us_per_signal:.2} us a signal, and waking a blocked thread takes 2 to 4 us, so such a loop may get a smaller load. {cure}"
        ));
        block.flags.push("waker_overloaded");
    }
}

/// The most waiters that leave cores for their wakers, at every rate and in every placement. One
/// number serves all of those, so that they differ in nothing else.
fn default_waiters(seated: &[(Placement, Vec<usize>)], draft: &Draft) -> usize {
    let top_hz = match &draft.plan.trace {
        Some(trace) => trace.arrivals_ns.len() as f64 * 1e9 / trace.cycle_ns() as f64,
        None => draft
            .study
            .rates
            .iter()
            .fold(0.0, |top, rate| rate.0.max(top)),
    };
    let have_wakers =
        |cpus: &[usize]| draft.seating.waker_seats(cpus).len() >= wakers_needed(cpus.len(), top_hz);
    let fit = |&waiters: &usize| {
        let mut seats = seated.iter().map(|(_, cpus)| cpus.get(..waiters));
        seats.all(|cpus| cpus.is_some_and(have_wakers))
    };
    (1..=MAX_DEFAULT_WAITERS).rfind(fit).unwrap_or(1)
}

/// One block for each placement and number of waiters that fit together.
fn seated_blocks(draft: &mut Draft) -> Result<Vec<Block>> {
    let seated = seat(draft, draft.study.placements.as_deref());
    let Some((roomiest, most)) = seated.iter().max_by_key(|(_, cpus)| cpus.len()) else {
        return Ok(Vec::new());
    };
    let fit_all = default_waiters(&seated, draft);
    let shortage = |placement: Placement, cpus: &[usize]| {
        let lead = draft.seating.lead.id;
        format!(
            "with the waker on CPU {lead}, the placement {placement} has free cores for {} (CPU {})",
            cpus.len(),
            format_cpu_list(cpus)
        )
    };
    let (mut blocks, mut skipped) = (Vec::new(), Vec::new());
    for waiters in draft.study.waiters.clone().unwrap_or(vec![fit_all]) {
        if waiters > most.len() {
            return Err(bad_input!(
                "--waiters {waiters} is more waiters than free cores: {}",
                shortage(*roomiest, most)
            ));
        }
        for (placement, cpus) in &seated {
            match cpus.get(..waiters) {
                Some(cpus) => blocks.push(placed_block(draft, *placement, cpus)),
                None => skipped.push((
                    format!("waiters {waiters}, placement {placement}"),
                    shortage(*placement, cpus),
                )),
            }
        }
    }
    skipped
        .into_iter()
        .for_each(|(what, reason)| draft.skip(what, reason));
    Ok(blocks)
}

/// How many signals each waiter needs in a window, for a p99 over all rounds.
fn signals_for_p99(block: &Block, draft: &Draft) -> f64 {
    (SAMPLES_FOR_P99 / (block.cpus.len() as u64 * draft.plan.rounds) as f64).ceil()
}

fn at_rate(mut block: Block, rate: Rate, draft: &Draft) -> Result<Block> {
    let mut count = rate.0 * block.window.as_secs_f64();
    if draft.study.window.is_none() {
        count = count.max(signals_for_p99(&block, draft));
    } else if count < 0.999 {
        let window = format_duration(block.window);
        return Err(bad_input!(
            "at the rate {rate}, a window of {window} holds no signal: lengthen --window, or leave it out"
        ));
    }
    // A whole number of signals, at exactly the stated rate.
    block.window = Duration::from_secs_f64(count.round() / rate.0);
    block.keys.rate = Some(rate);
    check_size(&block, rate.0 * (block.settle + block.window).as_secs_f64())?;
    Ok(block)
}

fn replaying(mut block: Block, trace: &Trace, draft: &mut Draft) -> Result<Block> {
    let (cycle, rounds) = (Duration::from_nanos(trace.cycle_ns()), draft.plan.rounds);
    let mean_hz = trace.arrivals_ns.len() as f64 / cycle.as_secs_f64();
    if draft.study.window.is_none() {
        block.window = block.window.max(Duration::from_secs_f64(
            signals_for_p99(&block, draft) / mean_hz,
        ));
        check_size(&block, 0.0)?;
        if cycle <= SHORT_TRACE.max(block.window) {
            block.window = Duration::from_nanos(
                (block.window.as_nanos() as u64).next_multiple_of(trace.cycle_ns()),
            );
        }
    }
    let mut replayed = 0.0;
    for round in 0..rounds {
        let [settling, measured] = slices_ns(trace, &block, round, rounds)
            .map(|slice| arrivals_in(trace, &slice).len() as f64);
        check_size(&block, settling + measured)?;
        replayed += measured;
    }
    let window = format_duration(block.window);
    if replayed == 0.0 {
        return Err(bad_input!(
            "no arrival of the trace falls in {rounds} windows of {window}: lengthen --window"
        ));
    }
    let rate = Rate(
        format!(
            "{:.5e}",
            replayed / (rounds as f64 * block.window.as_secs_f64())
        )
        .parse()?,
    );
    block.keys.rate = Some(rate);
    if block.window * (rounds as u32) < cycle {
        draft.warn(format!(
            "the trace lasts {:.1} s, at a mean rate of {mean_hz:.1}. {rounds} slices of {window} are replayed, at a mean rate of {rate}: more --rounds or a longer --window cover more",
            cycle.as_secs_f64()
        ));
    }
    Ok(block)
}

fn check_size(block: &Block, signals_each: f64) -> Result<()> {
    if block.window > Duration::from_nanos(MAX_WINDOW_NS) {
        return Err(bad_input!(
            "this rate needs windows of over an hour for a p99, which is the limit: give --window"
        ));
    }
    let bytes = signals_each * (block.cpus.len() * BYTES_PER_SIGNAL) as f64;
    if bytes > MAX_STAMP_BYTES {
        return Err(bad_input!(
            "a window of {block} needs {:.2} GiB of memory for its stamps, and the limit is 1 GiB: lower the rate, --window or --settle",
            bytes / MAX_STAMP_BYTES
        ));
    }
    Ok(())
}
