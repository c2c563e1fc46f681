//! A program's knob: the one `--env` or `--param` that has a range of whole numbers.

use anyhow::Result;
use regex::Regex;
use serde::Serialize;

use crate::bad_input;

pub const FLAGS: [&str; 2] = ["env", "param"];
/// The search reckons in floats, which are exact up to here.
const HIGHEST: u64 = 1_000_000_000_000_000;

#[derive(Serialize)]
pub struct Knob {
    /// One of [`FLAGS`].
    pub flag: &'static str,
    name: String,
    low: u64,
    high: u64,
    /// The other values of that flag, which stay as they are.
    fixed: Vec<String>,
}

impl Knob {
    /// `given` holds the values of each of [`FLAGS`].
    pub fn read(given: [Vec<String>; 2]) -> Result<Knob> {
        // A path such as ../data is a value like any other.
        let range = Regex::new(r"^([^=]*)=\s*([-+]?[\d.]*?\d\w*|)\s*\.\.\s*([-+]?\d[\w.]*|)\s*$")?;
        let is_range = |text: &&String| range.is_match(text);
        let mut ranges = FLAGS.into_iter().zip(&given).flat_map(|(flag, texts)| {
            let own = texts.iter().filter(is_range);
            own.map(move |text| (flag, text, texts))
        });
        let (Some((flag, text, texts)), None) = (ranges.next(), ranges.next()) else {
            return Err(bad_input!(
                "`tune program` searches one range of whole numbers: give exactly one --env or --param as NAME=LOW..HIGH, such as GOMP_SPINCOUNT=0..1000000"
            ));
        };
        let wrong = |cause: &str| bad_input!("--{flag} {}: {cause}", text.escape_debug());
        let (_, [name, low, high]) = range.captures(text).expect("it matched").extract();
        let number = |end: &str| match end.parse() {
            Ok(number) if number <= HIGHEST => Ok(number),
            _ if end.is_empty() => Err(wrong("the range is empty: it needs both its ends")),
            _ => Err(wrong("each end must be a whole number from 0 to 10^15")),
        };
        let (low, high) = (number(low)?, number(high)?);
        if low > high {
            return Err(wrong(&format!(
                "the range is reversed: write {high}..{low}"
            )));
        }
        if low == high {
            return Err(wrong("the range is empty: its ends are the same"));
        }
        Ok(Knob {
            flag,
            name: name.to_owned(),
            low,
            high,
            fixed: texts.iter().filter(|it| !is_range(it)).cloned().collect(),
        })
    }

    /// The flag's values for one variant, in the middle of the range on a log scale.
    pub fn sample(&self) -> impl Iterator<Item = String> {
        let middle = ((self.low + 1) as f64 * (self.high + 1) as f64).sqrt() - 1.0;
        let own = format!("{}={middle:.0}", self.name);
        self.fixed.clone().into_iter().chain([own])
    }
}
