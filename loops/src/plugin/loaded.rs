//! A plugin that is ready to wait.

use std::path::Path;
use std::sync::atomic::AtomicU32;

use super::function::WaitFunction;
#[cfg(all(feature = "plugin", not(target_feature = "crt-static")))]
use super::loader;
#[cfg(not(all(feature = "plugin", not(target_feature = "crt-static"))))]
use super::no_loader as loader;
use crate::signal;
use crate::unavailable::Unavailable;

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
