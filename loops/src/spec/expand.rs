//! Brace expansion.

use super::chain::{PLUGIN_PREFIX, check_length};
use super::error::SpecError;

const MAX_LOOPS: usize = 256;

/// Every text that the braces stand for, with the last group varying fastest.
pub(super) fn braces(text: &str) -> Result<Vec<String>, SpecError> {
    check_length(text)?;
    let fault = |part, cause: &str| Err(SpecError::new(text, part, cause));
    let mut texts = vec![String::new()];
    let mut rest = text;
    while let Some(open) = rest.find(['{', '}']) {
        let (literal, group) = rest.split_at(open);
        // A path is taken as it is, braces and all.
        if literal.contains(PLUGIN_PREFIX) {
            break;
        }
        if group.starts_with('}') {
            return fault(&group[..1], "this `}` closes nothing");
        }
        let Some(close) = group.find('}') else {
            return fault(&group[..1], "this `{` is never closed");
        };
        let inside = &group[1..close];
        if let Some(nested) = inside.find('{') {
            return fault(&inside[nested..=nested], "braces cannot nest");
        }
        if texts.len() * inside.split(',').count() > MAX_LOOPS {
            let cause = format!("this expands to more than {MAX_LOOPS} loops");
            return fault(&group[..=close], &cause);
        }
        texts = texts
            .iter()
            .flat_map(|start| {
                inside
                    .split(',')
                    .map(move |choice| format!("{start}{literal}{choice}"))
            })
            .collect();
        rest = &group[close + 1..];
    }
    Ok(texts.into_iter().map(|start| start + rest).collect())
}
