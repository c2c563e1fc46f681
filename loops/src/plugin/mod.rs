//! A user's own loop, from a shared library.

use std::path::Path;
use std::sync::atomic::AtomicU32;

use crate::{Unavailable, signal};

type WaitFunction = unsafe extern "C" fn(word: *const AtomicU32, seen: u32);

#[derive(Clone, Copy)]
pub(crate) struct Plugin(WaitFunction);

/// Whether this build can load `plugin=PATH` at all.
pub fn plugin_support() -> Result<(), Unavailable> {
    if cfg!(target_feature = "crt-static") {
        Err(Unavailable::StaticBinary)
    } else if cfg!(feature = "plugin") {
        Ok(())
    } else {
        Err(Unavailable::CargoFeature("plugin"))
    }
}

impl Plugin {
    /// # Safety
    ///
    /// As for [`Loop::with_plugins`](crate::Loop::with_plugins).
    pub unsafe fn load(path: &Path) -> Result<Plugin, Unavailable> {
        plugin_support()?;
        // SAFETY: the caller vouches for the library.
        let function = unsafe { loader::wait_function(path) };
        function.map(Plugin).map_err(|cause| Unavailable::Plugin {
            path: path.to_owned(),
            cause,
        })
    }

    /// It may return early, and is then called again.
    pub fn wait(self, word: &AtomicU32, seen: u32) {
        // SAFETY: whoever loaded the library vouched for this function, and it is never unloaded.
        unsafe { (self.0)(word, seen) };
        if signal::changed(word, seen).is_none() {
            signal::clear_sleeping(word, seen);
        }
    }
}

#[cfg(all(feature = "plugin", not(target_feature = "crt-static")))]
mod loader;

/// Linking `dlopen` into a static binary would draw a warning from glibc, so it is left out.
#[cfg(not(all(feature = "plugin", not(target_feature = "crt-static"))))]
mod loader {
    pub unsafe fn wait_function(_: &std::path::Path) -> Result<super::WaitFunction, String> {
        unreachable!("`plugin_support` refuses first")
    }
}
