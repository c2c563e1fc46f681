//! The blocks of `wake`: how many waiters fit, and how long each rate's windows are.

use std::time::Duration;

use anyhow::Result;
use itertools::{Itertools, chain};
use spinwatt_loops::format_duration;

use super::keys::{ARRIVAL, RATE, WAKER};
use super::schedule::Signal;
use super::trace::Trace;
use crate::bad_input;
use crate::design::{Block, BlockBuilder};
use crate::experiments::shared::placed::{self, WAITERS};
use crate::host::{clocks_agree, format_cpu_list};
use crate::plan::keys::{MAX_WINDOW_NS, WINDOW};
use crate::vocabulary::{Flag, Pace, Placement, Rate, Ticks, Whole};

const WAKER_OVERLOADED: Flag = Flag::Own("waker_overloaded");
const TRACE_SPREAD: Flag = Flag::Own("trace_spread");
const MAX_DEFAULT_WAITERS: usize = 4;
/// A futex wake takes 2 to 4 us. A waker with less time than this would send a blocking loop
/// fewer signals than a spinning one, which would make it look cheaper.
const MIN_US_PER_SIGNAL: f64 = 5.0;
/// With fewer, no sample bounds the 95% interval of p99 from above: 0.99^368 < 0.025.
const SAMPLES_FOR_P99: f64 = 368.0;
const MAX_STAMP_BYTES: f64 = (1u64 << 30) as f64;
/// A signal's place in the schedule, the waker's stamp and the waiter's.
const BYTES_PER_SIGNAL: usize = size_of::<Signal>() + 2 * size_of::<Ticks>();
/// A trace up to this long is replayed whole in every window.
const SHORT_TRACE: Duration = Duration::from_secs(2);

pub fn blocks(builder: &mut BlockBuilder) -> Result<Vec<Block>> {
    if !clocks_agree(&builder.target.root) {
        builder.warn(
            "the kernel does not trust the TSC to agree between CPUs, so latencies will be empty",
        );
    }
    let placed = placed_blocks(builder)?;
    let mut blocks = builder.sweep(placed, &[WAKER.any, ARRIVAL.any, RATE.any])?;
    for block in &mut blocks {
        block.lead_pace = block.keys.get(&WAKER);
        block.minds_long_sleeps = true;
        // A sleeping waker is asked for in order to let the packages sleep.
        if block.lead_pace == Pace::Spin {
            placed::keep_sockets_awake(block, builder);
        }
        match block.clone().input() {
            Some(trace) => fit_to_trace(block, trace, builder)?,
            None => fit_to_rate(block, builder)?,
        }
        block.samples_per_s = block.keys.get(&RATE).0 * block.threads as f64;
        add_wakers(block, builder);
    }
    Ok(blocks)
}

/// The indices of the waiters that the waker of this index serves. The lead is waker 0.
pub fn waiters_of(block: &Block, waker: usize) -> impl Iterator<Item = usize> {
    (waker..block.threads).step_by(1 + block.helper_cpus.len())
}

/// Each waker serves whole waiters, so at most one a waiter is of use.
fn wakers_needed(waiters: usize, rate_hz: f64) -> usize {
    let waiters_each = (1e6 / MIN_US_PER_SIGNAL / rate_hz) as usize;
    waiters.div_ceil(waiters_each.max(1))
}

fn add_wakers(block: &mut Block, builder: &mut BlockBuilder) {
    let (waiters, rate, cpus) = (block.threads, block.keys.get(&RATE), &builder.target.cpus);
    let needed = wakers_needed(waiters, rate.0);
    block.helper_cpus = cpus.near_lead(&block.cpus).take(needed - 1).collect();
    let us_per_signal = |served: usize| (1e8 / (rate.0 * served as f64)).floor() / 100.0;
    for (waker, cpu) in chain!([cpus.lead.id], block.helper_cpus.clone()).enumerate() {
        let served = waiters_of(block, waker)
            .map(|index| block.cpus[index])
            .collect_vec();
        let (list, time_us) = (format_cpu_list(&served), us_per_signal(served.len()));
        block.notes.push(format!(
            "waker on CPU {cpu} wakes CPU {list}: {time_us} us a signal"
        ));
    }
    let least_us = us_per_signal(waiters_of(block, 0).count());
    if least_us < MIN_US_PER_SIGNAL {
        let cure = if 1 + block.helper_cpus.len() < needed {
            "No core is free for another waker: lower --waiters or the rate"
        } else {
            "Compare loops at 200k or less"
        };
        builder.warn(format!(
            "rate {rate}, waiters {waiters}: a waker has {least_us} us a signal, and waking a blocked thread takes 2 to 4 us, so such a loop may get a smaller load. {cure}"
        ));
        block.flags.push(WAKER_OVERLOADED);
    }
}

/// The most waiters that leave cores for their wakers, at every rate and in every placement. One
/// number serves all of those, so that they differ in nothing else.
fn default_waiters(placements: &[(Placement, Vec<usize>)], builder: &BlockBuilder) -> usize {
    let rates_hz = builder
        .plan
        .values
        .list(&RATE)
        .into_iter()
        .map(|rate| rate.0);
    let top_hz = rates_hz
        .chain(
            builder
                .blank
                .input()
                .map(|trace: &Trace| trace.cycle.mean_hz()),
        )
        .fold(0.0, f64::max);
    let have_wakers = |cpus: &[usize]| {
        1 + builder.target.cpus.near_lead(cpus).count() >= wakers_needed(cpus.len(), top_hz)
    };
    let fit = |&waiters: &usize| {
        let mut chosen = placements.iter().map(|(_, cpus)| cpus.get(..waiters));
        chosen.all(|cpus| cpus.is_some_and(have_wakers))
    };
    (1..=MAX_DEFAULT_WAITERS).rfind(fit).unwrap_or(1)
}

/// One block for each placement and number of waiters that fit together.
fn placed_blocks(builder: &mut BlockBuilder) -> Result<Vec<Block>> {
    let placements = placed::placements(builder);
    let Some((roomiest, most)) = placements.iter().max_by_key(|(_, cpus)| cpus.len()) else {
        return Ok(Vec::new());
    };
    let lead = builder.target.cpus.lead.id;
    let shortage = |placement: &Placement, cpus: &[usize]| {
        let (count, list) = (cpus.len(), format_cpu_list(cpus));
        format!(
            "with the waker on CPU {lead}, the placement {placement} has free cores for {count} (CPU {list})"
        )
    };
    let mut counts = builder.plan.values.list(&WAITERS);
    if counts.is_empty() {
        counts.push(Whole(default_waiters(&placements, builder)));
    }
    let mut blocks = Vec::new();
    for Whole(waiters) in counts {
        if waiters > most.len() {
            let cause = shortage(roomiest, most);
            return Err(bad_input!(
                "--waiters {waiters} is more waiters than free cores: {cause}"
            ));
        }
        for (placement, cpus) in &placements {
            match cpus.get(..waiters) {
                Some(cpus) => blocks.push(placed::block(builder, *placement, cpus)),
                None => builder.skip(
                    format!("waiters {waiters}, placement {placement}"),
                    shortage(placement, cpus),
                ),
            }
        }
    }
    Ok(blocks)
}

/// How many signals each waiter needs in a window, for a p99 over all rounds.
fn signals_for_p99(block: &Block, builder: &BlockBuilder) -> f64 {
    (SAMPLES_FOR_P99 / (block.threads as u64 * builder.rounds) as f64).ceil()
}

fn fit_to_rate(block: &mut Block, builder: &BlockBuilder) -> Result<()> {
    let rate = block.keys.get(&RATE);
    let mut count = rate.0 * block.window.as_secs_f64();
    if builder.plan.values.one(&WINDOW).is_none() {
        count = count.max(signals_for_p99(block, builder));
    } else if count < 0.999 {
        let window = format_duration(block.window);
        return Err(bad_input!(
            "at the rate {rate}, a window of {window} holds no signal: lengthen --window, or leave it out"
        ));
    }
    // A whole number of signals, at exactly the stated rate.
    block.window = Duration::from_secs_f64(count.round() / rate.0);
    block.may_lengthen = builder.plan.values.one(&WINDOW).is_none();
    for wait in block.waits() {
        let (window, settle) = (block.window_of(wait), block.settle + block.long_sleep(wait));
        check_size(block, rate.0 * (settle + window).as_secs_f64())?;
    }
    Ok(())
}

fn fit_to_trace(block: &mut Block, trace: &Trace, builder: &mut BlockBuilder) -> Result<()> {
    let (cycle, rounds) = (Duration::from_nanos(trace.cycle.length_ns), builder.rounds);
    let mean_hz = trace.cycle.mean_hz();
    builder.note(&trace.summary);
    block.flags.extend(trace.is_spread.then_some(TRACE_SPREAD));
    if builder.plan.values.one(&WINDOW).is_none() {
        block.window = block.window.max(Duration::from_secs_f64(
            signals_for_p99(block, builder) / mean_hz,
        ));
        check_size(block, 0.0)?;
        if cycle <= SHORT_TRACE.max(block.window) {
            block.window = Duration::from_nanos(
                (block.window.as_nanos() as u64).next_multiple_of(trace.cycle.length_ns),
            );
        }
    }
    let slices = trace.choose_slices(block.window, rounds);
    let mut replayed = 0.0;
    for round in 0..rounds {
        let [settling, measured] = trace
            .slices_ns(block.settle, block.window, round)
            .map(|slice| trace.cycle.arrivals_in(&slice).len() as f64);
        check_size(block, settling + measured)?;
        replayed += measured;
    }
    let replayed_hz = replayed / (rounds as f64 * block.window.as_secs_f64());
    let rate = Rate(format!("{replayed_hz:.5e}").parse()?);
    block.keys.set(&RATE, rate);
    let window = format_duration(block.window);
    let taken = format!("{rounds} slices of {window}, at a mean rate of {replayed_hz:.1} a second");
    if let Some(how) = &slices.mismatch {
        builder.warn(format!(
            "{taken}, cannot stand for the whole trace: {how}. Lengthen --window, add --rounds, or cut the trace to the part that matters"
        ));
    } else if block.window < cycle {
        builder.note(&format!("{taken}, match the whole trace in rate and gaps"));
    }
    Ok(())
}

fn check_size(block: &Block, signals_each: f64) -> Result<()> {
    if block.window > Duration::from_nanos(MAX_WINDOW_NS) {
        return Err(bad_input!(
            "this rate needs windows of over an hour for a p99, which is the limit: give --window"
        ));
    }
    let bytes = signals_each * (block.threads * BYTES_PER_SIGNAL) as f64;
    if bytes > MAX_STAMP_BYTES {
        return Err(bad_input!(
            "a window of {block} needs {:.2} GiB of memory for its stamps, and the limit is 1 GiB: lower the rate, --window or --settle",
            bytes / MAX_STAMP_BYTES
        ));
    }
    Ok(())
}
