//! The threads of one window: their CPUs and settings, their start, and their end.

use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_utils::CachePadded;
use serde::Serialize;
use spinwatt_loops::clock;

use super::real_time::RealTime;
use super::ticks;
use crate::counters::ThreadCounters;
use crate::host::{Root, set_affinity};

#[derive(Clone, Copy, Default, PartialEq, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Lead,
    Waiter,
    Worker,
    /// Sends signals beside the lead, where that alone would be too slow.
    Waker,
    /// Spins to keep a socket awake.
    Keeper,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Ready,
    Settling,
    Open,
    Closed,
    Over,
}

#[derive(Default)]
struct Cues {
    phase: AtomicU8,
    opened_ticks: AtomicU64,
    deadline_ticks: AtomicU64,
    deadline_passed: AtomicBool,
}

pub struct Seat {
    pub role: Role,
    pub cpus: Vec<usize>,
    pub timer_slack: Duration,
    /// How long the thread may hold `SCHED_FIFO`. `None` for the normal policy.
    pub real_time_limit: Option<Duration>,
}

/// A thread's side of the crew.
pub struct Post {
    seat: Seat,
    has_counters: bool,
    cues: Arc<CachePadded<Cues>>,
    tally: Arc<CachePadded<AtomicU64>>,
    ready: mpsc::Sender<ThreadCounters>,
    real_time: Option<RealTime>,
}

impl Post {
    /// Ends the thread's preparation, and returns when the load is to start.
    pub fn start(&mut self) -> Result<()> {
        self.real_time = self.seat.real_time_limit.map(RealTime::enter).transpose()?;
        let pinned_to = (self.seat.cpus.len() == 1).then(|| self.seat.cpus[0]);
        let _ = self.ready.send(open_counters(self.has_counters, pinned_to));
        while self.phase() == Phase::Ready {
            thread::park();
        }
        anyhow::ensure!(
            self.cues.deadline_ticks.load(Relaxed) != 0,
            "the window was called off"
        );
        Ok(())
    }

    pub fn phase(&self) -> Phase {
        use Phase::*;
        [Ready, Settling, Open, Closed, Over][usize::from(self.cues.phase.load(Acquire))]
    }

    pub fn is_over(&self) -> bool {
        self.phase() == Phase::Over
    }

    /// When the window opened. It holds from [`Phase::Open`] on.
    pub fn opened_ticks(&self) -> u64 {
        self.cues.opened_ticks.load(Relaxed)
    }

    /// Like `is_over`, but also true at the deadline, in case the lead never gets a CPU.
    pub fn is_over_or_late(&self) -> bool {
        let is_late = clock::now() > self.cues.deadline_ticks.load(Relaxed);
        if is_late {
            self.cues.deadline_passed.store(true, Relaxed);
        }
        is_late || self.is_over()
    }

    /// Adds to this thread's tally, which the lead reads at the window's edges.
    pub fn count(&self, done: u64) {
        self.tally.store(self.tally.load(Relaxed) + done, Relaxed);
    }
}

/// A running thread's result, to come.
pub struct Job<T> {
    result: mpsc::Receiver<Result<T>>,
    thread: JoinHandle<()>,
}

impl<T> Job<T> {
    /// `None` if the thread is still running after `patience`.
    pub fn finish(self, patience: Duration) -> Result<Option<T>> {
        let result = match self.result.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Timeout) => return Ok(None),
            received => received.context("a measuring thread died")?,
        };
        let _ = self.thread.join();
        result.map(Some)
    }
}

pub struct Member {
    pub role: Role,
    pub counters: ThreadCounters,
    /// The tally's rise between the window's edges.
    pub counted: u64,
    tally: Arc<CachePadded<AtomicU64>>,
    thread: Thread,
}

/// The lead is its first member.
pub struct Crew {
    pub members: Vec<Member>,
    has_counters: bool,
    cues: Arc<CachePadded<Cues>>,
}

impl Crew {
    pub fn new(lead_cpu: usize, has_counters: bool) -> Crew {
        let counters = open_counters(has_counters, Some(lead_cpu));
        let lead = Member {
            role: Role::Lead,
            counters,
            counted: 0,
            tally: Arc::default(),
            thread: thread::current(),
        };
        Crew {
            members: vec![lead],
            has_counters,
            cues: Arc::default(),
        }
    }

    /// Returns once `work` has prepared itself and called [`Post::start`].
    pub fn spawn<T: Send + 'static>(
        &mut self,
        seat: Seat,
        work: impl FnOnce(&mut Post) -> Result<T> + Send + 'static,
    ) -> Result<Job<T>> {
        let (ready, is_ready) = mpsc::channel();
        let (done, result) = mpsc::channel();
        let (role, cues, tally) = (seat.role, self.cues.clone(), Arc::default());
        let (own_tally, has_counters) = (Arc::clone(&tally), self.has_counters);
        let body = move || {
            let mut post = Post {
                seat,
                has_counters,
                cues,
                tally: own_tally,
                ready,
                real_time: None,
            };
            let seated =
                set_affinity(&post.seat.cpus).and_then(|()| set_timer_slack(post.seat.timer_slack));
            let outcome = seated.and_then(|()| work(&mut post));
            drop(post);
            let _ = done.send(outcome);
        };
        let builder = thread::Builder::new().name(format!("{role:?}").to_lowercase());
        let job = Job {
            result,
            thread: builder.spawn(body).context("cannot start a thread")?,
        };
        let Ok(counters) = is_ready.recv() else {
            job.finish(Duration::MAX)?;
            bail!("a measuring thread ended before its window");
        };
        self.members.push(Member {
            role,
            counters,
            counted: 0,
            tally,
            thread: job.thread.thread().clone(),
        });
        Ok(job)
    }

    /// Starts the load. It stops by itself after `limit`.
    pub fn start(&self, limit: Duration) {
        self.cues
            .deadline_ticks
            .store(clock::now() + ticks(limit), Relaxed);
        self.release(Phase::Settling);
    }

    /// Returns the time.
    pub fn open(&mut self) -> u64 {
        for member in &mut self.members {
            member.counted = member.tally.load(Relaxed);
            member.counters.begin();
        }
        let now = clock::now();
        self.cues.opened_ticks.store(now, Relaxed);
        self.cues.phase.store(Phase::Open as u8, Release);
        now
    }

    /// False if a thread had already stopped at its deadline.
    pub fn close(&mut self) -> bool {
        self.cues.phase.store(Phase::Closed as u8, Release);
        for member in &mut self.members {
            member.counted = member.tally.load(Relaxed) - member.counted;
            member.counters.end();
        }
        !self.cues.deadline_passed.load(Relaxed)
    }

    pub fn dismiss(&self) {
        self.release(Phase::Over);
    }

    fn release(&self, phase: Phase) {
        self.cues.phase.store(phase as u8, Release);
        self.members[1..]
            .iter()
            .for_each(|member| member.thread.unpark());
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.dismiss();
    }
}

fn open_counters(has_counters: bool, pinned_to: Option<usize>) -> ThreadCounters {
    if has_counters {
        ThreadCounters::open(&Root::live(), pinned_to)
    } else {
        ThreadCounters::without_perf()
    }
}

pub fn set_timer_slack(slack: Duration) -> Result<()> {
    rustix::thread::set_current_timer_slack(NonZeroU64::new(slack.as_nanos() as u64))
        .context("cannot set the timer slack")
}
