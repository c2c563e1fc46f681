//! Finds the arrival times in a trace's text: its separator, header, column and unit.

use std::char::REPLACEMENT_CHARACTER;

use csv::StringRecord;

use super::time::{Unit, parse_ns};
use crate::vocabulary::suggest;

const SEPARATORS: [u8; 4] = *b"\t;,|";
const MAX_TITLE_LINES: usize = 10;

/// Each time in nanoseconds, after its line's number.
pub fn read_times(
    text: &str,
    column: Option<&str>,
    unit: Option<Unit>,
    notes: &mut Vec<String>,
) -> Result<Vec<(u64, i128)>, String> {
    let (start, first_line) = table_start(text).ok_or("it holds no arrival times")?;
    let second_line = content_lines(text).find(|&(line, _)| line > start);
    let delimiter = delimiter_of(first_line, second_line.map(|(_, text)| text));
    let mut rows = rows(text, delimiter)
        .skip_while(|&(line, _)| line < start)
        .peekable();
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
        if ["total", "totals", "sum", "average"]
            .iter()
            .any(|word| row[0].eq_ignore_ascii_case(word))
        {
            return Err(format!(
                "line {line} is a summary row, not an arrival: delete it"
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

fn content_lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let is_content =
        |line: &str| !(line.is_empty() || line.starts_with('#') || line.starts_with("sep="));
    (1..)
        .zip(text.lines())
        .filter(move |(_, line)| is_content(line.trim()))
}

/// The table's first line: its header, below any titles.
fn table_start(text: &str) -> Option<(u64, &str)> {
    fn pieces(line: &str) -> impl Iterator<Item = &str> {
        let pieces = line
            .split(SEPARATORS.map(char::from))
            .map(|piece| piece.trim().trim_matches('"'));
        pieces.filter(|piece| !piece.is_empty())
    }
    let has_no_time = |line| pieces(line).all(|piece| parse_ns(piece, Unit::SECONDS).is_none());
    let above_data = content_lines(text)
        .take(MAX_TITLE_LINES)
        .take_while(|&(_, line)| has_no_time(line));
    let header = above_data
        .filter(|(_, line)| pieces(line).count() > 1)
        .last();
    header.or_else(|| content_lines(text).next())
}

/// `None` for a plain list, in which a comma is a decimal mark.
fn delimiter_of(first_line: &str, second_line: Option<&str>) -> Option<u8> {
    let first_line = first_line.trim();
    let mark = SEPARATORS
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
        let by_name = names.iter().position(|name| is_named(name, asked));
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

/// A letter that was replaced, as it was not UTF-8, stands for any.
fn is_named(name: &str, asked: &str) -> bool {
    let fits = |(own, other): (char, char)| {
        own == REPLACEMENT_CHARACTER || own.eq_ignore_ascii_case(&other)
    };
    name.chars().count() == asked.chars().count() && name.chars().zip(asked.chars()).all(fits)
}

/// The lower-case words of `Time (ms)`, `time_ms` or `timeMs`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        let mut before = spaced.chars().rev().take_while(|it| it.is_alphabetic());
        // `mS` and `µS` are one word, or their times would be read as seconds.
        let ends_unit =
            letter == 'S' && before.nth(1).is_none() && spaced.ends_with(['m', 'u', 'µ', 'μ', 'n']);
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) && !ends_unit {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = spaced
        .split(|mark: char| !mark.is_alphabetic() && mark != REPLACEMENT_CHARACTER)
        .filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
