//! Energy counters and power sensors through `/sys/class/hwmon`: Arm servers, and AMD's own driver.

mod amd;
mod discover;
mod drivers;
mod sensors;

pub use discover::KIND;
