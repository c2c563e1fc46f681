//! A plugin is the user's own code, and may crash or call `exit`. So a run that has one goes on in
//! a child process, and its parent sleeps until that ends, to say what happened and put the host back.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, set_parent_process_death_signal, waitpid,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use spinwatt_loops::Spec;

use super::measurement::how_to_go_on;
use crate::plan::keys::LOOP;
use crate::plan::{LoopChoice, Plan};
use crate::say;
use crate::settings::restore_killed_run;
use crate::store::{Folder, Manifest, Status};
use crate::vocabulary::Reported;

/// The child's side. Its file holds the suspects' names, and is emptied when the child is done.
pub struct PluginGuard {
    suspects: Option<File>,
    plugins: String,
}

impl PluginGuard {
    /// Call this while there is one thread. With a plugin in the plan, only the child gets `Ok`.
    pub fn start(plan: &Plan, out: &Path) -> Result<PluginGuard> {
        let choices = plan
            .experiments
            .iter()
            .flat_map(|own| own.values.list(&LOOP));
        let plugins = choices.filter_map(|choice| match choice {
            LoopChoice::Named { spec, .. } => quoted_plugin(&spec),
            LoopChoice::Default => None,
        });
        let plugins = plugins.unique().join(" or ");
        if plugins.is_empty() {
            return Ok(PluginGuard {
                suspects: None,
                plugins,
            });
        }
        let suspects = File::from(memfd_create("suspects", MemfdFlags::CLOEXEC)?);
        suspects.write_all_at(plugins.as_bytes(), 0)?;
        // SAFETY: the process has one thread, so the child may do all that its parent could.
        match unsafe { libc::fork() } {
            ..0 => Err(io::Error::last_os_error())
                .context("cannot start the process that runs the plugin"),
            0 => {
                set_parent_process_death_signal(Some(Signal::KILL))?;
                Ok(PluginGuard {
                    suspects: Some(suspects),
                    plugins,
                })
            }
            child => {
                let status =
                    wait_passing_signals_on(Pid::from_raw(child).context("no process id")?)?;
                Err(explain(status, &io::read_to_string(suspects)?, out))
            }
        }
    }

    /// Names the loop that is about to run. Outside its own windows, any plugin may be the cause.
    pub fn note(&self, running: Option<&Spec>) -> io::Result<()> {
        let Some(file) = &self.suspects else {
            return Ok(());
        };
        let names = running
            .and_then(quoted_plugin)
            .unwrap_or_else(|| self.plugins.clone());
        file.write_all_at(names.as_bytes(), 0)?;
        file.set_len(names.len() as u64)
    }
}

impl Drop for PluginGuard {
    fn drop(&mut self) {
        let _ = self.suspects.as_ref().map(|file| file.set_len(0));
    }
}

fn quoted_plugin(spec: &Spec) -> Option<String> {
    spec.plugin_path()
        .map(|path| format!("`{}`", path.display()))
}

/// It sleeps between signals, since a parent that polled would disturb the windows.
fn wait_passing_signals_on(child: Pid) -> Result<ExitStatus> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    loop {
        if let Some((_, status)) = waitpid(Some(child), WaitOptions::NOHANG)? {
            return Ok(ExitStatus::from_raw(status.as_raw()));
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            let _ = Signal::from_named_raw(signal).map(|signal| kill_process(child, signal));
        }
    }
}

fn explain(status: ExitStatus, suspects: &str, out: &Path) -> anyhow::Error {
    let was_stopped = matches!(status.signal(), Some(SIGHUP | SIGINT | SIGQUIT | SIGTERM));
    if let (Some(code), "") = (status.code(), suspects) {
        return Reported(code as u8).into();
    }
    match restore_killed_run() {
        Ok(changes) => changes.iter().for_each(|changes| say!("{changes}")),
        Err(failure) => say!("warning: {failure:#}"),
    }
    if was_stopped {
        return Reported(128 + status.signal().unwrap_or(0) as u8).into();
    }
    let cause = match (status.code(), suspects) {
        (Some(code), _) => format!("the plugin {suspects} ended the process with exit({code})"),
        (None, "") => format!("a plugin crashed as it was unloaded ({status})"),
        (None, _) => format!("the process died ({status}) while it ran the plugin {suspects}"),
    };
    let Ok(mut manifest) = Manifest::read(out) else {
        return anyhow!("{cause}. Nothing was measured");
    };
    if manifest.status == Status::Running {
        manifest.status = Status::Interrupted;
        let _ = Folder::lock(out).and_then(|mut folder| folder.save_manifest(&manifest));
    }
    anyhow!(
        "{cause}.\nThe finished rounds are safe in {}",
        how_to_go_on(out)
    )
}
