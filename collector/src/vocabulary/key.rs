//! A key: one thing that a user can set. Its flag, its place in a plan file, its help and its
//! column all follow from one declaration.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use super::value::Value;

pub struct Key<T> {
    pub any: AnyKey,
    holds: PhantomData<T>,
}

/// A key without its type, so that keys can be listed together.
#[derive(Clone, Copy)]
pub struct AnyKey {
    pub name: &'static str,
    pub help: &'static str,
    /// What stands for its value in the help.
    pub placeholder: &'static str,
    pub form: Form,
    /// Without one, the choice is left to the host or the experiment.
    pub default: Option<&'static str>,
    /// Its column in `windows.csv`.
    pub column: Option<&'static str>,
    pub(super) parse: fn(&str, Form) -> Result<Vec<Parsed>, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    One,
    List,
    Switch,
    /// A file that the run folder keeps. In a plan file, its path starts from the plan's folder.
    File,
}

/// A value without its type.
#[derive(Clone)]
pub(super) struct Parsed {
    pub typed: Arc<dyn Any + Send + Sync>,
    pub canonical: toml::Value,
    pub cell: serde_json::Value,
}

impl Parsed {
    pub fn new(value: impl Value) -> Parsed {
        Parsed {
            canonical: value.canonical(),
            cell: value.cell(),
            typed: Arc::new(value),
        }
    }
}

impl<T: Value> Key<T> {
    pub const fn one(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        let any = AnyKey {
            name,
            help,
            placeholder,
            form: Form::One,
            default: None,
            column: None,
            parse: parse::<T>,
        };
        Key {
            any,
            holds: PhantomData,
        }
    }

    pub const fn list(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self::one(name, placeholder, help).in_form(Form::List)
    }

    /// A list, each of whose values gets blocks of its own and is recorded in `column`.
    pub const fn sweep(name: &'static str, column: &'static str, help: &'static str) -> Self {
        let mut key = Self::list(name, "LIST", help);
        key.any.column = Some(column);
        key
    }

    /// Sets the default, as a user would write it.
    pub const fn or(mut self, default: &'static str) -> Self {
        self.any.default = Some(default);
        self
    }

    const fn in_form(mut self, form: Form) -> Self {
        self.any.form = form;
        self
    }
}

impl Key<bool> {
    pub const fn switch(name: &'static str, help: &'static str) -> Self {
        Self::one(name, "", help).in_form(Form::Switch).or("false")
    }
}

impl Key<String> {
    pub const fn file(name: &'static str, help: &'static str) -> Self {
        Self::one(name, "FILE", help).in_form(Form::File)
    }
}

fn parse<T: Value>(text: &str, form: Form) -> Result<Vec<Parsed>, String> {
    let values = match form {
        Form::List => T::parse_list(text)?,
        _ => vec![T::parse(text)?],
    };
    Ok(values.into_iter().map(Parsed::new).collect())
}
