//! A variant that is ready to run: all that is looked up and checked before the first window.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, path};

use anyhow::{Context, Result};
use itertools::Itertools;
use regex::bytes::Regex;
use rustix::fs::{Access, access};

use super::keys::{DIRECTORY, INPUT, TIMEOUT, UNITS};
use super::user::{Environment, User};
use super::variants::{self, Choice, printable, quote};
use crate::bad_input;
use crate::vocabulary::{Key, Values};

const SHELL: &str = "/bin/sh";
/// As the C library searches without a `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

pub struct Job {
    pub choice: Choice,
    pub user: Arc<User>,
    pub executable: PathBuf,
    pub directory: PathBuf,
    pub input: Option<PathBuf>,
    pub units: Option<Regex>,
    pub timeout: Option<Duration>,
    environment: Environment,
}

/// Makes the plan's paths absolute, so that a run can be resumed from any folder.
pub fn fix_paths(values: &mut Values) -> Result<()> {
    let mut fix =
        |key: &Key<String>, default: Option<&str>, is_right: fn(&Path) -> bool, what: &str| {
            let Some(given) = values.one(key).or(default.map(str::to_owned)) else {
                return Ok(());
            };
            let name = key.any.name;
            let path = path::absolute(&given).ok().filter(|path| is_right(path));
            let path = path.ok_or_else(|| bad_input!("--{name} {given} is not {what}"))?;
            let text = path
                .to_str()
                .ok_or_else(|| bad_input!("--{name} {}: the path is not UTF-8", path.display()))?;
            values.set(key, text.to_owned());
            anyhow::Ok(())
        };
    fix(&DIRECTORY, Some("."), Path::is_dir, "a folder")?;
    let is_readable_file = |path: &Path| path.is_file() && File::open(path).is_ok();
    fix(
        &INPUT,
        None,
        is_readable_file,
        "a file that each run can read from its start",
    )
}

impl Job {
    /// One for each variant, after `fix_paths`.
    pub fn all(values: &Values) -> Result<Vec<Job>> {
        let user = Arc::new(User::find()?);
        let directory = PathBuf::from(values.get(&DIRECTORY));
        let job = |choice: Choice| {
            let mut environment = user.environment.clone();
            if let Some(shells) = environment.get_mut(OsStr::new("PWD"))
                && Path::new(shells).canonicalize().ok() != directory.canonicalize().ok()
            {
                *shells = directory.clone().into();
            }
            for (name, value) in &choice.env {
                match value {
                    Some(value) => environment.insert(name.into(), value.into()),
                    None => environment.remove(OsStr::new(name)),
                };
            }
            Ok(Job {
                executable: find_executable(&choice.command[0], &environment, &directory)?,
                choice,
                user: user.clone(),
                directory: directory.clone(),
                input: values.one(&INPUT).map(PathBuf::from),
                units: values.one(&UNITS).map(|pattern| pattern.0),
                timeout: values.one(&TIMEOUT).map(|time| time.0),
                environment,
            })
        };
        variants::all(values)?.into_iter().map(job).collect()
    }

    /// Call this as the user, since it opens their input.
    pub fn command(&self) -> Result<Command> {
        let mut command = self.bare_command(&self.executable);
        command
            .arg0(&self.choice.command[0])
            .args(&self.choice.command[1..]);
        if let Some(path) = &self.input {
            command.stdin(
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
            );
        }
        Ok(command)
    }

    pub fn shell_command(&self, line: &str) -> Command {
        let mut command = self.bare_command(Path::new(SHELL));
        command.args(["-c", line]);
        command
    }

    fn bare_command(&self, executable: &Path) -> Command {
        let mut command = Command::new(executable);
        // In a group of its own, a script's `kill 0` reaches nothing of ours.
        command
            .env_clear()
            .envs(&self.environment)
            .stdin(Stdio::null())
            .process_group(0);
        command
    }

    /// As a user would type it.
    pub fn command_line(&self) -> String {
        printable(&self.choice.command.iter().map(|word| quote(word)).join(" "))
    }
}

/// As a shell in that folder and environment would find it.
fn find_executable(name: &str, environment: &Environment, directory: &Path) -> Result<PathBuf> {
    let can_run = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let (near, shown) = (path::absolute(directory.join(name))?, printable(name));
    let found = if name.contains('/') {
        Some(near.clone()).filter(can_run)
    } else {
        let folders = environment
            .get(OsStr::new("PATH"))
            .map_or(OsStr::new(DEFAULT_PATH), |it| it);
        env::split_paths(folders)
            .map(|folder| directory.join(folder).join(name))
            .find(can_run)
    };
    found.ok_or_else(|| {
        let reason = if can_run(&near) {
            format!("it is not on the PATH. For the one in this folder, write ./{shown}")
        } else if name.contains(' ') && !near.exists() {
            "there is no such command. Give each argument as a word of its own, or use sh -c LINE"
                .to_owned()
        } else if !name.contains('/') {
            "it is not on the PATH".to_owned()
        } else if near.exists() {
            "it is not an executable file".to_owned()
        } else {
            format!("there is no {}", printable(&near.to_string_lossy()))
        };
        bad_input!("cannot run `{shown}`: {reason}")
    })
}
