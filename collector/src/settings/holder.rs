//! Who has the host lock: from the note that it left in the file, or else from the kernel.

use std::fs::{self, File, OpenOptions};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// A note reads `spinwatt lock: PID WHAT`.
pub(super) const NOTE_PREFIX: &str = "spinwatt lock: ";

pub(super) fn read_note(file: &File) -> String {
    let mut bytes = Vec::new();
    // An unreadable note is no note.
    let _ = file.take(8192).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A holder that could not write the file leaves an earlier run's note in it.
pub(super) fn describe_holder(path: &Path, note: &str) -> String {
    let note = note.strip_prefix(NOTE_PREFIX).and_then(|note| {
        let (pid, what) = note.trim_end().split_once(' ')?;
        Some((pid.parse::<u32>().ok()?, what))
    });
    let holder = match (note, locking_process(path)) {
        (Some((pid, what)), actual) if actual.is_none_or(|actual| actual == pid) => {
            format!("{what} (process {pid})")
        }
        (_, Some(pid)) => {
            let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            let command = String::from_utf8_lossy(&command);
            format!("`{}` (process {pid})", command.trim_end_matches('\0'))
        }
        (_, None) => "a process that this user cannot see".to_owned(),
    };
    // Anyone can write the note, so it must not reach a terminal with control codes in it.
    holder.replace(char::is_control, " ")
}

/// From lines such as `1: FLOCK ADVISORY WRITE 812 08:01:5247 0 EOF`, which any user may read.
pub(super) fn locking_process(path: &Path) -> Option<u32> {
    let wanted = name_in_proc_locks(path)?;
    let locks = fs::read_to_string("/proc/locks").ok()?;
    let holder = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, _, pid, file, ..] if file == wanted => pid.parse().ok(),
        _ => None,
    };
    locks.lines().find_map(holder)
}

/// The device is the mount's. On btrfs and overlayfs `stat` gives another.
fn name_in_proc_locks(path: &Path) -> Option<String> {
    let flags = libc::O_PATH | libc::O_NOFOLLOW;
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(flags)
        .open(path)
        .ok()?;
    let about = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
    let mount_id = about
        .lines()
        .find_map(|line| line.strip_prefix("mnt_id:"))?
        .trim();
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let mount = mounts
        .lines()
        .find(|line| line.split(' ').next() == Some(mount_id))?;
    let (major, minor) = mount.split(' ').nth(2)?.split_once(':')?;
    let (major, minor): (u32, u32) = (major.parse().ok()?, minor.parse().ok()?);
    Some(format!(
        "{major:02x}:{minor:02x}:{}",
        file.metadata().ok()?.ino()
    ))
}
