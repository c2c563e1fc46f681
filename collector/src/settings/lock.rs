//! One measurement at a time on a host, since each would show in the other's energy.
//!
//! The lock is `flock`, which ends with its process, so a leftover file means nothing.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use rustix::fs::{FlockOperation, flock, major, minor};

use super::journal::Journal;
use super::{warn, with_suffix};
use crate::bad_input;
use crate::host::Root;

/// The one folder that every user can write to on every distribution.
const DEFAULT_PATH: &str = "/tmp/spinwatt.lock";
/// The holder's note reads `spinwatt lock: PID WHAT`.
const NOTE_PREFIX: &str = "spinwatt lock: ";

pub struct HostLock {
    _held: Vec<File>,
    pub(super) journal: Journal,
}

impl HostLock {
    /// Takes the lock, or fails naming the run that has it. Then puts back what a killed run left.
    pub fn acquire(run_folder: &Path) -> anyhow::Result<Self> {
        let folder = std::path::absolute(run_folder).unwrap_or_else(|_| run_folder.to_owned());
        let lock = Self::at(&configured_path(), &folder.display().to_string())?;
        match lock.journal.put_back(&Root::live()) {
            Ok(None) => {}
            Ok(Some(changes)) => warn(&format!("a killed run had changed this host: {changes}")),
            Err(failure) => warn(&format!("{failure:#}")),
        }
        Ok(lock)
    }

    /// Where another user's file is closed to us, a spare one takes its place. Every run checks both.
    pub(super) fn at(path: &Path, holder: &str) -> anyhow::Result<Self> {
        let mut held = Vec::new();
        let mut obstacle = None;
        for candidate in [path.to_owned(), with_suffix(path, ".spare")] {
            match open(&candidate, held.is_empty()) {
                Ok(file) => {
                    take(&file, &candidate, holder)?;
                    held.push(file);
                }
                Err(error) => {
                    if let Some(pid) = locking_process(&candidate) {
                        return Err(refusal(&candidate, &describe_process(pid)));
                    }
                    obstacle.get_or_insert(error);
                }
            }
        }
        if let Some(error) = obstacle.filter(|_| held.is_empty()) {
            let problem = format!("cannot use the host lock {}: {error}", path.display());
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
                return Err(bad_input!(
                    "{problem}; set SPINWATT_LOCK to a file in a folder that exists"
                ));
            }
            warn(&format!(
                "{problem}; a second measurement would go unnoticed"
            ));
        }
        Ok(Self {
            _held: held,
            journal: Journal::beside(path),
        })
    }
}

pub(super) fn configured_path() -> PathBuf {
    let moved = std::env::var_os("SPINWATT_LOCK").filter(|path| !path.is_empty());
    moved.map_or_else(|| DEFAULT_PATH.into(), PathBuf::from)
}

/// Follows no link and waits for no FIFO: anyone may have put one there.
fn open(path: &Path, may_create: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    // In a sticky folder even root may not pass O_CREAT for another user's file, so try that apart.
    if may_create {
        match options.clone().write(true).create_new(true).open(path) {
            Ok(file) => {
                // Only so that other users' runs can leave their note; the lock works without.
                let _ = file.set_permissions(Permissions::from_mode(0o666));
                return Ok(file);
            }
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            Err(_) => {}
        }
    }
    let file = (options.clone().write(true).open(path)).or_else(|_| options.open(path))?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok(file)
}

fn take(file: &File, path: &Path, holder: &str) -> anyhow::Result<()> {
    let locked = flock(file, FlockOperation::NonBlockingLockExclusive);
    let mut old_note = Vec::new();
    let _ = file.take(8192).read_to_end(&mut old_note);
    let old_note = String::from_utf8_lossy(&old_note);
    if locked == Err(rustix::io::Errno::WOULDBLOCK) {
        return Err(refusal(path, &describe_holder(path, &old_note)));
    }
    locked.with_context(|| format!("cannot lock {}", path.display()))?;
    // SPINWATT_LOCK may name a file that is not ours to overwrite.
    let is_ours = old_note.is_empty() || old_note.starts_with(NOTE_PREFIX);
    if is_ours && file.metadata().is_ok_and(|status| status.nlink() == 1) {
        let note = format!("{NOTE_PREFIX}{} {holder}\n", std::process::id());
        // Without the note, a second run names this one by its command line.
        let _ = (file.set_len(0)).and_then(|()| file.write_all_at(note.as_bytes(), 0));
    }
    Ok(())
}

fn refusal(path: &Path, holder: &str) -> anyhow::Error {
    // Anyone can write the note, so it must not reach a terminal with control codes in it.
    let holder = holder.replace(char::is_control, " ");
    anyhow!(
        "another measurement is running on this host: {holder}. Two would spoil each other, \
         so wait for it or stop it (it holds {})",
        path.display()
    )
}

/// A holder that could not write the file leaves an earlier run's note in it.
fn describe_holder(path: &Path, note: &str) -> String {
    let note = note.strip_prefix(NOTE_PREFIX).and_then(|note| {
        let (pid, what) = note.trim_end().split_once(' ')?;
        Some((pid.parse::<u32>().ok()?, what))
    });
    match (note, locking_process(path)) {
        (Some((pid, what)), actual) if actual.is_none_or(|actual| actual == pid) => {
            format!("{what} (process {pid})")
        }
        (_, Some(pid)) => describe_process(pid),
        (_, None) => "a process that this user cannot see".to_owned(),
    }
}

fn describe_process(pid: u32) -> String {
    let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let command = String::from_utf8_lossy(&command).replace('\0', " ");
    format!("`{}` (process {pid})", command.trim())
}

/// From lines such as `1: FLOCK ADVISORY WRITE 812 08:01:5247 0 EOF`, which any user may read.
fn locking_process(path: &Path) -> Option<u32> {
    let status = fs::symlink_metadata(path).ok()?;
    let (device, inode) = (status.dev(), status.ino());
    let wanted = format!("{:02x}:{:02x}:{inode}", major(device), minor(device));
    let locks = fs::read_to_string("/proc/locks").ok()?;
    locks.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, _, pid, file, ..] if file == wanted => pid.parse().ok(),
            _ => None,
        },
    )
}
