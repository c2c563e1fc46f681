//! What suits this architecture and this host.

use std::collections::BTreeMap;

use crate::arch;
use crate::catalog::catalog;
use crate::spec::Spec;

/// This architecture's usual spin hint: `pause` on x86-64, `isb` on Arm64.
pub const HINT: &str = arch::HINT_NAME;

/// The loops that `spinwatt measure` compares by default: the common ones, then this architecture's
/// other instructions, whether or not this CPU has them.
pub fn default_set() -> Vec<Spec> {
    let common = format!(
        "{{spin,{HINT},sched_yield,sleep=50us,sleep=1ms,futex,{HINT}:2us+futex,{HINT}:20us+futex}}"
    );
    let instructions = catalog()
        .iter()
        .filter(|entry| entry.kind == arch::KIND && entry.id != arch::HINT);
    std::iter::once(&*common)
        .chain(instructions.map(|entry| entry.example))
        .flat_map(|text| Spec::expand(text).expect("the default specs are valid"))
        .collect()
}

/// The kernel's settings that change how the wait instructions behave, where they apply:
/// `umwait_max_time_ticks` and `umwait_enable_c02` on x86-64, `event_stream` on Arm64.
pub fn wait_facts() -> BTreeMap<&'static str, String> {
    arch::Features::detect().facts()
}
