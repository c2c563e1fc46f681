//! The share of a window spent in each C-state, from Intel's `cstate_core` and `cstate_pkg` PMUs.

use super::Report;
use crate::counters::perf::{PerfEvent, Tally};
use crate::counters::pmu::Pmu;
use crate::host::Root;

/// From C3 on, a core has lost its private caches and takes tens of microseconds to wake.
const FIRST_DEEP_STATE: u32 = 3;

/// For each state, by number, one event on each CPU.
#[derive(Default)]
pub(super) struct Residency(Vec<(u32, Vec<PerfEvent>)>);

/// By state, then by CPU.
pub(super) type Tallies = Vec<Vec<Option<Tally>>>;

impl Residency {
    /// All states or none, since a sum of some would pass for the whole.
    pub fn open(root: &Root, pmu: &str, cpus: &[usize]) -> Self {
        let Some(pmu) = Pmu::named(root, pmu).filter(|_| !cpus.is_empty()) else {
            return Self::default();
        };
        let number = |name: &String| {
            name.strip_prefix('c')?
                .strip_suffix("-residency")?
                .parse()
                .ok()
        };
        let mut states: Vec<u32> = pmu.event_names().iter().filter_map(number).collect();
        states.sort_unstable();
        let open = |state: u32| {
            let code = pmu.event(&format!("c{state}-residency"))?;
            let events = cpus.iter().map(|&cpu| PerfEvent::on_cpu(code, cpu).ok());
            Some((state, events.collect::<Option<_>>()?))
        };
        let states = states.into_iter().map(open).collect::<Option<_>>();
        Self(states.unwrap_or_default())
    }

    pub fn has_deep_states(&self) -> bool {
        self.0.iter().any(|(state, _)| *state >= FIRST_DEEP_STATE)
    }

    pub fn read(&mut self) -> Tallies {
        let states = self.0.iter_mut();
        states
            .map(|(_, events)| events.iter_mut().map(PerfEvent::read).collect())
            .collect()
    }

    /// Adds `SCOPE_cN_share` for each state, and returns the sum of the deep ones.
    pub fn report(
        &self,
        scope: &str,
        begin: &Tallies,
        end: &Tallies,
        report: &mut Report,
    ) -> Option<f64> {
        let mut deep_share = self.has_deep_states().then_some(0.0);
        for ((state, _), (begin, end)) in self.0.iter().zip(begin.iter().zip(end)) {
            let share = mean_share(begin, end);
            report.add(&format!("{scope}_c{state}_share"), share);
            if *state >= FIRST_DEEP_STATE {
                deep_share = deep_share.zip(share).map(|(a, b)| (a + b).min(1.0));
            }
        }
        deep_share
    }
}

/// The counters tick at the TSC's rate.
fn mean_share(begin: &[Option<Tally>], end: &[Option<Tally>]) -> Option<f64> {
    let (mut resident_ticks, mut elapsed_ns) = (0, 0);
    for (&begin, &end) in begin.iter().zip(end) {
        let change = end?.since(begin?)?;
        resident_ticks += change.count;
        elapsed_ns += change.running_ns;
    }
    let elapsed_ticks = elapsed_ns as f64 / 1e9 * spinwatt_loops::clock::ticks_per_second();
    (elapsed_ns > 0).then(|| (resident_ticks as f64 / elapsed_ticks).min(1.0))
}
