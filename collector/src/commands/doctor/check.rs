//! One finding about the host.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Verdict,
    pub finding: String,
    /// Shell lines; those that start with `#` explain the next.
    pub fix: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// It shapes the results, and may be just what the user wants to measure.
    Note,
    /// It makes results noisy, incomplete or misleading.
    Warn,
    /// Energy or latency cannot be measured.
    Fail,
}

impl Verdict {
    pub fn of(self, name: &'static str, finding: impl Into<String>) -> Check {
        Check {
            name,
            status: self,
            finding: finding.into(),
            fix: Vec::new(),
        }
    }
}

impl Check {
    pub fn fix(mut self, line: impl Into<String>) -> Check {
        self.fix.push(line.into());
        self
    }
}
