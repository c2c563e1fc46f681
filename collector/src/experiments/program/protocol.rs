//! What the lead and a supervisor tell each other. Until the window has closed, each message is one byte.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// From the lead. It stops the command by closing the socket, which its own death does too.
pub const START: u8 = b's';
/// From the lead: a service's window opens now.
pub const MARK: u8 = b'm';
/// From the supervisor, once it can start the command and again after a mark.
pub const READY: u8 = b'r';
/// From the supervisor: the command has ended by itself, and well.
pub const SUCCEEDED: u8 = b'0';
/// From the supervisor: it is over in any other way. The last message is a [`Report`] or an error, as JSON.
pub const ENDED: u8 = b'e';

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// The wait status of the first process, if it ended before it was told to.
    pub status: Option<i32>,
    /// Whether the command was over before the lead stopped it.
    pub ended_itself: bool,
    /// From its start, or the mark, to its end or stop.
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub context_switches: Option<u64>,
    pub supervisor_cpu_time: Duration,
    /// Whether it may have had to wait for its output to be read.
    pub filled_its_pipe: bool,
    /// Whether processes had to be stopped after the first one had ended.
    pub left_processes: bool,
    /// The last count before the mark, and the last of all.
    pub counts: [Option<Count>; 2],
    /// From its start to its end or stop.
    pub lifetime: Duration,
    /// `None` if nobody looked, or it could not be seen.
    pub runtimes: Option<BTreeSet<String>>,
    pub end_of_stdout: String,
    pub end_of_stderr: String,
}

#[derive(Serialize, Deserialize)]
pub struct Count {
    pub text: String,
    /// From the command's start.
    pub seen_after: Duration,
}
