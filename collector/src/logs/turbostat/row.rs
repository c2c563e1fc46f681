//! Tells a table's rows from other text, and reads their cells.

use anyhow::Result;

use super::header::Header;
use crate::bad_input;
use crate::logs::lines::Line;
use crate::logs::number::{self, excerpt};
use crate::logs::sample::{Amount, Sample};
use crate::vocabulary::Flag;

/// From this many columns on, a program's own output will not pass for a row by chance.
const TELLING_WIDTH: usize = 4;
/// `1750000002.000400`; anything before it in the cell is another program's.
const STAMP_BYTES: usize = 17;

pub struct TableRow<'a> {
    header: &'a Header,
    cells: Vec<&'a str>,
    is_unterminated: bool,
}

impl<'a> TableRow<'a> {
    pub fn parse(header: &'a Header, line: &'a Line, is_first: bool) -> Result<Option<Self>> {
        let mut cells = Vec::with_capacity(header.margin + header.width);
        cells.extend(header.split(line.text));
        let lacks_tabs = header.has_tabs && cells.len() > 1 && !line.text.contains('\t');
        if lacks_tabs && !(cells.len() == header.width && cells.contains(&"-")) {
            return Ok(None);
        }
        let lacks_margin = || cells.len() == header.width && cells.iter().all(|cell| is_cell(cell));
        if header.margin > 0 && cells.len() > header.margin && !lacks_margin() {
            cells.drain(..header.margin);
        }
        if !drop_leading_words(header, &mut cells)? || cells.iter().all(|&cell| cell == "-") {
            return Ok(None);
        }
        // Until 2014 the summary row had blanks where it now has dashes.
        if is_first
            && cells.len() + header.topology.len() == header.width
            && header.topology.first() == Some(&0)
            && number::decimals(cells[0]).is_some()
        {
            cells.splice(..0, header.topology.iter().map(|_| "-"));
        }
        let row = Self {
            header,
            cells,
            is_unterminated: line.is_unterminated,
        };
        let fits = row.cells.len() <= header.width;
        if !fits && (is_first || row.is_marked_summary()) {
            return Err(row.misfit());
        }
        Ok(fits.then_some(row))
    }

    fn misfit(&self) -> anyhow::Error {
        bad_input!(
            "this row has {} cells under a header of {}, so its columns cannot be told apart; \
             was the table wrapped or cut?",
            self.cells.len(),
            self.header.width
        )
    }

    /// Too long to be the few numbers that a program prints.
    pub fn is_nearly_full(&self) -> bool {
        self.header.width >= TELLING_WIDTH && 4 * self.cells.len() >= 3 * self.header.width
    }

    pub fn is_full(&self) -> bool {
        self.cells.len() == self.header.width
    }

    pub fn is_marked_summary(&self) -> bool {
        let first = self.header.topology.first();
        first.is_some_and(|&index| self.cells.get(index) == Some(&"-"))
    }

    /// Which CPU the row is of; `None` if the line cannot be a CPU's row.
    pub fn cpu(&self) -> Option<Vec<u32>> {
        let id = |&index: &usize| self.cells.get(index)?.parse().ok();
        self.header.topology.iter().map(id).collect()
    }

    pub fn stamp_s(&self) -> Option<f64> {
        let cell = self.cells.get(self.header.stamp?)?;
        number::ungrouped(cell.get(cell.len().saturating_sub(STAMP_BYTES)..)?)
    }

    /// The row's values. A CPU's row ends before the columns that belong to another CPU.
    pub fn sample(&self, is_summary: bool) -> Result<Sample> {
        if is_summary && !self.is_full() && !self.is_unterminated {
            return Err(self.misfit());
        }
        let duration = self.header.duration.and_then(|index| self.cells.get(index));
        let mut sample = Sample {
            duration_s: duration.and_then(|cell| number::ungrouped(cell)),
            ..Sample::default()
        };
        for column in &self.header.energy {
            let may_be_cut = self.is_unterminated && column.index + 1 == self.cells.len();
            let amount = match self.cells.get(column.index).copied() {
                None if is_summary => Amount::Missing(Flag::Truncated),
                None => continue,
                Some(cell) if cell.ends_with("**") => Amount::Missing(Flag::CounterRange),
                Some(cell) if is_placeholder(cell) => Amount::Missing(Flag::NotCounted),
                Some(cell) if number::decimals(cell) == Some(2) => {
                    column.amount(number::grouped(cell)?)
                }
                Some(_) if may_be_cut => Amount::Missing(Flag::Truncated),
                Some(cell) if self.header.is_bare() => {
                    return Err(bad_input!(
                        "`{}` is ambiguous: turbostat prints two decimals, so it may be another \
                         program's output; remove the line, or write it with two decimals",
                        excerpt(cell)
                    ));
                }
                Some(cell) => column.amount(number::grouped(cell)?),
            };
            sample.add(column.domain, amount);
        }
        Ok(sample)
    }
}

/// A program's unfinished line may stand before a whole row, and run into its first cell.
/// Returns whether a row is left.
fn drop_leading_words(header: &Header, cells: &mut Vec<&str>) -> Result<bool> {
    let Some(last_word) = cells.iter().rposition(|cell| !is_cell(cell)) else {
        return Ok(true);
    };
    if header.width < TELLING_WIDTH {
        return Ok(false);
    }
    let word = cells[last_word];
    let cells_after = cells.len() - last_word - 1;
    let holds_first_cell = cells_after + 1 == header.width
        && word.ends_with(|c: char| c == '-' || c.is_ascii_digit())
        && header.energy.iter().all(|column| column.index > 0);
    if cells_after == header.width && !header.is_bare() {
        cells.drain(..=last_word);
    } else if holds_first_cell {
        cells.drain(..last_word);
        if word.ends_with('-') {
            cells[0] = "-";
        }
    } else if cells.iter().filter(|cell| is_cell(cell)).count() + 1 >= header.width
        && cells.iter().any(|cell| number::decimals(cell) == Some(2))
    {
        return Err(number::not_a_number(word));
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn is_placeholder(cell: &str) -> bool {
    matches!(cell, "-" | "nan" | "-nan" | "inf" | "-inf")
}

fn is_cell(word: &str) -> bool {
    let is_numeric = |byte: u8| byte.is_ascii_digit() || matches!(byte, b'.' | b',' | b'*');
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    (unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '*')
        && unsigned.bytes().all(is_numeric))
        || is_placeholder(word)
        || word.starts_with("0x")
}
