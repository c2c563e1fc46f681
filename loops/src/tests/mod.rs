//! Tests that need the crate's insides, or the strict ping-pong. None of this is in a normal build.

mod budgets;
#[cfg(target_arch = "x86_64")]
mod emulated;
#[cfg(target_arch = "x86_64")]
mod emulator;
mod every_loop;
mod lock_protocol;
mod model_futex;
pub(crate) mod ping_pong;
#[cfg(feature = "plugin")]
mod plugins;
mod protocol;
mod shared_protocol;
mod shared_word;

pub(crate) use ping_pong::wait_loop;
