//! The threads that send a window's signals. The lead is the first, and reads the edges too.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam_utils::CachePadded;
use spinwatt_loops::{Notifier, clock};

use super::pairing::UNSTAMPED;
use super::schedule::{Schedule, Signal};
use crate::design::Block;
use crate::experiment::Times;
use crate::plan::Pace;
use crate::runner::{Phase, Post, Role, Window, nanoseconds, ticks};

/// A late waker may overrun its window by half, and by this much at least. Then it gives up.
const MIN_OVERRUN: Duration = Duration::from_millis(100);
/// A waker that is typically later than this has a backlog, and no longer keeps the rate.
const BACKLOG: Duration = Duration::from_millis(1);
/// How often a waker looks whether another is ready, at the window's edges.
const EDGE_POLL: Duration = Duration::from_micros(20);

/// Takes the window from its start to its close, and returns the wakers in their order.
pub fn run_all(mut wakers: Vec<Waker>, window: &mut Window) -> Result<Vec<Waker>> {
    let sending = Arc::new(AtomicUsize::new(wakers.len() - 1));
    let mut jobs = Vec::new();
    for (waker, &cpu) in wakers.drain(1..).zip(&window.block.waker_cpus[1..]) {
        let sending = sending.clone();
        let work = move |post: &mut Post| waker.follow_lead(post, &sending);
        jobs.push(window.spawn_helper(Role::Waker, cpu, work)?);
    }
    let lead = &mut wakers[0];
    let started = window.start();
    lead.send_settling(window, started);
    let opened = window.open();
    lead.send_measured(window, opened);
    // Every signal that counts must fall inside the window, a late waker's too.
    while sending.load(Ordering::Acquire) > 0 && window.poll(lead.pace) {}
    window.close();
    lead.dismiss_waiters();
    for job in jobs {
        wakers.push(window.join(job)?);
    }
    Ok(wakers)
}

/// The waker's end of the channel to one waiter. It shares no cache line with what a waiter reads.
#[repr(align(128))]
struct Line {
    notifier: Notifier,
    sent: u32,
    sent_while_settling: u32,
    /// The sequence of the extra signal that tells the waiter to leave, once that is known.
    farewell: Arc<CachePadded<AtomicU32>>,
}

pub struct Waker {
    /// How many of the measured signals it sent.
    pub sent: usize,
    pub busy_ticks: u64,
    schedule: Schedule,
    lines: Vec<Line>,
    sent_at: Vec<u64>,
    opened_ticks: u64,
    pace: Pace,
    settle: Duration,
    window: Duration,
}

impl Waker {
    pub fn new(schedule: Schedule, block: &Block) -> Waker {
        Waker {
            sent: 0,
            busy_ticks: 0,
            lines: Vec::new(),
            sent_at: vec![UNSTAMPED; schedule.settling.len().max(schedule.measured.len())],
            schedule,
            opened_ticks: 0,
            pace: block.keys.waker.unwrap_or(Pace::Spin),
            settle: block.settle,
            window: block.window,
        }
    }

    /// Adds a waiter, and returns where it will find the sequence of its last signal.
    pub fn connect(&mut self, notifier: Notifier) -> Arc<CachePadded<AtomicU32>> {
        let farewell = Arc::new(CachePadded::new(AtomicU32::new(u32::MAX)));
        self.lines.push(Line {
            notifier,
            sent: 0,
            sent_while_settling: 0,
            farewell: farewell.clone(),
        });
        farewell
    }

    /// The whole life of a waker that is not the lead.
    fn follow_lead(mut self, post: &mut Post, sending: &AtomicUsize) -> Result<Waker> {
        post.start()?;
        self.send_settling(post, clock::now());
        while post.phase() < Phase::Open && post.poll(self.pace) {}
        let opened = post.opened_ticks();
        self.send_measured(post, opened);
        sending.fetch_sub(1, Ordering::Release);
        // It draws the same power up to the window's last edge.
        post.wait_until(clock::now(), u64::MAX, self.pace);
        self.dismiss_waiters();
        Ok(self)
    }

    fn send_settling(&mut self, timer: &mut impl Timer, start: u64) {
        let (signals, times) = (&self.schedule.settling, [self.settle; 2]);
        send(
            signals,
            &mut self.lines,
            &mut self.sent_at,
            timer,
            self.pace,
            start,
            times,
        );
        for line in &mut self.lines {
            line.sent_while_settling = line.sent;
        }
    }

    fn send_measured(&mut self, timer: &mut impl Timer, opened: u64) {
        let give_up = self.window + MIN_OVERRUN.max(self.window / 2);
        let (signals, times) = (&self.schedule.measured, [self.window, give_up]);
        (self.sent, self.busy_ticks) = send(
            signals,
            &mut self.lines,
            &mut self.sent_at,
            timer,
            self.pace,
            opened,
            times,
        );
        self.opened_ticks = opened;
    }

    fn dismiss_waiters(&mut self) {
        for line in &mut self.lines {
            line.farewell.store(line.sent + 1, Ordering::Release);
            line.notifier.notify();
        }
    }

    fn sent_signals(&self) -> impl DoubleEndedIterator<Item = (&Signal, &u64)> {
        self.schedule.measured[..self.sent]
            .iter()
            .zip(&self.sent_at)
    }

    pub fn record_lateness(&self, lateness: &mut Times) {
        for (signal, at) in self.sent_signals() {
            lateness.record(at.saturating_sub(self.opened_ticks + signal.due_ticks));
        }
    }

    pub fn is_behind(&self) -> bool {
        let mut lateness = Times::new();
        self.record_lateness(&mut lateness);
        self.sent < self.schedule.measured.len() || lateness.median_ns() > BACKLOG.as_nanos() as u64
    }

    /// For each waiter: when its measured signals were sent, and their sequences with the farewell's.
    pub fn stamps(
        &self,
    ) -> impl Iterator<Item = (impl DoubleEndedIterator<Item = u64>, RangeInclusive<usize>)> {
        self.lines.iter().enumerate().map(|(index, line)| {
            let own = self
                .sent_signals()
                .filter(move |(signal, _)| signal.waiter == index);
            let sequences = line.sent_while_settling as usize + 1..=line.sent as usize + 1;
            (own.map(|(_, &at)| at), sequences)
        })
    }
}

/// Sends each signal at its time after `start`, and returns at the end of `span`, or at
/// `give_up` with signals unsent. Returns how many it sent, and the ticks that sending took.
fn send(
    signals: &[Signal],
    lines: &mut [Line],
    sent_at: &mut [u64],
    timer: &mut impl Timer,
    pace: Pace,
    start: u64,
    [span, give_up]: [Duration; 2],
) -> (usize, u64) {
    let (end, give_up) = (start + ticks(span), start + ticks(give_up));
    let (mut now, mut sent, mut busy_ticks) = (clock::now(), 0, 0);
    for (signal, slot) in signals.iter().zip(sent_at) {
        let line = &mut lines[signal.waiter];
        let due = start + signal.due_ticks;
        if now > give_up {
            break;
        }
        // A late signal's stamp is the reading after the one before it.
        if now < due || timer.has_duty(now) {
            if timer.wait_until(now, due, pace) > give_up {
                break;
            }
            // Reading the line first keeps a cache miss on it out of the latency.
            std::hint::black_box(line.sent);
            now = clock::now();
        }
        line.notifier.notify();
        let stamp = std::mem::replace(&mut now, clock::now());
        *slot = stamp;
        line.sent += 1;
        sent += 1;
        busy_ticks += now - stamp;
    }
    timer.wait_until(now, end, pace);
    (sent, busy_ticks)
}

/// How a waker passes the time between signals. The lead also samples the meter in it.
trait Timer {
    /// Whether a waker that has no time to pass must call `wait_until` all the same.
    fn has_duty(&self, now: u64) -> bool;

    /// Returns the last reading of the clock, or `u64::MAX` if the window ends first.
    fn wait_until(&mut self, now: u64, due: u64, pace: Pace) -> u64;

    /// Passes a moment. False if the window has ended.
    fn poll(&mut self, pace: Pace) -> bool {
        let now = clock::now();
        self.wait_until(now, now + ticks(EDGE_POLL), pace) != u64::MAX
    }
}

impl Timer for Window<'_> {
    #[inline]
    fn has_duty(&self, now: u64) -> bool {
        self.needs_lead(now)
    }

    #[inline]
    fn wait_until(&mut self, now: u64, due: u64, pace: Pace) -> u64 {
        Window::wait_until(self, now, due, pace)
    }
}

impl Timer for Post {
    fn has_duty(&self, _now: u64) -> bool {
        self.is_over()
    }

    fn wait_until(&mut self, mut now: u64, due: u64, pace: Pace) -> u64 {
        while !self.is_over() {
            if now >= due {
                return now;
            }
            if pace == Pace::Sleep {
                // The lead unparks every thread when the window is over.
                thread::park_timeout(Duration::from_nanos(nanoseconds(due - now).ceil() as u64));
            }
            now = clock::now();
        }
        u64::MAX
    }
}
