//! Cuts a log into lines, without what terminals and mail programs add to them.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use anyhow::Result;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::bad_input;

const MAX_LINE_BYTES: usize = 1 << 20;
const ESCAPE: char = '\u{1b}';
const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Line<'a> {
    pub number: u64,
    pub text: &'a str,
    /// The log ends here without a line break, perhaps in the middle of a number.
    pub is_unterminated: bool,
}

pub struct Lines<R> {
    log: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    bytes: Vec<u8>,
    text: String,
    pub count: u64,
    after_carriage_return: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(log: R) -> Self {
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .build(log);
        Self {
            log: BufReader::with_capacity(1 << 16, decoded),
            bytes: Vec::new(),
            text: String::new(),
            count: 0,
            after_carriage_return: false,
        }
    }

    /// A lone carriage return ends a line too: progress bars write nothing else.
    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        self.bytes.clear();
        let is_unterminated = loop {
            let chunk = match self.log.fill_buf() {
                Ok([]) if self.bytes.is_empty() => return Ok(None),
                Ok([]) => break true,
                Ok(chunk) => chunk,
                Err(fault) if fault.kind() == ErrorKind::Interrupted => continue,
                Err(fault) => return Err(bad_input!("cannot read the log: {fault}")),
            };
            if std::mem::take(&mut self.after_carriage_return) && chunk[0] == b'\n' {
                self.log.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            let length = end.unwrap_or(chunk.len());
            if self.bytes.len() + length > MAX_LINE_BYTES {
                return Err(bad_input!(
                    "line {} is longer than the limit of 1 MiB; is this a text log?",
                    self.count + 1
                ));
            }
            self.bytes.extend_from_slice(&chunk[..length]);
            self.after_carriage_return = chunk.get(length) == Some(&b'\r');
            self.log.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                break false;
            }
        };
        self.count += 1;
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(&self.bytes);
        text.as_ref().clone_into(&mut self.text);
        // A log that was rotated by truncation starts with NULs.
        if memchr::memchr2(ESCAPE as u8, 0, &self.bytes).is_some() {
            self.text = without_escapes(&text).replace('\0', "");
        }
        Ok(Some(Line {
            number: self.count,
            text: without_margins(&self.text),
            is_unterminated,
        }))
    }
}

/// Appended files bring a byte order mark each, a quoted mail `> `, and a terminal echoes `^C`.
fn without_margins(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '>', BYTE_ORDER_MARK])
        .trim_start_matches("^C")
        .trim_ascii()
}

/// Drops a terminal's control sequences, which end at their first letter.
fn without_escapes(text: &str) -> String {
    let mut parts = text.split(ESCAPE);
    let first = parts.next().unwrap_or_default();
    let rest = parts.filter_map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()));
    std::iter::once(first)
        .chain(rest.map(|(_sequence, text)| text))
        .collect()
}
