//! What a supervisor does: it starts one command, sleeps while that runs, and ends all that is left of it.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use itertools::{Itertools, chain};
use regex::bytes::Regex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, WaitOptions, wait};

use super::output::{Output, Sighting};
use super::processes::{Usage, descendants, resource_usage, signal};
use super::protocol::{Count, ENDED, MARK, READY, Report, START, SUCCEEDED};
use super::runtimes;

/// Output gathers for up to this long between reads, so that a line costs the program no wakeup of ours.
const READ_PAUSE: Duration = Duration::from_millis(250);
/// The pause is shorter where the pipe would fill further than this.
const GATHERED_SHARE: f64 = 0.1;
/// A pipe is full once all its pages are in use, though each may be only half filled.
const MAYBE_FULL_SHARE: f64 = 0.5;
/// Helpers, such as the end of a pipeline, get this long to follow the first process by themselves.
const TIME_TO_FOLLOW: Duration = Duration::from_millis(100);
/// Between SIGTERM and SIGKILL.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
/// Freeing a terabyte takes a while.
const TIME_TO_DIE: Duration = Duration::from_secs(60);
const KILL_PAUSE: Duration = Duration::from_millis(10);
/// A command that was last looked at before this age may not have loaded its libraries yet.
const TIME_TO_LOAD: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct Duties {
    /// A service runs on until its last process has ended, unless its first one fails.
    pub is_service: bool,
    /// This reads /proc many times, so it is for a run that is not recorded.
    pub looks_for_runtimes: bool,
    pub units: Option<Regex>,
}

struct Watch<'a> {
    lead: &'a UnixStream,
    /// Gets a byte for each SIGCHLD.
    child_signals: UnixStream,
    /// Its stdout, then its stderr.
    outputs: [Output; 2],
    last_read: Instant,
    next_read: Instant,
    was_full: bool,
    first_pid: Option<i32>,
    first_status: Option<i32>,
    has_children: bool,
}

/// No process of the command outlives this call, unless it fails and names one.
pub fn run(mut lead: &UnixStream, mut command: Command, duties: &Duties) -> Result<Report> {
    let (child_signals, signal_writer) = UnixStream::pair()?;
    child_signals.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, signal_writer)?;
    let (stdout, to_stdout) = Output::open(duties.units.clone())?;
    let (stderr, to_stderr) = Output::open(duties.units.clone())?;
    let is_read = duties.units.is_some();
    command
        .stdout(if is_read {
            to_stdout.into()
        } else {
            Stdio::null()
        })
        .stderr(to_stderr);
    let mut watch = Watch {
        lead,
        child_signals,
        outputs: [stdout, stderr],
        last_read: Instant::now(),
        next_read: Instant::now(),
        was_full: false,
        first_pid: None,
        first_status: None,
        has_children: true,
    };
    lead.write_all(&[READY])?;
    if watch.order() != Some(START) {
        return Ok(Report::default());
    }
    let start = Usage::now(&[]);
    let child = command.spawn();
    let child =
        child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    watch.first_pid = Some(child.id() as i32);
    // It holds the pipes' other ends.
    drop(command);
    watch.follow(start, duties)
}

impl Watch<'_> {
    fn follow(mut self, mut first: Usage, duties: &Duties) -> Result<Report> {
        let (started, mut report) = (first.at, Report::default());
        let mut own_time = resource_usage(libc::RUSAGE_SELF).0;
        let (mut at_mark, mut look) = (None, Look::default());
        while !report.ended_itself {
            let next_look = duties
                .looks_for_runtimes
                .then(|| look.again(started.elapsed()));
            if self.sleep(next_look, true) {
                if self.order() != Some(MARK) {
                    break;
                }
                self.read_outputs();
                at_mark = Some(self.outputs.each_ref().map(|it| it.sighting.clone()));
                self.was_full = false;
                first = Usage::now(&descendants());
                own_time = resource_usage(libc::RUSAGE_SELF).0;
                let _ = self.lead.write_all(&[READY]);
            }
            let runs_on = duties.is_service && self.first_status == Some(0) && self.has_children;
            report.ended_itself = self.first_status.is_some() && !runs_on;
        }
        let mut ended = Instant::now();
        let has_succeeded = report.ended_itself && self.first_status == Some(0);
        let _ = self
            .lead
            .write_all(&[if has_succeeded { SUCCEEDED } else { ENDED }]);
        report.supervisor_cpu_time = resource_usage(libc::RUSAGE_SELF).0 - own_time;
        let last = Usage::now(&if self.has_children {
            descendants()
        } else {
            Vec::new()
        });
        if !report.ended_itself {
            ended = last.at;
        }
        (report.status, report.filled_its_pipe) = (self.first_status, self.was_full);
        (report.wall_time, report.lifetime) = (ended - first.at, ended - started);
        report.cpu_time = last.cpu_time_since(&first);
        report.context_switches = last.switches_since(&first);
        report.runtimes = look.result();

        // The lead closes its window first. Until then, what a --prepare line has started lives on.
        while !(self.sleep(None, true) && self.order().is_none()) {}
        report.left_processes = report.ended_itself && !self.wait_for_all(TIME_TO_FOLLOW);
        self.end_all()?;
        // Once for what the pipes hold, and once for their end.
        self.read_outputs();
        self.read_outputs();
        let stream = usize::from(self.outputs[0].sighting.is_none());
        let count = |seen: Sighting| Count {
            text: seen.text,
            seen_after: seen.at - started,
        };
        let at_mark = at_mark.and_then(|sightings| sightings[stream].clone());
        report.counts = [at_mark, self.outputs[stream].sighting.clone()].map(|it| it.map(count));
        [report.end_of_stdout, report.end_of_stderr] = self.outputs.each_ref().map(Output::end);
        Ok(report)
    }

    /// `None` is the order to stop.
    fn order(&mut self) -> Option<u8> {
        let mut order = [0];
        self.lead.read_exact(&mut order).ok().map(|()| order[0])
    }

    /// Sleeps until something happens, and sees to output and ended children. True if the lead has an order.
    fn sleep(&mut self, longest: Option<Duration>, heeds_lead: bool) -> bool {
        let pause = self.next_read.checked_duration_since(Instant::now());
        let pipes = self.outputs.iter().filter(|_| pause.is_none());
        let sources = chain!(
            [self.child_signals.as_fd()],
            heeds_lead.then(|| self.lead.as_fd()),
            pipes.filter_map(|output| Some(output.pipe.as_ref()?.as_fd()))
        );
        let mut sources = sources
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect_vec();
        let timeout = chain(longest, pause)
            .min()
            .and_then(|time| time.try_into().ok());
        let was_signalled = poll(&mut sources, timeout.as_ref()).is_err();
        let is_ready = |index: usize| !sources[index].revents().is_empty();
        let has_order = heeds_lead && is_ready(1);
        if was_signalled || is_ready(0) {
            let _ = self.child_signals.read(&mut [0; 256]);
            self.reap();
        } else if Instant::now() >= self.next_read {
            self.read_outputs();
        }
        has_order
    }

    fn read_outputs(&mut self) {
        let [stdout, stderr] = self.outputs.each_mut().map(Output::read);
        let fullest = stdout.max(stderr);
        if fullest > 0.0 {
            let gathering = self.last_read.elapsed().mul_f64(GATHERED_SHARE / fullest);
            self.last_read = Instant::now();
            self.next_read = self.last_read + gathering.min(READ_PAUSE);
            self.was_full |= fullest > MAYBE_FULL_SHARE;
        }
    }

    fn reap(&mut self) {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    let is_first = |first: &mut i32| *first == pid.as_raw_nonzero().get();
                    if self.first_pid.take_if(is_first).is_some() {
                        self.first_status = Some(status.as_raw());
                    }
                }
                rest => return self.has_children = rest.is_ok(),
            }
        }
    }

    /// Whether all have ended in that time.
    fn wait_for_all(&mut self, longest: Duration) -> bool {
        let started = Instant::now();
        while self.has_children && started.elapsed() < longest {
            self.sleep(Some(longest.saturating_sub(started.elapsed())), false);
        }
        !self.has_children
    }

    /// SIGTERM first, so that a service can remove its sockets and print its totals.
    fn end_all(&mut self) -> Result<()> {
        let (started, mut next, mut patience) = (Instant::now(), Signal::TERM, TIME_TO_CLEAN_UP);
        while self.has_children {
            let living = descendants();
            let refused = living.iter().filter(|stat| !signal(stat, next)).count();
            let is_hopeless = refused == living.len() && next == Signal::KILL;
            if !self.wait_for_all(patience) && (is_hopeless || started.elapsed() > TIME_TO_DIE) {
                let left = descendants()
                    .iter()
                    .map(|it| format!("{} ({})", it.pid, it.comm))
                    .join(", ");
                bail!(
                    "cannot end these processes, which are another user's or stuck in the kernel: {left}"
                );
            }
            (next, patience) = (Signal::KILL, KILL_PAUSE);
        }
        Ok(())
    }
}

/// The search for the runtimes that any of the processes has loaded.
#[derive(Default)]
struct Look {
    found: BTreeSet<String>,
    /// The command's age when a process last showed its files.
    last_seen: Duration,
}

impl Look {
    /// Returns the time to the next look, which grows with the command's age.
    fn again(&mut self, age: Duration) -> Duration {
        for names in descendants()
            .iter()
            .filter_map(|stat| runtimes::loaded_by(stat.pid))
        {
            self.found.extend(names);
            self.last_seen = age;
        }
        (age / 20).clamp(Duration::from_millis(1), Duration::from_millis(100))
    }

    fn result(self) -> Option<BTreeSet<String>> {
        (self.last_seen >= TIME_TO_LOAD || !self.found.is_empty()).then_some(self.found)
    }
}
