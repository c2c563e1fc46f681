//! A user's own loop, from a shared library.

mod function;
mod loaded;
#[cfg(all(feature = "plugin", not(target_feature = "crt-static")))]
mod loader;
#[cfg(not(all(feature = "plugin", not(target_feature = "crt-static"))))]
mod no_loader;

pub(crate) use loaded::Plugin;
pub use loaded::plugin_support;
