//! `--dry-run`: the cells and the duration.

use std::io::{Write, stdout};

use anyhow::Result;
use spinwatt_loops::format_duration;

use super::Job;
use super::progress::spoken;
use crate::host::format_cpu_list;

pub fn print(job: &Job) -> Result<()> {
    let (design, rounds) = (&job.design, job.plan.rounds);
    let mut out = stdout().lock();
    for block in &design.blocks {
        let [window, settle] = [block.window, block.settle].map(format_duration);
        writeln!(
            out,
            "{}",
            format!("{}: {block}", block.experiment.name()).trim_end_matches([':', ' '])
        )?;
        write!(out, "  window {window} after {settle} of settling")?;
        if !block.cpus.is_empty() {
            let mut cpus = block.cpus.clone();
            cpus.sort_unstable();
            write!(out, ", on CPU {}", format_cpu_list(&cpus))?;
        }
        writeln!(out)?;
        for (index, cpu) in block.waker_cpus.iter().enumerate() {
            let served = Vec::from_iter(block.waiters_of(index).map(|waiter| block.cpus[waiter]));
            let signals_hz = block.keys.rate.map_or(0.0, |rate| rate.0) * served.len() as f64;
            let us_per_signal = (1e8 / signals_hz).floor() / 100.0;
            let served = format_cpu_list(&served);
            writeln!(
                out,
                "  waker on CPU {cpu} wakes CPU {served}: {us_per_signal} us a signal"
            )?;
        }
        for cpu in &block.awake_cpus {
            writeln!(out, "  CPU {cpu} keeps its socket awake")?;
        }
        for wait in &block.loops {
            writeln!(out, "    {}", wait.spec())?;
        }
    }
    for line in design.skipped_lines() {
        writeln!(out, "{line}")?;
    }
    let cells: usize = design.blocks.iter().map(|block| block.loops.len()).sum();
    let (windows, time) = (
        design.windows_per_round(),
        design.time_per_round() * rounds as u32,
    );
    writeln!(out, "\nThe lead thread is on CPU {}.", job.seating.lead.id)?;
    if !job.root.is_live() {
        writeln!(
            out,
            "The CPUs are the saved host's. The loops are those that this machine has."
        )?;
    }
    writeln!(
        out,
        "{cells} cells and {} baselines, {rounds} rounds: {} windows in about {}",
        windows - cells,
        windows as u64 * rounds,
        spoken(time)
    )?;
    Ok(())
}
