//! What a thread does, and where it sits.

use serde::Serialize;

use crate::choice;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Runs the window and reads its edges.
    #[default]
    Lead,
    Waiter,
    Worker,
    /// Sends signals beside the lead, where that alone would be too slow.
    Waker,
    /// Spins to keep a socket awake.
    Keeper,
}

choice!(
    /// How a thread passes the time until its next duty.
    #[derive(Default)]
    Pace, "waker" { Spin = "spin", #[default] Sleep = "sleep" }
);
choice!(
    /// Where a CPU is, seen from the lead's.
    Placement, "placement" {
        SameCpu = "same-cpu", Smt = "smt", SameL3 = "same-l3", OtherL3 = "other-l3", OtherSocket = "other-socket"
    }
);
