//! Prints, as CSV, how long each time budget really lasts by the kernel's clock.

use std::error::Error;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use spinwatt_loops::{Backoff, HINT, Loop, parse_duration};

const SAMPLES: usize = 201;

fn main() -> Result<(), Box<dyn Error>> {
    println!("loop,budget_ns,median_ns,ratio");
    for name in [
        "spin",
        HINT,
        "tpause.c01=1us",
        "umwait.c01",
        "mwaitx",
        "wfet=10us",
    ] {
        for budget in ["2us", "5us", "20us", "100us", "1ms"] {
            // The system call of the second stage marks the end of the first.
            let Ok(offered) = Loop::new(&format!("{name}:{budget}+select0").parse()?) else {
                continue;
            };
            let mut backoff = offered.backoff().ok_or("the loop needs a notify")?;
            let mut samples = [0; SAMPLES].map(|_| first_stage_time(&mut backoff));
            samples.sort_unstable();
            let (median_ns, budget_ns) = (
                samples[SAMPLES / 2].as_nanos(),
                parse_duration(budget)?.as_nanos(),
            );
            println!(
                "{name}:{budget},{budget_ns},{median_ns},{:.3}",
                median_ns as f64 / budget_ns as f64
            );
        }
    }
    Ok(())
}

fn first_stage_time(backoff: &mut Backoff) -> Duration {
    let quiet = AtomicU32::new(0);
    backoff.reset();
    let start = Instant::now();
    let mut end = start;
    while !backoff.snooze(&quiet, 0) {
        end = Instant::now();
    }
    end - start
}
