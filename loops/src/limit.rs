//! How long a stage keeps to its way of waiting.

use crate::arch;

/// A budget in the units that the loops count. A number of checks is never zero.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    None,
    Checks(u64),
    Ticks(u64),
}

impl Limit {
    /// When a stage that starts now must end. Only a time budget reads the clock.
    #[inline]
    pub fn deadline_ticks(self) -> Option<u64> {
        match self {
            Limit::Ticks(ticks) => Some(arch::ticks() + ticks),
            Limit::None | Limit::Checks(_) => None,
        }
    }

    #[inline]
    pub fn is_spent(self, steps: u64, deadline_ticks: Option<u64>) -> bool {
        match self {
            Limit::Checks(checks) => steps >= checks,
            Limit::None | Limit::Ticks(_) => {
                deadline_ticks.is_some_and(|deadline| arch::ticks() >= deadline)
            }
        }
    }
}
