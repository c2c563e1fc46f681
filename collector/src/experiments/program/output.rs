//! One of a program's output streams. Only its end and its last count are kept, however long it is.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::time::Instant;

use itertools::Itertools;
use regex::bytes::Regex;
use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

use super::variants::printable;

/// The most that Linux gives a user by default.
const PIPE_BYTES: usize = 1 << 20;
/// Of a longer line, only the end is searched.
const LONGEST_LINE_BYTES: usize = 1 << 16;
const SHOWN_BYTES: usize = 2000;
const SHOWN_LINES: usize = 15;

/// What the pattern found, and when that was read.
#[derive(Clone)]
pub struct Sighting {
    pub text: String,
    pub at: Instant,
}

pub struct Output {
    /// `None` once every writer has closed it.
    pub pipe: Option<PipeReader>,
    pub sighting: Option<Sighting>,
    pattern: Option<Regex>,
    /// As large as the pipe.
    buffer: Vec<u8>,
    unfinished_line: Vec<u8>,
    end: Vec<u8>,
}

impl Output {
    pub fn open(pattern: Option<Regex>) -> io::Result<(Output, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        // If this is refused, the smaller pipe is read more often.
        let _ = fcntl_setpipe_size(&pipe, PIPE_BYTES);
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let output = Output {
            buffer: vec![0; fcntl_getpipe_size(&pipe)?],
            pipe: Some(pipe),
            sighting: None,
            pattern,
            unfinished_line: Vec::new(),
            end: Vec::new(),
        };
        Ok((output, writer))
    }

    /// Reads what is there, and returns the share of the pipe that it filled.
    pub fn read(&mut self) -> f64 {
        let length = match self.pipe.as_mut().map(|pipe| pipe.read(&mut self.buffer)) {
            Some(Ok(0)) => {
                self.pipe = None;
                self.search_lines(self.unfinished_line.len());
                return 0.0;
            }
            Some(Ok(length)) => length,
            _ => return 0.0,
        };
        let new = &self.buffer[..length];
        self.end.extend(&new[length.saturating_sub(SHOWN_BYTES)..]);
        keep_last(&mut self.end, SHOWN_BYTES);
        if self.pattern.is_some() {
            self.unfinished_line.extend(new);
            let last_break = memchr::memrchr2(b'\n', b'\r', &self.unfinished_line);
            self.search_lines(last_break.map_or(0, |at| at + 1));
            keep_last(&mut self.unfinished_line, LONGEST_LINE_BYTES);
        }
        length as f64 / self.buffer.len() as f64
    }

    /// Takes so many bytes off `unfinished_line`. A carriage return ends a line too, as in a progress bar.
    fn search_lines(&mut self, length: usize) {
        let Some(pattern) = &self.pattern else {
            return;
        };
        let mut lines = self.unfinished_line[..length].rsplit(|byte| b"\n\r".contains(byte));
        let line = lines.find(|line| pattern.is_match(line));
        if let Some(found) = line.and_then(|line| pattern.captures_iter(line).last()) {
            let count = found.iter().skip(1).flatten().next();
            let text = String::from_utf8_lossy(count.map_or(&found[0], |group| group.as_bytes()));
            let text = text.trim().chars().take(SHOWN_BYTES).collect();
            self.sighting = Some(Sighting {
                text,
                at: Instant::now(),
            });
        }
        self.unfinished_line.drain(..length);
    }

    /// Its last lines, indented for a message.
    pub fn end(&self) -> String {
        let text = String::from_utf8_lossy(&self.end).replace('\t', "    ");
        let lines = text
            .split(['\n', '\r'])
            .filter(|line| !line.trim().is_empty());
        lines
            .tail(SHOWN_LINES)
            .map(|line| format!("  | {}", printable(line)))
            .join("\n")
    }
}

fn keep_last(bytes: &mut Vec<u8>, most: usize) {
    bytes.drain(..bytes.len().saturating_sub(most));
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn count_in(pattern: &str, pieces: &[&[u8]]) -> Option<String> {
        let (mut output, mut writer) = Output::open(Regex::new(pattern).ok()).unwrap();
        for piece in pieces {
            writer.write_all(piece).unwrap();
            output.read();
            assert!(
                output.unfinished_line.len() <= LONGEST_LINE_BYTES
                    && output.end.len() <= SHOWN_BYTES
            );
        }
        drop(writer);
        output.read();
        output.sighting.map(|sighting| sighting.text)
    }

    #[test]
    fn the_last_match_counts_wherever_the_reads_fall() {
        let pattern = r"(\d+) done";
        assert_eq!(
            count_in(pattern, &[b"1 done\r\n2 done, 3", b"4 do", b"ne\nbye\n"]).unwrap(),
            "34"
        );
        assert_eq!(count_in(pattern, &[b"1 done\r\xff2 done"]).unwrap(), "2");
        assert_eq!(count_in(r"^\d+$", &[b"5\r\n", b"6 more\n"]).unwrap(), "5");
        assert_eq!(count_in(pattern, &[b"7\n done"]), None);
    }

    #[test]
    fn an_endless_line_keeps_only_its_end() {
        let mut pieces = vec![[b'x'; 4000].as_slice(); 100];
        pieces.push(b"8 done");
        assert_eq!(count_in(r"(\d+) done", &pieces).unwrap(), "8");
    }
}
