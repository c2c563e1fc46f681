//! Why a valid spec cannot run here.

use std::path::PathBuf;

/// Why this host or this build cannot run a loop. No other loop is ever put in its place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unavailable {
    /// The instruction belongs to the architecture named.
    #[error("it needs an {0} CPU")]
    Architecture(&'static str),
    /// The CPU, or the hypervisor, does not offer the feature named.
    #[error("this CPU does not offer {0}")]
    CpuFeature(&'static str),
    /// The kernel has turned C0.2 off, so the instruction would silently use C0.1.
    #[error(
        "the kernel has turned C0.2 off, so it would run as C0.1; \
         to turn it on: echo 1 | sudo tee /sys/devices/system/cpu/umwait_control/enable_c02"
    )]
    C02Disabled,
    /// This crate was built without the Cargo feature named.
    #[error("spinwatt-loops was built without its `{0}` feature")]
    CargoFeature(&'static str),
    /// [`Loop::new`](crate::Loop::new) is safe, and so runs no foreign code.
    #[error("only `Loop::with_plugins` loads a plugin")]
    PluginNotAllowed,
    /// A static program has no dynamic loader.
    #[error("a static binary cannot load a plugin; use a dynamically linked build")]
    StaticBinary,
    /// The file is not a usable plugin.
    #[error("cannot load the plugin {}: {cause}", path.display())]
    Plugin {
        /// The path as the spec gives it.
        path: PathBuf,
        /// What is wrong with the file.
        cause: String,
    },
}
