//! A trace's times, checked and put in order.

use std::path::Path;

use anyhow::Result;

use super::table::read_times;
use super::time::Unit;
use crate::bad_input;
use crate::plan::{Input, read_text};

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
        let text = read_text(path, MAX_TRACE_BYTES)?;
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
        let longest_step = |pair: &&[(u64, i128)]| (pair[1].1 - pair[0].1).abs();
        let strays = times
            .windows(2)
            .filter(|pair| against.binary_search(&pair[1].0).is_ok());
        let worst = strays
            .max_by_key(longest_step)
            .map(|pair| (pair[1].0, longest_step(&pair)));
        times.sort_by_key(|&(_, time)| time);
        let (first, last) = match times[..] {
            [(_, first), .., (_, last)] if first < last => (first, last),
            _ => return Err("it needs at least two different arrival times".to_owned()),
        };
        if let Some((line, _)) = worst.filter(|&(_, step)| step > (last - first) / 2) {
            return Err(format!(
                "line {line}: the time jumps over half the trace against its order. Sort it, unless the cause is midnight or a thousands mark"
            ));
        }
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

    pub fn mean_hz(&self) -> f64 {
        self.arrivals_ns.len() as f64 * 1e9 / self.cycle_ns() as f64
    }
}

impl Input for Trace {
    fn file_name(&self) -> &'static str {
        "arrivals.txt"
    }

    fn to_text(&self) -> String {
        let lines = self.arrivals_ns.iter().map(|time| format!("{time}ns\n"));
        lines.collect()
    }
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
            "Export of 1 May\nid;time_ms\n1;0\n2;1\n3;3,5\n",
            "time_s\n0,000\n0,001\n0,0035\n",
            "Time (mS)\n0\n1\n3.5\n",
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
            ("id,time\n1,0\n2,1\nTotal,1\n", "line 4 is a summary"),
            (
                "time_ms\n0\n200\n400\n600\n800\n1,000\n1,200\n",
                "thousands mark",
            ),
        ] {
            let error = arrivals(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
