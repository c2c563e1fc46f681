//! Under `sudo`, what a run makes belongs to the user who called it.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{OpenOptionsExt, fchown, lchown};
use std::path::Path;
use std::{env, io};

use anyhow::{Context, Result};

/// The user's and the group's id.
pub fn sudo_caller() -> Option<(u32, Option<u32>)> {
    let id = |name| env::var(name).ok()?.parse().ok();
    let user = id("SUDO_UID").filter(|_| rustix::process::geteuid().is_root())?;
    Some((user, id("SUDO_GID")))
}

/// Opens a file of the run, never through a symbolic link.
pub fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    let opened = options.custom_flags(libc::O_NOFOLLOW).open(path);
    let file = opened.with_context(|| format!("cannot write {}", path.display()))?;
    if let Some((user, group)) = sudo_caller() {
        // A file system without owners, such as vfat, refuses this and is none the worse.
        let _ = fchown(&file, Some(user), group);
    }
    Ok(file)
}

/// Makes a folder and its missing parents.
pub fn create_folders(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path
        .ancestors()
        .take_while(|folder| !folder.exists())
        .collect();
    fs::create_dir_all(path)?;
    missing.into_iter().for_each(give);
    Ok(())
}

pub fn give(path: &Path) {
    if let Some((user, group)) = sudo_caller() {
        let _ = lchown(path, Some(user), group);
    }
}
