//! One append-only CSV file whose first column is the window's id.

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use super::owner;
use crate::bad_input;

pub struct Table {
    path: PathBuf,
    file: File,
    length: u64,
    header_length: u64,
}

/// A row that was written whole.
pub struct WholeRow {
    pub window_id: u64,
    /// The offset just past its newline.
    pub end: u64,
}

impl Table {
    /// Opens a table whose columns are the fields of `Row`.
    pub fn open_for<Row: Serialize + Default>(path: PathBuf) -> Result<Table> {
        let text = String::from_utf8(to_csv(&[Row::default()], true)?)?;
        let header = text.lines().next().unwrap_or_default();
        Table::open(path, &Vec::from_iter(header.split(',')))
    }

    /// Opens the file, or makes it. A run that was killed at once may have left half a header.
    pub fn open(path: PathBuf, columns: &[&str]) -> Result<Table> {
        let file = owner::open(&path, File::options().read(true).write(true).create(true))?;
        let (length, header) = (file.metadata()?.len(), to_csv(&[columns], false)?);
        let mut table = Table {
            path,
            file,
            length,
            header_length: header.len() as u64,
        };
        let mut found = vec![0; header.len().min(length as usize)];
        table.file.read_exact_at(&mut found, 0)?;
        if !header.starts_with(&found) {
            return Err(table.damaged("its header is not that of this format"));
        }
        table.write(&header[found.len()..])?;
        Ok(table)
    }

    pub fn append(&mut self, rows: &[impl Serialize]) -> Result<()> {
        self.write(&to_csv(rows, false)?)
    }

    /// A write that fails leaves no torn line.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all_at(bytes, self.length);
        match written {
            Ok(()) => self.length += bytes.len() as u64,
            Err(_) => drop(self.file.set_len(self.length)),
        }
        self.explain(written)
    }

    pub fn sync(&self) -> Result<()> {
        self.explain(self.file.sync_data())
    }

    fn explain(&self, written: io::Result<()>) -> Result<()> {
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Each row after the header: `None` for one that is torn or garbled.
    pub fn scan(&self) -> Result<impl Iterator<Item = Result<Option<WholeRow>>>> {
        (&self.file).rewind()?;
        let mut reader = csv::ReaderBuilder::new()
            .flexible(true)
            .from_reader(BufReader::new(&self.file));
        let columns = reader.byte_headers()?.len();
        let mut last_byte = [0];
        self.file.read_exact_at(&mut last_byte, self.length - 1)?;
        let mut record = csv::ByteRecord::new();
        Ok(std::iter::from_fn(move || {
            let more = reader.read_byte_record(&mut record);
            let end = reader.position().byte();
            let is_whole = record.len() == columns && (end < self.length || last_byte == *b"\n");
            let window_id = record
                .get(0)
                .and_then(|id| str::from_utf8(id).ok()?.parse().ok());
            let row = window_id
                .filter(|_| is_whole)
                .map(|window_id| WholeRow { window_id, end });
            more.map(|more| more.then_some(row))
                .map_err(Into::into)
                .transpose()
        }))
    }

    /// Cuts the file after the last row of the first `windows` windows.
    pub fn keep(&mut self, windows: u64) -> Result<()> {
        let mut length = self.header_length;
        for row in self.scan()? {
            length = row?
                .filter(|row| row.window_id < windows)
                .map_or(length, |row| row.end);
        }
        self.length = length;
        self.explain(self.file.set_len(length))
    }

    pub fn damaged(&self, cause: &str) -> anyhow::Error {
        bad_input!(
            "{} is damaged: {cause}. Nothing was cut",
            self.path.display()
        )
    }
}

fn to_csv(rows: &[impl Serialize], with_header: bool) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .has_headers(with_header)
        .from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.serialize(row))?;
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}
