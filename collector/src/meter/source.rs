//! Reads a raw count, with the times just before and after.

use std::fmt;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use perf_event::events::Raw;

/// Where a count comes from. The files or CPUs of one origin are added: they are per-core counters.
pub enum Origin {
    Files(Vec<PathBuf>),
    Event {
        name: String,
        pmu_type: u32,
        config: u64,
        cpus: Vec<usize>,
    },
}

pub enum Source {
    Files(Vec<File>),
    Events(Vec<perf_event::Counter>),
}

/// A count that held at some moment between two times.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub count: u64,
    pub before_s: f64,
    pub after_s: f64,
}

impl Sample {
    pub fn at_s(&self) -> f64 {
        self.before_s.midpoint(self.after_s)
    }

    /// Negative if the count fell. perf's count starts at 0, so a fall can take it round to 2^64.
    pub fn rise_since(&self, earlier: Sample) -> i64 {
        self.count.wrapping_sub(earlier.count) as i64
    }
}

/// Seconds on the monotonic clock, from its first use.
pub fn now_s() -> f64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_secs_f64()
}

impl Origin {
    pub fn open(&self) -> io::Result<Source> {
        match self {
            Origin::Files(paths) => paths
                .iter()
                .map(File::open)
                .collect::<Result<_, _>>()
                .map(Source::Files),
            Origin::Event {
                pmu_type,
                config,
                cpus,
                ..
            } => {
                let mut event = perf_event::Builder::new(Raw::new(*config));
                event.attrs_mut().type_ = *pmu_type;
                // The power PMU refuses an event with any exclude bit.
                event.any_pid().include_kernel().include_hv().enabled(true);
                let counters = cpus.iter().map(|&cpu| event.one_cpu(cpu).build());
                counters.collect::<Result<_, _>>().map(Source::Events)
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Origin::Files(paths) if paths.len() == 1 => write!(out, "{}", paths[0].display()),
            Origin::Files(paths) => {
                write!(out, "{} and {} more", paths[0].display(), paths.len() - 1)
            }
            Origin::Event { name, cpus, .. } => {
                write!(out, "{name} on CPU {}", crate::host::format_cpu_list(cpus))
            }
        }
    }
}

impl Source {
    /// Does not allocate, even when it fails.
    pub fn read(&mut self) -> io::Result<Sample> {
        let add = |sum: u64, count: io::Result<u64>| count.map(|count| sum.wrapping_add(count));
        let before_s = now_s();
        let count = match self {
            Source::Files(files) => files.iter().map(read_number).try_fold(0, add),
            Source::Events(counters) => counters
                .iter_mut()
                .map(|counter| counter.read())
                .try_fold(0, add),
        }?;
        Ok(Sample {
            count,
            before_s,
            after_s: now_s(),
        })
    }
}

/// sysfs makes an attribute afresh for each read at offset 0.
fn read_number(file: &File) -> io::Result<u64> {
    let mut buffer = [0; 32];
    let length = loop {
        match file.read_at(&mut buffer, 0) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => break outcome?,
        }
    };
    let number = str::from_utf8(&buffer[..length])
        .ok()
        .and_then(|text| text.trim().parse().ok());
    number.ok_or(io::ErrorKind::InvalidData.into())
}
