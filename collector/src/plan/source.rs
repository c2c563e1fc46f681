//! Where a plan's values come from: flags, a TOML file or a built-in plan. Each value remembers
//! its origin, so that an error can name the flag or the line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Flags, study, text_file};
use crate::error::suggest;
use crate::{bad_input, experiment};

const BUILT_IN: [(&str, &str); 3] = [
    ("quick", include_str!("built_in/quick.toml")),
    ("paper", include_str!("built_in/paper.toml")),
    ("classics", include_str!("built_in/classics.toml")),
];
const MAX_PLAN_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Given {
    pub text: String,
    /// `--rate`, or `my.toml line 3: rate`.
    pub origin: String,
}

type Table = BTreeMap<String, Vec<Given>>;

#[derive(Default, Clone)]
pub struct Source {
    common: Table,
    by_experiment: BTreeMap<String, Table>,
}

impl Source {
    pub fn from_flags(flags: &Flags) -> Source {
        let mut source = Source::default();
        for (key, values) in flags
            .values()
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
        {
            let origin = if key == "experiments" {
                "EXPERIMENT".to_owned()
            } else {
                format!("--{key}")
            };
            let given = |text| Given {
                text,
                origin: origin.clone(),
            };
            source
                .common
                .insert(key, values.into_iter().map(given).collect());
        }
        source
    }

    /// A built-in plan by its name, or else a file.
    pub fn from_plan(name: &str) -> Result<Source> {
        if let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            return Source::from_toml(text, Path::new(name));
        }
        if !name.contains(['/', '.']) && !Path::new(name).exists() {
            let advice = suggest(name, &BUILT_IN.map(|(known, _)| known));
            return Err(bad_input!(
                "--plan: `{name}` is no file and no built-in plan: {advice}"
            ));
        }
        Source::from_file(Path::new(name))
    }

    pub fn from_file(path: &Path) -> Result<Source> {
        Source::from_toml(&text_file::read(path, MAX_PLAN_BYTES)?, path)
    }

    pub fn from_toml(text: &str, path: &Path) -> Result<Source> {
        let file = PlanFile { text, path };
        let document = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = text
                .lines()
                .nth(file.line_number(offset) - 1)
                .unwrap_or_default();
            let shown: String = line.trim().chars().take(80).collect();
            bad_input!(
                "{}: not TOML: {}, in {shown:?}",
                file.place(offset),
                error.message().trim()
            )
        })?;
        if document.get_ref().is_empty() {
            return Err(bad_input!("the plan {} is empty", path.display()));
        }
        let flags = Flags::default().values();
        let every_key: Vec<&str> = flags.iter().map(|(key, _)| key.as_str()).collect();
        let mut source = Source::default();
        for (key, value) in document.get_ref() {
            let DeValue::Table(entries) = value.get_ref() else {
                file.add(&mut source.common, key, value, &every_key)?;
                continue;
            };
            let name = key.get_ref().as_ref();
            if let Err(advice) = experiment::named(name) {
                return Err(bad_input!(
                    "{}: a table is named after an experiment: {advice}",
                    file.place(key.span().start)
                ));
            }
            let table = source.by_experiment.entry(name.to_owned()).or_default();
            for (key, value) in entries {
                file.add(table, key, value, study::KEYS)?;
            }
        }
        Ok(source)
    }

    /// An experiment's own table goes before the keys at the top.
    pub fn get(&self, experiment: Option<&str>, key: &str) -> Option<&[Given]> {
        let own = experiment.and_then(|name| self.by_experiment.get(name)?.get(key));
        own.or_else(|| self.common.get(key)).map(Vec::as_slice)
    }
}

struct PlanFile<'a> {
    text: &'a str,
    path: &'a Path,
}

impl PlanFile<'_> {
    fn line_number(&self, offset: usize) -> usize {
        1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count()
    }

    fn place(&self, offset: usize) -> String {
        format!("{} line {}", self.path.display(), self.line_number(offset))
    }

    fn add(
        &self,
        table: &mut Table,
        key: &Spanned<impl AsRef<str>>,
        value: &Spanned<DeValue>,
        known: &[&str],
    ) -> Result<()> {
        let place = self.place(key.span().start);
        let key = match key.get_ref().as_ref() {
            "experiment" => "experiments",
            other => other,
        };
        if !known.contains(&key) {
            return Err(bad_input!(
                "{place}: unknown key `{key}`: {}",
                suggest(key, known)
            ));
        }
        let items = match value.get_ref() {
            DeValue::Array(items) => items.iter().collect(),
            _ => vec![value],
        };
        if items.is_empty() {
            return Err(bad_input!("{place}: {key}: the list is empty"));
        }
        let values = items.into_iter().map(|item| self.given(key, item));
        table.insert(key.to_owned(), values.collect::<Result<_>>()?);
        Ok(())
    }

    fn given(&self, key: &str, item: &Spanned<DeValue>) -> Result<Given> {
        let origin = format!("{}: {key}", self.place(item.span().start));
        let text = match item.get_ref() {
            // A trace travels with its plan, so its path starts from the plan's folder.
            DeValue::String(text) if key == "trace" => {
                let folder = self.path.parent().map_or_else(PathBuf::new, Path::to_owned);
                folder.join(text.as_ref()).display().to_string()
            }
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_err(|error| bad_input!("{origin}: {error}"))?
                .to_string(),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Boolean(switch) => switch.to_string(),
            DeValue::Datetime(_) => self.text[item.span()].to_owned(),
            DeValue::Array(_) | DeValue::Table(_) => {
                return Err(bad_input!(
                    "{origin}: expected text, a number or one list of them"
                ));
            }
        };
        Ok(Given { text, origin })
    }
}
