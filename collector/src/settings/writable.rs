//! Whether we may write a setting's file, asked without changing it.

use std::fs::OpenOptions;
use std::io::ErrorKind;

use anyhow::anyhow;

use crate::bad_input;
use crate::host::Root;
use crate::meter::Denied;

pub(super) fn check_writable(root: &Root, file: &str, flag: &str) -> anyhow::Result<()> {
    let path = root.path(file);
    let Err(error) = OpenOptions::new().write(true).open(&path) else {
        return Ok(());
    };
    let problem = format!("{flag} must write to {}", path.display());
    Err(match error.kind() {
        ErrorKind::NotFound => bad_input!("{problem}, which this host or container lacks"),
        ErrorKind::PermissionDenied => Denied(format!(
            "{problem}, which needs root: run under sudo, or drop {flag}"
        ))
        .into(),
        _ => anyhow!("{problem}: {error}"),
    })
}
