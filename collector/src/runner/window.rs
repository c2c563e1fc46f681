//! One window, as the lead thread runs it: ready, settle, read, hold, read, drain, join.
//!
//! Between `open` and `close` nothing here allocates, prints or writes a file.

use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;
use rand_chacha::ChaCha8Rng;
use spinwatt_loops::{Loop, clock};

use super::crew::{Crew, Job, Post, Role, Seat};
use super::{LEAD_TIMER_SLACK, Rig, nanoseconds, ticks};
use crate::conditions::{Conditions, Seats};
use crate::design::{Block, Slot, seeded};
use crate::meter::{self, Reading};
use crate::plan::Pace;

/// How long past its planned end a load runs, if nobody stops it.
const LOAD_GRACE: Duration = Duration::from_secs(1);
/// How long a loop may take to return after its last signal, beyond what it sleeps by design.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Window<'a> {
    pub block: &'a Block,
    /// `None` in a baseline.
    pub wait: Option<&'a Loop>,
    pub round: u64,
    pub(super) block_id: usize,
    pub(super) rig: &'a mut Rig,
    pub(super) crew: Crew,
    pub(super) conditions: Conditions,
    pub(super) readings: Vec<Reading>,
    pub(super) opened_ticks: u64,
    pub(super) closed_ticks: u64,
    pub(super) load_lasted: bool,
    next_sample_ticks: u64,
}

impl<'a> Window<'a> {
    pub(super) fn new(rig: &'a mut Rig, slot: &Slot<'a>) -> Self {
        let block = slot.block;
        // Against a baseline that sleeps, a result sums every socket.
        let lead_spins = block.keys.waker == Some(Pace::Spin) || block.experiment.name() == "cost";
        let all_sockets = rig.host.topology.cpus.iter().map(|cpu| cpu.socket);
        let summed_sockets = Vec::from_iter(all_sockets.filter(|_| !lead_spins).unique());

        let seats = Seats {
            used_cpus: &rig.cpus_in_use(block),
            loop_cpus: &block.cpus,
            threads: block.keys.threads.unwrap_or(block.cpus.len()),
            summed_sockets: &summed_sockets,
        };
        let conditions = Conditions::open(&rig.root, &rig.host, &seats);
        Window {
            block,
            wait: slot.wait,
            round: slot.round,
            block_id: slot.block_id,
            crew: Crew::new(rig.lead_cpu, rig.has_counters),
            rig,
            conditions,
            readings: Vec::new(),
            opened_ticks: 0,
            closed_ticks: 0,
            load_lasted: true,
            next_sample_ticks: u64::MAX,
        }
    }

    /// The same numbers for every window of this block in this round.
    pub fn random(&self) -> ChaCha8Rng {
        seeded(self.rig.seed, self.round, Some(self.block_id))
    }

    pub fn rounds(&self) -> u64 {
        self.rig.rounds
    }

    /// Starts a thread that runs the loop under test, with the block's timer slack and policy.
    pub fn spawn<T: Send + 'static>(
        &mut self,
        role: Role,
        cpus: &[usize],
        work: impl FnOnce(&mut Post) -> Result<T> + Send + 'static,
    ) -> Result<Job<T>> {
        let timer_slack = self
            .block
            .tuning
            .timer_slack
            .unwrap_or(self.rig.found_timer_slack);
        let real_time_limit = self
            .block
            .is_real_time()
            .then(|| self.load_limit() + self.block.window);
        self.crew.spawn(
            Seat {
                role,
                cpus: cpus.to_vec(),
                timer_slack,
                real_time_limit,
            },
            work,
        )
    }

    pub fn lead_cpu(&self) -> usize {
        self.rig.lead_cpu
    }

    /// A value from the experiment's `calibrate`.
    pub fn calibrated(&self, name: &str) -> Result<f64> {
        let value = self.rig.calibration.get(name).copied();
        value.with_context(|| format!("the manifest lacks the calibration {name}"))
    }

    /// Starts a thread that runs no wait loop, with the lead's timer slack and policy.
    pub fn spawn_helper<T: Send + 'static>(
        &mut self,
        role: Role,
        cpu: usize,
        work: impl FnOnce(&mut Post) -> Result<T> + Send + 'static,
    ) -> Result<Job<T>> {
        self.crew.spawn(
            Seat {
                role,
                cpus: vec![cpu],
                timer_slack: LEAD_TIMER_SLACK,
                real_time_limit: None,
            },
            work,
        )
    }

    fn load_limit(&self) -> Duration {
        self.block.settle + self.block.window + LOAD_GRACE
    }

    /// Starts the load, and returns the time.
    pub fn start(&mut self) -> u64 {
        self.crew.start(self.load_limit());
        clock::now()
    }

    /// Reads the first edge, and returns the time.
    pub fn open(&mut self) -> u64 {
        if let Some(turbostat) = &mut self.rig.turbostat {
            turbostat.begin_window();
        }
        self.conditions.begin();
        self.rig.meter.begin();
        self.opened_ticks = clock::now();
        self.plan_sample();
        self.crew.open()
    }

    /// Reads the last edge, and tells the threads to end.
    pub fn close(&mut self) {
        self.next_sample_ticks = u64::MAX;
        self.rig.meter.end();
        self.closed_ticks = clock::now();
        self.load_lasted = self.crew.close();
        self.rig.meter.finish();
        self.conditions.end();
        self.readings = self.rig.meter.readings();
        let package_watts = meter::package_watts(self.real_readings());
        if let Some(turbostat) = &mut self.rig.turbostat {
            turbostat.end_window(package_watts);
        }
        self.crew.dismiss();
    }

    /// The readings that can be held against the host's other instruments and limits.
    pub(super) fn real_readings(&self) -> &[Reading] {
        if self.rig.is_simulated() {
            &[]
        } else {
            &self.readings
        }
    }

    /// The whole window, for a lead with nothing else to do in it.
    pub fn hold(&mut self, pace: Pace) {
        let started = self.start();
        self.wait_until(started, started + ticks(self.block.settle), pace);
        let opened = self.open();
        self.wait_until(opened, opened + ticks(self.block.window), pace);
        self.close();
    }

    /// Whether a lead that has no time to pass must call `wait_until` all the same.
    #[inline]
    pub fn needs_lead(&self, now: u64) -> bool {
        now >= self.next_sample_ticks || self.rig.stop.signal().is_some()
    }

    /// Passes the time from `now` to `due`, and samples the meter when it needs that.
    /// Returns the last reading of the clock, or `u64::MAX` once the user has asked to stop.
    pub fn wait_until(&mut self, mut now: u64, due: u64, pace: Pace) -> u64 {
        while self.rig.stop.signal().is_none() {
            if now >= self.next_sample_ticks {
                self.rig.meter.sample();
                self.plan_sample();
                now = clock::now();
            }
            if now >= due {
                return now;
            }
            if pace == Pace::Sleep {
                nap(due.min(self.next_sample_ticks).saturating_sub(now));
            }
            now = clock::now();
        }
        u64::MAX
    }

    fn plan_sample(&mut self) {
        let period = self.rig.meter.sample_period();
        self.next_sample_ticks = period.map_or(u64::MAX, |period| clock::now() + ticks(period));
    }

    /// The sum of a role's tallies between the edges.
    pub fn counted(&self, role: Role) -> u64 {
        let members = self
            .crew
            .members
            .iter()
            .filter(|member| member.role == role);
        members.map(|member| member.counted).sum()
    }

    pub fn join<T>(&self, job: Job<T>) -> Result<T> {
        let patience = PATIENCE + 2 * self.wait.map_or(Duration::ZERO, Loop::longest_sleep);
        job.finish(patience)?.ok_or_else(|| {
            let culprit = self.wait.map_or("a worker".to_owned(), |wait| {
                format!("the loop `{}`", wait.spec())
            });
            anyhow::anyhow!(
                "{culprit} did not return within {} s of its last signal",
                patience.as_secs()
            )
        })
    }
}

/// Sleeps, but unlike `thread::sleep` no longer than until a signal.
fn nap(span_ticks: u64) {
    if let Ok(time) = Duration::from_nanos(nanoseconds(span_ticks).ceil() as u64).try_into() {
        let _ = rustix::thread::nanosleep(&time);
    }
}
