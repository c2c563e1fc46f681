//! The five raw tables, which grow together and are cut back together.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;

use super::rows::{BucketRow, ConditionRow, CounterRow, EnergyRow, Record};
use super::table::Table;
use crate::bad_input;

pub const FILES: [&str; 5] = [
    "windows.csv",
    "energy.csv",
    "counters.csv",
    "latency.csv",
    "conditions.csv",
];

pub struct Tables {
    windows: Table,
    window_columns: Vec<&'static str>,
    /// Energy, counters, latency and conditions.
    details: [Table; 4],
    windows_per_round: u64,
    /// How many windows are committed, and so the next one's id.
    pub committed: u64,
}

impl Tables {
    /// Makes the tables, or cuts existing ones back to their last whole round.
    pub fn open(
        folder: &Path,
        window_columns: Vec<&'static str>,
        windows_per_round: u64,
    ) -> Result<Tables> {
        check_none_is_lost(folder)?;
        let [windows, energy, counters, latency, conditions] = FILES.map(|name| folder.join(name));
        let mut tables = Tables {
            windows: Table::open(windows, &window_columns)?,
            window_columns,
            details: [
                Table::open_for::<EnergyRow>(energy)?,
                Table::open_for::<CounterRow>(counters)?,
                Table::open_for::<BucketRow>(latency)?,
                Table::open_for::<ConditionRow>(conditions)?,
            ],
            windows_per_round,
            committed: 0,
        };
        let kept = tables.windows_in_whole_rounds()?;
        // The commits go first, so that a kill in between leaves none without its rows.
        tables.windows.keep(kept)?;
        tables
            .details
            .iter_mut()
            .try_for_each(|table| table.keep(kept))?;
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

    pub fn commit(&mut self, mut record: Record) -> Result<()> {
        let columns = self.window_columns.iter();
        let cells = Vec::from_iter(columns.map(|&column| record.window.remove(column)));
        if let Some(column) = record.window.keys().next() {
            anyhow::bail!("a window has a value for `{column}`, which no experiment declares");
        }
        let [energy, counters, latency, conditions] = &mut self.details;
        energy.append(&record.energy)?;
        counters.append(&record.counters)?;
        latency.append(&record.latency)?;
        conditions.append(&record.conditions)?;
        // A round's last commit reaches the disk only after all that it vouches for.
        let ends_round = (self.committed + 1).is_multiple_of(self.windows_per_round);
        if ends_round {
            self.details.iter().try_for_each(Table::sync)?;
        }
        self.windows.append(&[cells])?;
        self.committed += 1;
        if ends_round {
            self.windows.sync()?;
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.details.iter().try_for_each(Table::sync)?;
        self.windows.sync()
    }
}

/// All tables exist before any has a row, so one that is missing after that was deleted.
fn check_none_is_lost(folder: &Path) -> Result<()> {
    let paths = FILES.map(|name| folder.join(name));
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
