//! The difference between a wrong call (exit 2) and a failure (exit 1).

/// The user's call or input is wrong. Anywhere in an error's chain, it makes the exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

/// Builds an [`anyhow::Error`] that holds a [`BadInput`], from `format!` arguments.
#[macro_export]
macro_rules! bad_input {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::error::BadInput(format!($($message)*)))
    };
}

pub fn exit_status(error: &anyhow::Error) -> u8 {
    if error.is::<BadInput>() { 2 } else { 1 }
}

/// Says which words are known, and which of them is nearest to a misspelt one.
pub fn suggest(word: &str, known: &[&str]) -> String {
    let similarity = |candidate: &str| strsim::jaro_winkler(&word.to_lowercase(), candidate);
    let choices = format!("choose from {}", known.join(", "));
    known
        .iter()
        .filter(|candidate| similarity(candidate) > 0.7)
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        .map_or(choices.clone(), |nearest| {
            format!("did you mean `{nearest}`? Otherwise {choices}")
        })
}
