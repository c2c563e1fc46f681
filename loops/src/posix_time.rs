//! The kernel's clocks, and times in the form that it takes.

use std::time::Duration;

pub(crate) fn clock_time(clock: libc::clockid_t) -> Duration {
    let mut time = timespec(Duration::ZERO);
    // SAFETY: `time` is valid for the write.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(status, 0, "Linux always has the monotonic clocks");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub(crate) fn timespec(time: Duration) -> libc::timespec {
    libc::timespec {
        tv_sec: time.as_secs() as _,
        tv_nsec: time.subsec_nanos().into(),
    }
}
