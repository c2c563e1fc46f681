//! In place of the loader: linking `dlopen` into a static binary would draw a warning from glibc.

use super::function::WaitFunction;

pub unsafe fn wait_function(_: &std::path::Path) -> Result<WaitFunction, String> {
    unreachable!("`plugin_support` refuses first")
}
