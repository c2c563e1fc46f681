//! Deep idle as the kernel requested it, for hosts that do not show what the hardware did.

use super::load::{Load, TICK_S};
use crate::host::{CPU_DIR, Root};

/// C1, C1E and Arm's WFI state an exit latency of at most this.
const SHALLOW_EXIT_US: u64 = 10;
/// With this many sleeps in a window, the two that straddle its edges hardly matter.
const MANY_SLEEPS: u64 = 20;

/// Each CPU with its idle states.
pub(super) struct CpuIdle(Vec<(usize, Vec<State>)>);

struct State {
    dir: String,
    is_deep: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sleep {
    count: u64,
    total_us: u64,
    deep_us: u64,
}

impl CpuIdle {
    pub fn open(root: &Root, cpus: &[usize]) -> Self {
        let states_of = |cpu| {
            let state = |index| {
                let dir = format!("{CPU_DIR}/cpu{cpu}/cpuidle/state{index}");
                let is_deep = root.value::<u64>(format!("{dir}/latency"))? > SHALLOW_EXIT_US;
                Some(State { dir, is_deep })
            };
            (0_u32..).map_while(state).collect()
        };
        Self(cpus.iter().map(|&cpu| (cpu, states_of(cpu))).collect())
    }

    /// One total for each CPU; `None` without an idle driver.
    pub fn read(&self, root: &Root) -> Option<Vec<Sleep>> {
        let total = |(_, states): &(usize, Vec<State>)| {
            let mut sleep = Sleep::default();
            for State { dir, is_deep } in states {
                let time_us: u64 = root.value(format!("{dir}/time"))?;
                sleep.count += root.value::<u64>(format!("{dir}/usage"))?;
                sleep.total_us += time_us;
                sleep.deep_us += if *is_deep { time_us } else { 0 };
            }
            (!states.is_empty()).then_some(sleep)
        };
        self.0.iter().map(total).collect()
    }

    /// The kernel books a sleep only when it ends, so a CPU that slept through the window shows
    /// none. Few sleeps are therefore believed only if `/proc/stat` saw as much idle time.
    pub fn deep_share(
        &self,
        begin: &[Sleep],
        end: &[Sleep],
        load: &Load,
        wall_s: f64,
    ) -> Option<f64> {
        let mut shares = 0.0;
        for ((cpu, _), (begin, end)) in self.0.iter().zip(begin.iter().zip(end)) {
            let booked_s = end.total_us.checked_sub(begin.total_us)? as f64 / 1e6;
            let is_sound = end.count.checked_sub(begin.count)? >= MANY_SLEEPS
                || (booked_s - load.idle_s(*cpu)?).abs() <= 2.0 * TICK_S;
            if !is_sound {
                return None;
            }
            let deep_s = end.deep_us.checked_sub(begin.deep_us)? as f64 / 1e6;
            shares += (deep_s / wall_s).min(1.0);
        }
        (!self.0.is_empty()).then(|| shares / self.0.len() as f64)
    }
}
