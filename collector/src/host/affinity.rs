//! The calling thread's CPUs. glibc's and rustix's fixed sets stop at CPU 1023, so the mask is ours.

use std::io;

use anyhow::{Context, ensure};

use super::cpu_list::{MOST_CPUS, format_cpu_list};

type Mask = [u64; MOST_CPUS / 64];

/// The online CPUs that the calling thread may run on. Ask before pinning it.
pub fn allowed_cpus() -> anyhow::Result<Vec<usize>> {
    let mut mask: Mask = [0; MOST_CPUS / 64];
    // SAFETY: the kernel writes at most the stated size into `mask`.
    if unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) } != 0 {
        return Err(io::Error::last_os_error()).context("cannot read the allowed CPUs");
    }
    let allowed = |cpu: &usize| (mask[cpu / 64] >> (cpu % 64)) & 1 == 1;
    Ok((0..MOST_CPUS).filter(allowed).collect())
}

/// Restricts the calling thread to `cpus`.
pub fn set_affinity(cpus: &[usize]) -> anyhow::Result<()> {
    let failure = || {
        let list = format_cpu_list(cpus);
        format!("cannot run on CPU {list}: it is offline or outside this job's cpuset")
    };
    let mut mask: Mask = [0; MOST_CPUS / 64];
    for &cpu in cpus {
        ensure!(cpu < MOST_CPUS, failure());
        mask[cpu / 64] |= 1 << (cpu % 64);
    }
    // SAFETY: the kernel reads at most the stated size from `mask`.
    if unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) } != 0 {
        return Err(io::Error::last_os_error()).with_context(failure);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_holds_and_a_failed_pin_is_an_error() {
        let allowed = allowed_cpus().unwrap();
        let last = [*allowed.last().unwrap()];
        set_affinity(&last).unwrap();
        assert_eq!(allowed_cpus().unwrap(), last);
        for absent in [MOST_CPUS - 1, MOST_CPUS] {
            let error = set_affinity(&[absent]).unwrap_err().to_string();
            assert!(error.contains(&format!("CPU {absent}")), "{error}");
        }
        set_affinity(&allowed).unwrap();
    }
}
