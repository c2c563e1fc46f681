//! A POSIX timer that signals the thread that armed it.

use std::time::Duration;
use std::{io, mem, ptr};

pub struct ThreadTimer(libc::timer_t);

impl ThreadTimer {
    /// Fires every `period` of `clock`, until dropped.
    pub fn arm(
        clock: libc::clockid_t,
        signal: libc::c_int,
        period: Duration,
    ) -> io::Result<ThreadTimer> {
        // SAFETY: `sigevent` is plain data, and valid when zeroed.
        let mut event: libc::sigevent = unsafe { mem::zeroed() };
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = signal;
        event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
        let mut id = ptr::null_mut();
        // SAFETY: both pointers are to locals that outlive the call.
        check(unsafe { libc::timer_create(clock, &mut event, &mut id) })?;
        let timer = ThreadTimer(id);
        let time = libc::timespec {
            tv_sec: period.as_secs() as _,
            tv_nsec: period.subsec_nanos().into(),
        };
        let setting = libc::itimerspec {
            it_interval: time,
            it_value: time,
        };
        // SAFETY: the timer exists, and the old setting may be null.
        check(unsafe { libc::timer_settime(timer.0, 0, &setting, ptr::null_mut()) })?;
        Ok(timer)
    }
}

impl Drop for ThreadTimer {
    fn drop(&mut self) {
        // SAFETY: `arm` made the timer, and only this call deletes it.
        unsafe { libc::timer_delete(self.0) };
    }
}

pub fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
