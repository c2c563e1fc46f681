//! The assembly loops. This is the one place that chooses the architecture.

#[macro_use]
mod routines;
pub(crate) use routines::{Routine, Routines, UNROLL};

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "aarch64")]
pub(crate) use aarch64::*;

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::*;

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("spinwatt-loops needs Linux on x86-64 or Arm64");
