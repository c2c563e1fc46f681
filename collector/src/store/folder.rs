//! The folder itself: whether a run may go there, its lock, and the files that are written whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};

use super::manifest::{MANIFEST_FILE, Manifest};
use super::{owner, tables};
use crate::bad_input;

pub const PLAN_FILE: &str = "plan.toml";
pub const TURBOSTAT_FILE: &str = "turbostat.log";
const RESULTS_FOLDER: &str = "results";

/// Refuses a folder in which a new run would replace anything. `inputs` are its copies of the user's files.
pub fn check_free(folder: &Path, inputs: &[&str]) -> Result<()> {
    let shown = folder.display();
    if let Some(file) = folder
        .ancestors()
        .find(|path| path.exists())
        .filter(|path| !path.is_dir())
    {
        return Err(bad_input!(
            "--out {shown}: {} is a file, not a folder",
            file.display()
        ));
    }
    let holds = |name: &&str| folder.join(name).symlink_metadata().is_ok();
    if holds(&MANIFEST_FILE) {
        return Err(bad_input!(
            "--out {shown} already holds a run: choose another folder, or go on with it by --resume"
        ));
    }
    let others = [PLAN_FILE, TURBOSTAT_FILE, RESULTS_FOLDER];
    match [&tables::FILES, &others[..], inputs]
        .concat()
        .into_iter()
        .find(holds)
    {
        Some(name) => Err(bad_input!(
            "--out {shown} holds {name}, which a run would replace: choose another folder"
        )),
        None => Ok(()),
    }
}

/// A run folder that no other process may write.
pub struct Folder {
    pub path: PathBuf,
    handle: File,
}

impl Folder {
    pub fn create(path: &Path, inputs: &[&str]) -> Result<Folder> {
        owner::create_folders(path)
            .with_context(|| format!("cannot make the folder {}", path.display()))?;
        let folder = Folder::lock(path)?;
        check_free(path, inputs)?;
        Ok(folder)
    }

    pub fn lock(path: &Path) -> Result<Folder> {
        let handle = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // Some network file systems have no locks. There the host's lock has to do.
        let is_taken = flock(&handle, FlockOperation::NonBlockingLockExclusive)
            == Err(rustix::io::Errno::WOULDBLOCK);
        anyhow::ensure!(
            !is_taken,
            "another spinwatt is writing to {}",
            path.display()
        );
        Ok(Folder {
            path: path.to_owned(),
            handle,
        })
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.replace(
            MANIFEST_FILE,
            &(serde_json::to_string_pretty(manifest)? + "\n"),
        )
    }

    /// Whatever happens, the file is the old one or the new one, whole.
    pub fn replace(&self, name: &str, text: &str) -> Result<()> {
        let (path, new_path) = (self.path.join(name), self.path.join(format!(".{name}.new")));
        let mut file = owner::open(
            &new_path,
            File::options().write(true).create(true).truncate(true),
        )?;
        let written = file
            .write_all(text.as_bytes())
            .and_then(|()| file.sync_all());
        let replaced = written.and_then(|()| fs::rename(&new_path, &path));
        if replaced.is_err() {
            let _ = fs::remove_file(&new_path);
        }
        // Not every file system can sync a folder.
        let _ = self.handle.sync_all();
        replaced.with_context(|| format!("cannot write {}", path.display()))
    }
}
