//! `--dry-run`: the cells, their CPUs and the duration.

use std::io::{Write, stdout};

use anyhow::Result;
use spinwatt_loops::format_duration;

use super::measurement::Measurement;
use super::progress::spoken;
use crate::design::Block;
use crate::host::format_cpu_list;

pub fn print(measurement: &Measurement) -> Result<()> {
    let (design, rounds) = (&measurement.design, measurement.rounds);
    let mut out = stdout().lock();
    for block in &design.blocks {
        let [window, settle] = [block.window, block.settle].map(format_duration);
        writeln!(
            out,
            "{}",
            format!("{}: {block}", block.experiment).trim_end_matches([':', ' '])
        )?;
        let window = if block.is_open_ended {
            "as long as the command runs,"
        } else {
            &window
        };
        write!(out, "  window {window} after {settle} of settling")?;
        if !block.cpus.is_empty() {
            write!(out, ", on CPU {}", format_cpu_list(&block.cpus))?;
        }
        writeln!(out)?;
        for note in &block.notes {
            writeln!(out, "  {note}")?;
        }
        for cpu in &block.awake_cpus {
            writeln!(out, "  CPU {cpu} keeps its socket awake")?;
        }
        if let Some(variant) = &block.variant {
            writeln!(out, "    {}", variant.name)?;
        }
        for wait in &block.loops {
            let own = Some(block.window_of(Some(wait))).filter(|&own| own != block.window);
            let own = own.map(|own| format!(" (window {})", format_duration(own)));
            let policy = wait.spec().stands_for(block.is_oversubscribed());
            let policy = policy.map(|policy| format!(" (runs as {policy})"));
            let [own, policy] = [own, policy].map(Option::unwrap_or_default);
            writeln!(out, "    {}{policy}{own}", wait.spec())?;
        }
    }
    for line in design.remarks() {
        writeln!(out, "{line}")?;
    }
    let cells: usize = design.blocks.iter().map(Block::cells).sum();
    let (windows, time) = (
        design.windows_per_round(),
        design.time_per_round() * rounds as u32,
    );
    writeln!(
        out,
        "\nThe lead thread is on CPU {}.",
        measurement.target.cpus.lead.id
    )?;
    if !measurement.target.root.is_live() {
        writeln!(
            out,
            "The CPUs are the saved host's. The loops are those that this machine has."
        )?;
    }
    if let Some(count) = measurement.samples() {
        writeln!(out, "samples.csv gets about {count} rows.")?;
    }
    writeln!(
        out,
        "{cells} cells and {} baselines, {rounds} rounds: {} windows in about {}",
        windows - cells,
        windows as u64 * rounds,
        spoken(time)
    )?;
    if design.blocks.iter().any(|block| block.variant.is_some()) {
        writeln!(
            out,
            "Add one warm-up of each variant, and the time that the commands themselves take."
        )?;
    }
    Ok(())
}
