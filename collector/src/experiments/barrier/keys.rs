//! What a user can set in `barrier`.

use crate::experiments::shared::spread;
use crate::keys;
use crate::vocabulary::{Count, Key, Time};

keys! {
    pub const ALL;
    /// threads that meet [default: 2, one for each CPU, and two for each]
    pub THREADS: Count = spread::THREADS;
    /// each thread's work between two meetings
    pub TASK: Time<0, 1_000_000_000> = Key::sweep("task", "task_ns").or("10us");
    /// how much longer one of the threads works
    pub LAG: Time<0, 1_000_000_000> = Key::sweep("lag", "lag_ns").or("10us,1ms");
    /// whether each thread is pinned, to the CPUs in turn
    pub PINNED: bool = Key::sweep("pinned", "pinned").or("false");
}
