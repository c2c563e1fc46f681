//! CPU lists in the kernel's `0-3,8` form.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::bad_input;

/// The largest `CONFIG_NR_CPUS` of any architecture.
pub(super) const MOST_CPUS: usize = 8192;

/// The listed CPUs, ascending and each once. An empty list is an error.
pub fn parse_cpu_list(text: &str) -> anyhow::Result<Vec<usize>> {
    let wrong = |why: String| bad_input!("`{text}` is not a CPU list such as 0-3,8: {why}");
    let number = |word: &str| match word.trim().parse::<usize>() {
        Ok(cpu) if cpu < MOST_CPUS => Ok(cpu),
        _ => Err(wrong(format!(
            "`{word}` is not a number from 0 to {}",
            MOST_CPUS - 1
        ))),
    };
    let mut cpus = BTreeSet::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (number(first)?, number(last)?);
        if first > last {
            return Err(wrong(format!("`{range}` runs backwards")));
        }
        cpus.extend(first..=last);
    }
    Ok(cpus.into_iter().collect())
}

pub fn format_cpu_list(cpus: &[usize]) -> String {
    let cpus = cpus.iter().copied().sorted().dedup().collect_vec();
    let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.format(",").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_sorted_merged_and_written_back() {
        let cpus = parse_cpu_list("8, 0-3,2,1500-1501").unwrap();
        assert_eq!(cpus, [0, 1, 2, 3, 8, 1500, 1501]);
        assert_eq!(format_cpu_list(&cpus), "0-3,8,1500-1501");
        assert_eq!(format_cpu_list(&[]), "");
    }

    #[test]
    fn a_wrong_list_is_bad_input() {
        for text in ["", "3-1", "0,", "a", "-1", "0-99999999999", "1-2-3"] {
            let error = parse_cpu_list(text).unwrap_err();
            assert_eq!(crate::vocabulary::exit_status(&error), 2, "{text}");
        }
    }
}
