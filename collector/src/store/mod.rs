//! The run folder. A window's row in `windows.csv` is written last, and commits it.

mod manifest;
pub mod owner;
mod rows;
mod table;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};

pub use manifest::{FORMAT_VERSION, Manifest, Status};
pub use rows::{BucketRow, ConditionRow, CounterRow, EnergyRow, Record, WindowRow};
use table::Table;

use crate::bad_input;

pub const MANIFEST_FILE: &str = "manifest.json";
pub const PLAN_FILE: &str = "plan.toml";
pub const TRACE_FILE: &str = "arrivals.txt";
pub const TURBOSTAT_FILE: &str = "turbostat.log";
pub const RESULTS_FOLDER: &str = "results";
const WINDOWS_FILE: &str = "windows.csv";
const ENERGY_FILE: &str = "energy.csv";
const COUNTERS_FILE: &str = "counters.csv";
const LATENCY_FILE: &str = "latency.csv";
const CONDITIONS_FILE: &str = "conditions.csv";
const TABLE_FILES: [&str; 5] = [
    WINDOWS_FILE,
    ENERGY_FILE,
    COUNTERS_FILE,
    LATENCY_FILE,
    CONDITIONS_FILE,
];

/// Refuses a folder in which a new run would replace anything.
pub fn check_free(folder: &Path) -> Result<()> {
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
    let others = [PLAN_FILE, TRACE_FILE, TURBOSTAT_FILE, RESULTS_FOLDER];
    match TABLE_FILES.into_iter().chain(others).find(holds) {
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
    pub fn create(path: &Path) -> Result<Folder> {
        owner::create_folders(path)
            .with_context(|| format!("cannot make the folder {}", path.display()))?;
        let folder = Folder::lock(path)?;
        check_free(path)?;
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
        let (path, draft) = (self.path.join(name), self.path.join(format!(".{name}.new")));
        let mut file = owner::open(
            &draft,
            File::options().write(true).create(true).truncate(true),
        )?;
        let written = file
            .write_all(text.as_bytes())
            .and_then(|()| file.sync_all());
        let replaced = written.and_then(|()| fs::rename(&draft, &path));
        if replaced.is_err() {
            let _ = fs::remove_file(&draft);
        }
        // Not every file system can sync a folder.
        let _ = self.handle.sync_all();
        replaced.with_context(|| format!("cannot write {}", path.display()))
    }
}

pub struct Tables {
    windows: Table<WindowRow>,
    energy: Table<EnergyRow>,
    counters: Table<CounterRow>,
    latency: Table<BucketRow>,
    conditions: Table<ConditionRow>,
    windows_per_round: u64,
    /// How many windows are committed, and so the next one's id.
    pub committed: u64,
}

impl Tables {
    /// Makes the tables, or cuts existing ones back to their last whole round.
    pub fn open(folder: &Folder, windows_per_round: u64) -> Result<Tables> {
        check_none_is_lost(&folder.path)?;
        let mut tables = Tables {
            windows: Table::open(&folder.path, WINDOWS_FILE)?,
            energy: Table::open(&folder.path, ENERGY_FILE)?,
            counters: Table::open(&folder.path, COUNTERS_FILE)?,
            latency: Table::open(&folder.path, LATENCY_FILE)?,
            conditions: Table::open(&folder.path, CONDITIONS_FILE)?,
            windows_per_round,
            committed: 0,
        };
        let kept = tables.windows_in_whole_rounds()?;
        // The commits go first, so that a kill in between leaves none without its rows.
        tables.windows.keep(kept)?;
        tables.energy.keep(kept)?;
        tables.counters.keep(kept)?;
        tables.latency.keep(kept)?;
        tables.conditions.keep(kept)?;
        tables.committed = kept;
        Ok(tables)
    }

    fn windows_in_whole_rounds(&self) -> Result<u64> {
        let (mut in_order, mut is_broken, mut last_id) = (0, false, 0);
        for row in self.windows.scan()? {
            let id = row?.map(|row| row.window_id);
            is_broken |= id != Some(in_order);
            in_order += u64::from(!is_broken);
            last_id = id.map_or(last_id, |id| id.max(last_id));
        }
        let kept = in_order - in_order % self.windows_per_round;
        // A crash garbles only the round that was not yet synced.
        if is_broken && last_id >= kept + self.windows_per_round {
            return Err(self.windows.damaged(&format!(
                "window {in_order} is garbled or missing, and later rounds follow it"
            )));
        }
        Ok(kept)
    }

    pub fn commit(&mut self, record: Record) -> Result<()> {
        self.energy.append(&record.energy)?;
        self.counters.append(&record.counters)?;
        self.latency.append(&record.latency)?;
        self.conditions.append(&record.conditions)?;
        // A round's last commit reaches the disk only after all that it vouches for.
        let ends_round = (self.committed + 1).is_multiple_of(self.windows_per_round);
        if ends_round {
            self.sync_details()?;
        }
        self.windows.append(&[record.window])?;
        self.committed += 1;
        if ends_round {
            self.windows.sync()
        } else {
            Ok(())
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.sync_details()?;
        self.windows.sync()
    }

    fn sync_details(&self) -> Result<()> {
        self.energy.sync()?;
        self.counters.sync()?;
        self.latency.sync()?;
        self.conditions.sync()
    }
}

/// All tables exist before any has a row, so one that is missing after that was deleted.
fn check_none_is_lost(folder: &Path) -> Result<()> {
    let paths = TABLE_FILES.map(|name| folder.join(name));
    let has_rows =
        |path| File::open(path).is_ok_and(|file| BufReader::new(file).lines().nth(1).is_some());
    match paths.iter().find(|path| !path.exists()) {
        Some(lost) if paths.iter().any(has_rows) => Err(bad_input!(
            "the run is damaged: {} is missing",
            lost.display()
        )),
        _ => Ok(()),
    }
}
