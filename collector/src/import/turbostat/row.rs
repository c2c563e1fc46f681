//! Tells a table's rows from other text, and reads their cells.

use anyhow::Result;

use super::super::lines::Line;
use super::super::number::{self, excerpt};
use super::super::sample::{Amount, Sample};
use super::header::Header;
use crate::bad_input;

/// From this many columns on, a program's own output will not pass for a row by chance.
const TELLING_WIDTH: usize = 4;

pub struct TableRow<'a> {
    header: &'a Header,
    cells: Vec<&'a str>,
    is_unterminated: bool,
}

impl<'a> TableRow<'a> {
    pub fn parse(header: &'a Header, line: &'a Line, is_first: bool) -> Result<Option<Self>> {
        let mut cells = Vec::with_capacity(header.margin + header.width);
        cells.extend(header.split(&line.text));
        let fits_without_margin =
            cells.len() == header.width && cells.iter().all(|cell| is_cell(cell));
        if !fits_without_margin && cells.len() > header.margin {
            cells.drain(..header.margin);
        }
        if let Some(last_word) = cells.iter().rposition(|cell| !is_cell(cell)) {
            // A program's unfinished line may stand before a whole row, and run into its first cell.
            let after = cells.len() - last_word - 1;
            let is_first_cell_spare =
                header.stamp != Some(0) && header.energy.iter().all(|column| column.index > 0);
            if header.width < TELLING_WIDTH {
                return Ok(None);
            } else if after == header.width {
                cells.drain(..=last_word);
            } else if after + 1 == header.width
                && is_first_cell_spare
                && cells[last_word].ends_with(|c: char| c == '-' || c.is_ascii_digit())
            {
                cells.drain(..last_word);
                cells[0] = if cells[0].ends_with('-') { "-" } else { "0" };
            } else if cells.len() == header.width
                && cells.iter().filter(|cell| !is_cell(cell)).count() == 1
                && last_word > 0
            {
                return Err(bad_input!(
                    "`{}` is not a number",
                    excerpt(cells[last_word])
                ));
            } else {
                return Ok(None);
            }
        }
        if cells.is_empty() || (cells.len() > header.width && !is_first && !cells.contains(&"-")) {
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
        let is_cut = row.is_marked_summary() && !row.is_full() && !row.is_unterminated;
        if row.cells.len() > header.width || (is_cut && row.has_numbers()) {
            return Err(bad_input!(
                "this row has {} cells under a header of {}, so its columns cannot be told \
                 apart; was the table wrapped or cut?",
                row.cells.len(),
                header.width
            ));
        }
        Ok(row.has_numbers().then_some(row))
    }

    fn has_numbers(&self) -> bool {
        self.cells.iter().any(|&cell| cell != "-")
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
        number::ungrouped(self.cells.get(self.header.stamp?)?)
    }

    /// The row's values. A CPU's row ends before the columns that belong to another CPU.
    pub fn sample(&self, is_summary: bool) -> Result<Sample> {
        let duration = self.header.duration.and_then(|index| self.cells.get(index));
        let mut sample = Sample {
            duration_s: duration.and_then(|cell| number::ungrouped(cell)),
            ..Sample::default()
        };
        for column in &self.header.energy {
            let may_be_cut = self.is_unterminated && column.index + 1 == self.cells.len();
            let amount = match self.cells.get(column.index).copied() {
                None if is_summary => Amount::Missing("truncated"),
                None => continue,
                Some(cell) if cell.ends_with("**") => Amount::Missing("counter_range"),
                Some(cell) if is_placeholder(cell) => Amount::Missing("not_counted"),
                Some(cell) if number::decimals(cell) == Some(2) => {
                    column.amount(number::grouped(cell)?)
                }
                Some(_) if may_be_cut => Amount::Missing("truncated"),
                Some(cell) if self.header.width == 1 => {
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
