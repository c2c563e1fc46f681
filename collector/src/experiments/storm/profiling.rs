//! The CPU-time timers that a sampling profiler arms. Dropping one puts back what was there.

use std::time::Duration;
use std::{io, mem, ptr};

use crate::runner::thread_timer::{ThreadTimer, check};

/// 100 samples a second, as gprof and gperftools take.
const PERIOD: Duration = Duration::from_millis(10);

/// From here on the timers' signal does nothing, so that only their own cost shows.
pub fn catch_samples() -> io::Result<()> {
    let handler = signal_hook::flag::register(libc::SIGPROF, Default::default())?;
    // The library's own handler stays, with nothing left to call.
    signal_hook::low_level::unregister(handler);
    Ok(())
}

pub fn arm_for_thread() -> io::Result<ThreadTimer> {
    ThreadTimer::arm(libc::CLOCK_THREAD_CPUTIME_ID, libc::SIGPROF, PERIOD)
}

/// `ITIMER_PROF`. While it is armed, every thread's run time is added to one shared counter.
pub struct ProcessTimer {
    previous: libc::itimerval,
}

impl ProcessTimer {
    pub fn arm() -> io::Result<ProcessTimer> {
        let period = libc::timeval {
            tv_sec: 0,
            tv_usec: PERIOD.subsec_micros().into(),
        };
        let setting = libc::itimerval {
            it_interval: period,
            it_value: period,
        };
        // SAFETY: `itimerval` is plain data, and valid when zeroed.
        let mut previous = unsafe { mem::zeroed() };
        // SAFETY: both pointers are to locals.
        check(unsafe { libc::setitimer(libc::ITIMER_PROF, &setting, &mut previous) })?;
        Ok(ProcessTimer { previous })
    }
}

impl Drop for ProcessTimer {
    fn drop(&mut self) {
        // SAFETY: the setting came from the kernel, and the old one may be null.
        unsafe { libc::setitimer(libc::ITIMER_PROF, &self.previous, ptr::null_mut()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The timer's period in microseconds, and whether its signal has the default action.
    fn state() -> (i64, bool) {
        // SAFETY: both structs are valid when zeroed, and the calls only fill them.
        unsafe {
            let (mut timer, mut action): (libc::itimerval, libc::sigaction) = mem::zeroed();
            libc::getitimer(libc::ITIMER_PROF, &mut timer);
            libc::sigaction(libc::SIGPROF, ptr::null(), &mut action);
            (
                timer.it_interval.tv_usec,
                action.sa_sigaction == libc::SIG_DFL,
            )
        }
    }

    #[test]
    fn the_timer_is_put_back_and_a_late_signal_is_still_caught() {
        catch_samples().unwrap();
        let timer = ProcessTimer::arm().unwrap();
        assert_eq!(state(), (10_000, false));
        drop(timer);
        assert_eq!(state(), (0, false));
    }
}
