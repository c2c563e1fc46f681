//! The variants of a plan: every combination of its knobs' values, each with its name.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::{Itertools, chain};

use super::keys::{COMMAND, ENV, Knob, PARAM, PREPARE};
use crate::bad_input;
use crate::vocabulary::Values;

const MAX_VARIANTS: usize = 100;
/// The name of the only variant of a plan without knobs.
const AS_GIVEN: &str = "default";

/// One value for each knob, and the command that follows from them.
pub struct Choice {
    pub name: String,
    /// `None` is unset.
    pub env: BTreeMap<String, Option<String>>,
    pub params: BTreeMap<String, String>,
    pub command: Vec<String>,
    pub prepare: Option<String>,
}

/// The first has every knob's first value, and the last knob varies fastest.
pub fn all(values: &Values) -> Result<Vec<Choice>> {
    let (env, params) = (merged(values.list(&ENV)), merged(values.list(&PARAM)));
    let command = values
        .list(&COMMAND)
        .into_iter()
        .map(|word| word.0)
        .collect_vec();
    let prepare = values.one(&PREPARE).map(|line| line.0);
    if command.is_empty() {
        return Err(bad_input!(
            "`program` needs a command after `--`, as in: spinwatt measure program --env OMP_WAIT_POLICY=active,passive -- ./solver input.dat"
        ));
    }
    for Knob { name, .. } in &params {
        if env.iter().any(|other| other.name == *name) {
            return Err(bad_input!(
                "{name} names both an --env and a --param: rename the --param"
            ));
        }
        let filled =
            |text: &str, value: &str| fill(text, &[(name.clone(), value.to_owned())].into());
        if chain(&command, &prepare).all(|text| filled(text, "a") == filled(text, "b")) {
            return Err(bad_input!(
                "--param {name}: no argument of the command holds {{{name}}}"
            ));
        }
    }
    let knobs = || chain(&env, &params);
    if knobs()
        .map(|knob| knob.values.len())
        .fold(1, usize::saturating_mul)
        > MAX_VARIANTS
    {
        let sizes = knobs().map(|knob| knob.values.len()).join(" x ");
        return Err(bad_input!(
            "{sizes} values make more than {MAX_VARIANTS} variants, which is the limit: try fewer at a time"
        ));
    }
    let settings = knobs().map(|knob| {
        knob.values
            .iter()
            .map(|value| (knob.name.clone(), value.clone()))
    });
    let choose = |settings: Vec<(String, String)>| {
        let (env, params) = settings.split_at(env.len());
        let unless_empty = |value: &String| Some(value.clone()).filter(|value| !value.is_empty());
        let env = env
            .iter()
            .map(|(name, value)| (name.clone(), unless_empty(value)))
            .collect_vec();
        let name = name_of(&env, params);
        let params = BTreeMap::from_iter(params.iter().cloned());
        let quoted = params
            .iter()
            .map(|(name, value)| (name.clone(), quote(value)))
            .collect();
        Choice {
            name,
            env: env.into_iter().collect(),
            command: command.iter().map(|word| fill(word, &params)).collect(),
            prepare: prepare.as_ref().map(|line| fill(line, &quoted)),
            params,
        }
    };
    let choices = settings.multi_cartesian_product().map(choose).collect_vec();
    match choices
        .iter()
        .map(|choice| &choice.name)
        .duplicates()
        .next()
    {
        Some(name) => Err(bad_input!("two variants would both be called `{name}`")),
        None => Ok(choices),
    }
}

/// A name that is given twice has the values of both, and each value once.
fn merged(knobs: Vec<Knob>) -> Vec<Knob> {
    let names = knobs.iter().map(|knob| knob.name.clone()).unique();
    let merge = |name| {
        let own = knobs.iter().filter(|knob| knob.name == name);
        let values = own.flat_map(|knob| knob.values.clone()).unique().collect();
        Knob { name, values }
    };
    names.map(merge).collect()
}

fn name_of(env: &[(String, Option<String>)], params: &[(String, String)]) -> String {
    let env = env
        .iter()
        .map(|(name, value)| (name, value.as_deref().unwrap_or("(unset)")));
    let settings = chain(
        env,
        params.iter().map(|(name, value)| (name, value.as_str())),
    );
    match settings
        .map(|(name, value)| format!("{name}={value}"))
        .join(" ")
    {
        name if name.is_empty() => AS_GIVEN.to_owned(),
        name => printable(&name),
    }
}

/// With each control character spelt out, so that the text keeps to one line and drives no terminal.
pub fn printable(text: &str) -> String {
    let shown = |mark: char| match mark.is_control() {
        true => mark.escape_default().to_string(),
        false => mark.to_string(),
    };
    text.chars().map(shown).collect()
}

/// As one word of a shell line.
pub fn quote(text: &str) -> String {
    shlex::try_quote(text).expect("a word holds no NUL").into()
}

/// Puts each value in the place of its `{NAME}`. Other braces are text, and so is one after a backslash.
fn fill(mut text: &str, params: &BTreeMap<String, String>) -> String {
    if params.is_empty() {
        return text.to_owned();
    }
    let mut filled = String::new();
    while let Some(at) = text.find(['\\', '{']) {
        let (before, marked) = text.split_at(at);
        let named = marked.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (piece, rest) = match named.and_then(|(name, rest)| Some((params.get(name)?, rest))) {
            Some((value, rest)) => (value.as_str(), rest),
            None if marked.starts_with(r"\{") || marked.starts_with(r"\}") => {
                marked[1..].split_at(1)
            }
            None => marked.split_at(1),
        };
        filled.extend([before, piece]);
        text = rest;
    }
    filled + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_params_own_name_is_filled_and_a_value_is_never_read_again() {
        let params = [("N", "{M}"), ("M", "2")].map(|(name, value)| (name.into(), value.into()));
        assert_eq!(
            fill(r"{N} {{M}} \{N} \{M\} {print} {} \d \\{ é{", &params.into()),
            r"{M} {2} {N} {M} {print} {} \d \{ é{"
        );
        assert_eq!(fill(r"a\{2\}", &BTreeMap::new()), r"a\{2\}");
    }
}
