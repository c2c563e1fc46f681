//! Plugins built from C, good and bad.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::ping_pong;
use crate::{Loop, Unavailable};

const EXAMPLE: &str = include_str!("../../../examples/plugin/spin_then_sleep.c");

fn compile(folder: &Path, source: &str) -> PathBuf {
    let cross_compiler = option_env!("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER");
    let compiler = cross_compiler
        .filter(|_| cfg!(target_arch = "aarch64"))
        .unwrap_or("cc");
    let (source_path, library) = (folder.join("mine.c"), folder.join("lib{c++}:mine.so"));
    fs::write(&source_path, source).unwrap();
    let mut command = Command::new(compiler);
    command.args([
        "-std=c11", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o",
    ]);
    assert!(
        command
            .args([&library, &source_path])
            .status()
            .unwrap()
            .success()
    );
    library
}

fn load(stages_before: &str, library: &Path) -> Result<Loop, Unavailable> {
    let spec = format!("{stages_before}plugin={}", library.display())
        .parse()
        .unwrap();
    // SAFETY: the libraries are those compiled here, which keep the contract or fail to load.
    unsafe { Loop::with_plugins(&spec) }
}

#[test]
fn the_example_loses_no_signal() {
    let folder = tempfile::tempdir().unwrap();
    let library = compile(folder.path(), EXAMPLE);
    for stages_before in ["", "spin:10x+"] {
        let plugin = load(stages_before, &library).unwrap();
        ping_pong::play(&plugin, 100_000, Some(Duration::from_secs(2)));
        assert!(plugin.step().is_none() && plugin.backoff().is_none());
    }
}

#[test]
fn a_plugin_that_returns_early_reports_no_wakeup() {
    let folder = tempfile::tempdir().unwrap();
    let leaves_the_bit_set = "void spinwatt_wait(_Atomic unsigned *word, unsigned seen) {
        __atomic_compare_exchange_n((unsigned *)word, &seen, seen | 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    }";
    let plugin = load("", &compile(folder.path(), leaves_the_bit_set)).unwrap();
    ping_pong::play(&plugin, 2_000, Some(Duration::from_secs(1)));
}

#[test]
fn the_safe_constructor_loads_nothing() {
    let refusal = Loop::new(&"plugin=./libmine.so".parse().unwrap()).unwrap_err();
    assert_eq!(refusal, Unavailable::PluginNotAllowed);
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let assert_refused = |path: &Path, cause: &str| {
        let message = load("", path).unwrap_err().to_string();
        assert!(
            message.contains(cause) && message.contains(path.to_str().unwrap()),
            "{message}"
        );
    };
    let written = |bytes: &[u8]| {
        let path = folder.path().join("written.so");
        fs::write(&path, bytes).unwrap();
        path
    };
    let good = fs::read(compile(folder.path(), EXAMPLE)).unwrap();
    let mut for_riscv = good.clone();
    for_riscv[18] = 243;

    // The system has a library of this name, but this folder has none.
    assert_refused(Path::new("libc.so.6"), "No such file");
    assert_refused(folder.path(), "not a file");
    assert_refused(&written(b""), "not a shared library");
    assert_refused(&written(EXAMPLE.as_bytes()), "not a shared library");
    assert_refused(&written(&good[..2000]), "cut short");
    assert_refused(&written(&for_riscv), "another architecture");
    assert_refused(
        &compile(folder.path(), "void other(void) {}"),
        "does not export `spinwatt_wait`",
    );
    let calls_what_is_missing = "void missing(void); void spinwatt_wait(void) { missing(); }";
    assert_refused(
        &compile(folder.path(), calls_what_is_missing),
        "undefined symbol: missing",
    );
}
