//! Reads a user's text file, however an editor or a spreadsheet encoded it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::bad_input;

/// Decodes UTF-8, or UTF-16 with a BOM. Every kind of line end becomes `\n`.
pub fn read(path: &Path, max_bytes: u64) -> Result<String> {
    let unreadable = |error| bad_input!("cannot read {}: {error}", path.display());
    let file = File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    decoder
        .take(max_bytes + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() as u64 > max_bytes {
        return Err(bad_input!(
            "{} is over the limit of {} MiB",
            path.display(),
            max_bytes >> 20
        ));
    }
    if bytes.contains(&0) {
        return Err(bad_input!(
            "{} is not text: save it as UTF-8",
            path.display()
        ));
    }
    // What is not UTF-8 is taken as Latin-1, which agrees with Windows' code page on letters and µ.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect());
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}
