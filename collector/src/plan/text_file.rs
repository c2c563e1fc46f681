//! Reads a user's text file.

use std::char::REPLACEMENT_CHARACTER;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use crate::bad_input;

const MICRO_SIGN_ON_WINDOWS: u8 = 0xb5;

/// Reads UTF-8, or UTF-16 with a BOM. Other bytes are replaced, and every line end becomes `\n`.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    let too_large = || bad_input!("{shown} is over the limit of {} MiB", max_bytes >> 20);
    if path.metadata().is_ok_and(|file| file.len() > max_bytes) {
        return Err(too_large());
    }
    // A pipe has no size to ask for.
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| bad_input!("cannot read {shown}: {error}"))?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large());
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(bad_input!("{shown} is not text: save it as UTF-8"));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if bytes.contains(&MICRO_SIGN_ON_WINDOWS) {
        return Ok(with_micro_signs(&text));
    }
    Ok(text)
}

/// µ is the only letter outside ASCII in any unit, so a replaced one can be put back.
fn with_micro_signs(text: &str) -> String {
    let mut pieces = text.split(REPLACEMENT_CHARACTER);
    let mut restored = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_unit = piece.starts_with(['s', 'S']) && !restored.ends_with(char::is_alphabetic);
        restored.push(if is_unit { 'µ' } else { REPLACEMENT_CHARACTER });
        restored.push_str(piece);
    }
    restored
}
