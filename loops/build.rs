//! Records the compiler's version, which is also that of the standard library under test.

use std::process::Command;

fn main() {
    let rustc = std::env::var_os("RUSTC").expect("Cargo names the compiler");
    let output = Command::new(rustc)
        .arg("--version")
        .output()
        .expect("the compiler runs");
    let banner = String::from_utf8_lossy(&output.stdout);
    let version = banner
        .split_whitespace()
        .nth(1)
        .expect("it prints `rustc VERSION`");
    println!("cargo::rustc-env=SPINWATT_RUST_VERSION={version}");
    println!("cargo::rerun-if-changed=build.rs");
}
