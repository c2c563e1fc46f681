//! What a plugin exports.

use std::sync::atomic::AtomicU32;

pub type WaitFunction = unsafe extern "C" fn(word: *const AtomicU32, seen: u32);
