//! Steps that are one system call.

use std::ptr::null_mut;
use std::time::Duration;

use crate::clock;
use crate::posix_time::{clock_time, timespec};

#[derive(Clone, Copy)]
pub(crate) enum Call {
    Yield,
    Sleep(Duration),
    /// The next sleep, and the longest.
    DoublingSleep(Duration, Duration),
    SleepToTick(Duration),
    Select,
}

impl Call {
    /// The call that follows this one in its stage.
    #[inline]
    pub fn next(self) -> Call {
        match self {
            Call::DoublingSleep(time, last) => Call::DoublingSleep(last.min(time * 2), last),
            same => same,
        }
    }

    /// Makes the call. A plain sleep ends at the deadline, or early if a signal arrives.
    #[inline]
    pub fn make(self, deadline_ticks: Option<u64>) {
        match self {
            Call::Yield => {
                // SAFETY: the call has no arguments and no preconditions.
                unsafe { libc::sched_yield() };
            }
            Call::Sleep(time) | Call::DoublingSleep(time, _) => {
                let time =
                    deadline_ticks.map_or(time, |deadline| time.min(clock::time_until(deadline)));
                // SAFETY: the request outlives the call, and the remainder may be null.
                unsafe { libc::nanosleep(&timespec(time), null_mut()) };
            }
            Call::SleepToTick(tick) => sleep_to_multiple(tick),
            Call::Select => {
                let mut timeout = libc::timeval {
                    tv_sec: 0,
                    tv_usec: 0,
                };
                // SAFETY: the timeout outlives the call, and with no descriptors the sets may be null.
                unsafe { libc::select(0, null_mut(), null_mut(), null_mut(), &mut timeout) };
            }
        }
    }

    pub fn requested(self) -> Option<Duration> {
        match self {
            Call::Sleep(time) | Call::SleepToTick(time) => Some(time),
            Call::Yield | Call::Select | Call::DoublingSleep(..) => None,
        }
    }
}

fn sleep_to_multiple(tick: Duration) {
    let ticks_so_far = clock_time(libc::CLOCK_MONOTONIC).as_nanos() / tick.as_nanos();
    let wake_at = timespec(Duration::from_nanos(
        ((ticks_so_far + 1) * tick.as_nanos()) as u64,
    ));
    // SAFETY: the request outlives the call, and an absolute sleep has no remainder to write.
    let sleep = || unsafe {
        libc::clock_nanosleep(
            libc::CLOCK_MONOTONIC,
            libc::TIMER_ABSTIME,
            &wake_at,
            null_mut(),
        )
    };
    while sleep() == libc::EINTR {}
}
