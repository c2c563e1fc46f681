//! Runs a command on a host whose `/sys/class` holds meters of known power. Needs root and FUSE.
//!
//! The mounts exist only in this process's own mount namespace, and end with it.

mod activity;
mod model;
mod spec;
mod tree;

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fuser::MountOption;
use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::process::{Signal, set_parent_process_death_signal, setpriority_process, setsid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use activity::Activity;
use spec::Spec;
use tree::Tree;

const HIGHEST_PRIORITY: i32 = -20;

#[derive(Parser)]
struct Args {
    /// The meters and other files, as JSON
    spec: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let text = std::fs::read(&args.spec)
        .with_context(|| format!("cannot read {}", args.spec.display()))?;
    let spec: Spec = serde_json::from_slice(&text)?;

    enter_private_namespace()?;
    for (target, source) in &spec.binds {
        mount_bind(source, target)
            .with_context(|| format!("cannot mount over {}", target.display()))?;
    }
    take_priority()?;
    let activity = Arc::new(Activity::default());
    let counts_cpu_time = spec.charges(|meter| meter.watts_per_busy_cpu);
    let counts_switches = spec.charges(|meter| meter.joules_per_switch);
    let options = [
        MountOption::RO,
        MountOption::AllowOther,
        MountOption::DefaultPermissions,
    ];
    let mut session =
        fuser::Session::new(Tree::new(spec.class, &activity), "/sys/class", &options)?;
    std::thread::spawn(move || {
        answer_at_once();
        session.run()
    });

    if counts_cpu_time {
        activity.count_cpu_time_of_children()?;
    }
    if counts_switches {
        activity.count_switches_of_children()?;
    }
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    if let Some(user) = spec.user {
        command.uid(user).gid(user);
    }
    // SAFETY: `prctl` is a bare system call, which a forked child may make.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {}", args.command[0].display()))?;
    if counts_cpu_time {
        activity.follow(child.id());
    }
    let status = child.wait()?;
    std::process::exit(
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1),
    )
}

fn enter_private_namespace() -> Result<()> {
    // SAFETY: no other thread exists yet, and no file descriptor table is unshared.
    let unshared = unsafe { libc::unshare(libc::CLONE_NEWNS) } == 0;
    ensure!(
        unshared,
        "cannot make a mount namespace: {}",
        std::io::Error::last_os_error()
    );
    Ok(mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?)
}

/// Keeps other work from taking the command's CPU time, where that is allowed. The scheduler shares time
/// between sessions first, so this needs a session of its own, which Ctrl-C reaches only through the parent.
fn take_priority() -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let _ = setpriority_process(None, HIGHEST_PRIORITY);
    if setsid().is_ok() {
        let _ = std::fs::write("/proc/self/autogroup", HIGHEST_PRIORITY.to_string());
    }
    Ok(())
}

/// Serves in real time on the first CPU, as RAPL does by interrupt. The thread runs only to answer a request.
fn answer_at_once() {
    let first = sched_getaffinity(None)
        .ok()
        .and_then(|allowed| (0..CpuSet::MAX_CPU).find(|&cpu| allowed.is_set(cpu)));
    let mut only = CpuSet::new();
    only.set(first.unwrap_or(0));
    let _ = sched_setaffinity(None, &only);
    // SAFETY: `sched_param` holds only integers, and the call only reads it.
    unsafe {
        let mut lowest: libc::sched_param = std::mem::zeroed();
        lowest.sched_priority = 1;
        libc::sched_setscheduler(0, libc::SCHED_FIFO, &lowest);
    }
}
