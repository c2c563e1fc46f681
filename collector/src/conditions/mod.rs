//! What explains a window's result: frequency, idle depth, heat, limits and other load.
//!
//! All is read just outside the window, and no CPU is interrupted but the window's own and the one
//! through which the kernel reads a package.

mod cpuidle;
mod frequency;
mod limits;
mod load;
mod monitor;
mod report;
mod residency;
mod scope;
#[cfg(test)]
mod tests;

pub use load::foreign_limit_cpus;
pub use monitor::Conditions;
pub use report::Report;
pub use scope::WindowCpus;
