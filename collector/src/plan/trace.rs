//! A service's own arrival times, read from a list or from one column of a table.

use std::path::Path;

use anyhow::Result;
use csv::StringRecord;

use super::text_file;
use super::trace_time::{Unit, parse_ns};
use crate::bad_input;
use crate::error::suggest;

const MAX_TRACE_BYTES: u64 = 256 << 20;
const MAX_SPAN_NS: i128 = 366 * 86_400 * 1_000_000_000;
/// A log's lines may be a little out of order. A list of gaps steps back about every other line.
const MAX_SHARE_OUT_OF_ORDER: f64 = 0.2;

pub struct Trace {
    /// Sorted, from 0. At least two differ.
    pub arrivals_ns: Vec<u64>,
}

impl Trace {
    pub fn read(
        path: &Path,
        column: Option<&str>,
        unit: Option<Unit>,
        warnings: &mut Vec<String>,
    ) -> Result<Trace> {
        let text = text_file::read(path, MAX_TRACE_BYTES)?;
        let mut notes = Vec::new();
        let trace = read_times(&text, column, unit, &mut notes)
            .and_then(|times| Trace::from_times(times, &mut notes));
        warnings.extend(
            notes
                .iter()
                .map(|note| format!("trace {}: {note}", path.display())),
        );
        trace.map_err(|cause| bad_input!("trace {}: {cause}", path.display()))
    }

    fn from_times(mut times: Vec<(u64, i128)>, notes: &mut Vec<String>) -> Result<Trace, String> {
        let lines_where = |steps: fn(i128, i128) -> bool| -> Vec<u64> {
            times
                .windows(2)
                .filter(|pair| steps(pair[0].1, pair[1].1))
                .map(|pair| pair[1].0)
                .collect()
        };
        let (back, forward) = (lines_where(|a, b| b < a), lines_where(|a, b| b > a));
        // A log may list the newest first.
        let against = if back.len() <= forward.len() {
            &back
        } else {
            &forward
        };
        if let Some(line) = against.first() {
            if against.len() as f64 > MAX_SHARE_OUT_OF_ORDER * (back.len() + forward.len()) as f64 {
                return Err(format!(
                    "line {line}: the times are not in order. Give arrival times, not the gaps between them"
                ));
            }
            notes.push(format!(
                "{} times were out of order, first on line {line}, and are sorted",
                against.len()
            ));
        }
        times.sort_by_key(|&(_, time)| time);
        let (first, last) = match times[..] {
            [(_, first), .., (_, last)] if first < last => (first, last),
            _ => return Err("it needs at least two different arrival times".to_owned()),
        };
        if last - first > MAX_SPAN_NS {
            return Err("it spans over a year. Is --trace-unit right?".to_owned());
        }
        Ok(Trace {
            arrivals_ns: times
                .iter()
                .map(|(_, time)| (time - first) as u64)
                .collect(),
        })
    }

    /// The time after which a replay starts over: the span and one mean gap.
    pub fn cycle_ns(&self) -> u64 {
        let gaps = self.arrivals_ns.len() - 1;
        let span_ns = self.arrivals_ns[gaps];
        span_ns + (span_ns / gaps as u64).max(1)
    }

    /// The trace as a run folder keeps it.
    pub fn to_text(&self) -> String {
        let lines = self.arrivals_ns.iter().map(|time| format!("{time}ns\n"));
        lines.collect()
    }
}

/// Each time in nanoseconds, after its line's number.
fn read_times(
    text: &str,
    column: Option<&str>,
    unit: Option<Unit>,
    notes: &mut Vec<String>,
) -> Result<Vec<(u64, i128)>, String> {
    let is_content = |line: &&str| {
        !line.trim().is_empty() && !line.trim_start().starts_with('#') && !line.starts_with("sep=")
    };
    let mut lines = text.lines().filter(is_content);
    let first_line = lines.next().ok_or("it holds no arrival times")?;
    let delimiter = delimiter_of(first_line, lines.next());
    let mut rows = rows(text, delimiter).peekable();
    let (_, first) = rows.peek().cloned().ok_or("it holds no arrival times")?;
    let has_header = first
        .iter()
        .all(|field| parse_ns(field, Unit::SECONDS).is_none());
    let header = has_header
        .then(|| rows.next())
        .flatten()
        .map(|(_, header)| header);
    let index = time_column(header.as_ref(), &first, column)?;
    let mut unit = unit.or_else(|| {
        words(header.as_ref()?.get(index)?)
            .iter()
            .rev()
            .find_map(|word| Unit::named(word))
    });
    let mut times = Vec::new();
    for (line, row) in rows {
        if Some(&row) == header.as_ref() {
            continue;
        }
        if row.iter().skip(first.len()).any(|field| !field.is_empty()) {
            return Err(format!(
                "line {line} has {} fields, but the first has {}",
                row.len(),
                first.len()
            ));
        }
        let field = row.get(index).unwrap_or_default();
        if let (None, Ok(number)) = (unit, field.replace(',', ".").parse()) {
            let assumed = Unit::of_unix_time(number).unwrap_or(Unit::SECONDS);
            notes.push(format!(
                "its numbers have no unit, and are read as {}. --trace-unit sets another",
                assumed.word()
            ));
            unit = Some(assumed);
        }
        let time = parse_ns(field, unit.unwrap_or(Unit::SECONDS));
        let shown = || field.chars().take(40).collect::<String>();
        times.push((
            line,
            time.ok_or_else(|| format!("line {line}: {:?} is not a time", shown()))?,
        ));
    }
    Ok(times)
}

/// `None` for a plain list, in which a comma is a decimal mark.
fn delimiter_of(first_line: &str, second_line: Option<&str>) -> Option<u8> {
    let first_line = first_line.trim();
    let mark = [b'\t', b';', b',', b'|']
        .into_iter()
        .find(|&mark| first_line.as_bytes().contains(&mark));
    let is_one_time = |line: &str| parse_ns(line.trim().trim_matches('"'), Unit::SECONDS).is_some();
    let is_spaced = |line: &str| line.trim().contains(' ') && !is_one_time(line);
    mark.or((is_spaced(first_line) && second_line.is_some_and(is_spaced)).then_some(b' '))
}

fn rows(text: &str, delimiter: Option<u8>) -> impl Iterator<Item = (u64, StringRecord)> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .comment(Some(b'#'))
        .delimiter(delimiter.unwrap_or(b'\t'))
        .from_reader(text.as_bytes());
    // Text in memory, read flexibly, has no errors to report.
    reader.into_records().flatten().filter_map(move |row| {
        let start = row.position()?;
        // A position points at the blank lines and comments before its record.
        let skipped = text[start.byte() as usize..]
            .lines()
            .take_while(|line| line.is_empty() || line.starts_with('#'));
        let line = start.line() + skipped.count() as u64;
        let leading = row.iter().find(|field| !field.is_empty())?;
        if leading.starts_with('#') || leading.starts_with("sep=") {
            return None;
        }
        let is_padding = |field: &&str| delimiter == Some(b' ') && field.is_empty();
        Some((
            line,
            row.iter().filter(|field| !is_padding(field)).collect(),
        ))
    })
}

fn time_column(
    header: Option<&StringRecord>,
    first_row: &StringRecord,
    asked: Option<&str>,
) -> Result<usize, String> {
    let names: Vec<&str> = header.iter().flat_map(|header| header.iter()).collect();
    if let Some(asked) = asked {
        let by_name = names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(asked));
        let by_number = asked
            .parse()
            .ok()
            .filter(|number| (1..=first_row.len()).contains(number));
        return by_name
            .or(by_number.map(|number: usize| number - 1))
            .ok_or_else(|| match header {
                Some(_) => format!("no column `{asked}`: {}", suggest(asked, &names)),
                None => format!(
                    "no column `{asked}`: it has no header, so give a number from 1 to {}",
                    first_row.len()
                ),
            });
    }
    let filled: Vec<usize> = (0..first_row.len())
        .filter(|&index| !first_row[index].is_empty())
        .collect();
    let named = |fits: &dyn Fn(&[String]) -> bool| -> Vec<usize> {
        (0..names.len())
            .filter(|&index| fits(&words(names[index])))
            .collect()
    };
    let is_time = |word: &String| {
        [
            "t", "ts", "time", "times", "datetime", "epoch", "offset", "start",
        ]
        .contains(&word.as_str())
    };
    let guesses = [
        filled,
        named(&|words| {
            words.iter().any(|word| word.starts_with("arriv"))
                && !words.iter().any(|word| word == "inter")
        }),
        named(&|words| words.iter().any(|word| word == "timestamp")),
        named(&|words| {
            !words.is_empty()
                && words
                    .iter()
                    .all(|word| is_time(word) || Unit::named(word).is_some())
        }),
    ];
    guesses.iter().find(|columns| columns.len() == 1).map(|columns| columns[0]).ok_or_else(|| match header {
        Some(_) => format!("name its column of arrival times with --trace-column: {}", names.join(", ")),
        None => format!(
            "it has {} columns and no header: give --trace-column N. For decimal commas, add a first line such as `time_s`",
            first_row.len()
        ),
    })
}

/// The lower-case words of `Time (ms)`, `time_ms` or `timeMs`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = spaced
        .split(|mark: char| !mark.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrivals(text: &str) -> Result<Vec<u64>, String> {
        let times = read_times(text, None, None, &mut Vec::new())?;
        Ok(Trace::from_times(times, &mut Vec::new())?.arrivals_ns)
    }

    #[test]
    fn every_way_of_saving_gives_the_same_arrivals() {
        for text in [
            "0\n0.001\n0.0035",
            "# a comment\n\n5.000\n 5.001 \n5.0035\n\n",
            "0.0035\n0.001\n0\n",
            "1ms\n2 ms\n4500us\n",
            "time_s\n0,000\n0,001\n0,0035\n",
            "Time (ms)\n0\n1\n3.5\n",
            "id,path,arrivalUs\n1,\"/a,\nb\",10\n2,/c,1010\n3,/d,3510\n",
            "sep=;\nid;t [ms];response_time\n1;0;9\n2;1,0;9\n;;\n3;3,5;9\n",
            ",time_ms\n0,0\n1,1\n2,3.5\n",
            "id   time_ms\n 1   0\n 2   1\n 3   3.5\n",
            "1700000000000000000\n1700000000001000000\n1700000000003500000\n",
            "timestamp,status\n2024-05-01T10:00:00Z,200\n2024-05-01T10:00:00.001Z,200\n2024-05-01T10:00:00.0035Z,404\n",
            "2024-05-01 10:00:00\n2024-05-01 10:00:00.001\n2024-05-01 10:00:00.0035\n",
        ] {
            assert_eq!(arrivals(text), Ok(vec![0, 1_000_000, 3_500_000]), "{text}");
        }
    }

    #[test]
    fn doubt_is_an_error_that_names_the_cause() {
        for (text, cause) in [
            ("", "no arrival times"),
            ("time\n", "two different"),
            ("3\n3\n", "two different"),
            ("1\n\n# note\nsoon\n", "line 4: \"soon\""),
            ("0.3\n0.1\n0.4\n0.2\n0.5\n", "not the gaps"),
            ("0,001\n0,002\n", "--trace-column"),
            ("a,b\n1,2\n3,4\n", "--trace-column: a, b"),
            ("id,time\n1,0,5\n2,1,5\n", "line 2 has 3 fields"),
            ("0\n900000000\n", "over a year"),
        ] {
            let error = arrivals(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
