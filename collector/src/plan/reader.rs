//! Reads typed values from a stack of sources, and writes down each in its canonical spelling.

use anyhow::Result;

use super::source::{Given, Source};
use super::value::Value;
use crate::bad_input;

pub struct Reader<'a> {
    /// Later sources override earlier ones.
    sources: &'a [Source],
    experiment: Option<&'a str>,
    pub canonical: toml::Table,
}

impl<'a> Reader<'a> {
    pub fn new(sources: &'a [Source], experiment: Option<&'a str>) -> Self {
        Reader {
            sources,
            experiment,
            canonical: toml::Table::new(),
        }
    }

    pub fn given(&self, key: &str) -> Option<&'a [Given]> {
        self.sources
            .iter()
            .rev()
            .find_map(|source| source.get(self.experiment, key))
    }

    /// The values of a list, without repeats.
    pub fn list<T: Value>(&mut self, key: &str) -> Result<Option<Vec<T>>> {
        let Some(given) = self.given(key) else {
            return Ok(None);
        };
        let mut values = Vec::new();
        for Given { text, origin } in given {
            for value in T::parse_list(text).map_err(|cause| bad_input!("{origin}: {cause}"))? {
                if !values.contains(&value) {
                    values.push(value);
                }
            }
        }
        Ok(Some(self.note_list(key, values)))
    }

    pub fn list_or<T: Value>(&mut self, key: &str, default: &str) -> Result<Vec<T>> {
        match self.list(key)? {
            Some(values) => Ok(values),
            None => Ok(self.note_list(key, T::parse_list(default).map_err(anyhow::Error::msg)?)),
        }
    }

    pub fn one<T: Value>(&mut self, key: &str) -> Result<Option<T>> {
        match self.given(key) {
            Some([Given { text, origin }]) => {
                let value = T::parse(text).map_err(|cause| bad_input!("{origin}: {cause}"))?;
                Ok(Some(self.note(key, value)))
            }
            Some([first, ..]) => Err(bad_input!("{}: takes one value, not a list", first.origin)),
            _ => Ok(None),
        }
    }

    pub fn one_or<T: Value>(&mut self, key: &str, default: T) -> Result<T> {
        let value = self.one(key)?.unwrap_or(default);
        Ok(self.note(key, value))
    }

    fn note<T: Value>(&mut self, key: &str, value: T) -> T {
        self.canonical.insert(key.to_owned(), value.canonical());
        value
    }

    fn note_list<T: Value>(&mut self, key: &str, values: Vec<T>) -> Vec<T> {
        let spelt: Vec<_> = values.iter().map(T::canonical).collect();
        self.canonical.insert(key.to_owned(), spelt.into());
        values
    }
}
