//! Every function by name, in tables that are built at compile time.

use std::fmt::Write;

use super::{Bound, Ctx, Function, Parameter, Shape, Signature, StateEntry};
use crate::value::text::nearest;
use crate::value::{Error, ErrorKind, Result, Sorting, Value};

pub struct Entry {
    pub signature: Signature,
    pub(super) run: fn(&mut Bound, &Ctx) -> Result<Value>,
}

/// One table for each module.
#[derive(Clone, Copy)]
pub struct Registry {
    pub functions: &'static [&'static [Entry]],
    pub states: &'static [&'static [StateEntry]],
}

impl Entry {
    pub const fn of<F: Function>() -> Self {
        Self { signature: F::SIGNATURE, run: |bound, cx| F::take(bound)?.call(cx).map(Into::into) }
    }
}

impl Signature {
    /// What `sys.doc` shows: the description, then each argument that has an effect.
    pub fn doc(&self) -> String {
        let mut text = self.description() + "\n";
        let mut heading = "\nArguments:\n";
        for parameter in self.flattened() {
            if !matches!(parameter.shape, Shape::Lacking | Shape::Cosmetic) {
                let _ = writeln!(
                    text,
                    "{}    {}\n        {}",
                    std::mem::take(&mut heading),
                    usage(parameter),
                    parameter.doc.trim()
                );
            }
        }
        text
    }
}

fn usage(parameter: &Parameter) -> String {
    let name = parameter.name();
    match (parameter.shape, parameter.default_value()) {
        (Shape::Rest, _) => format!("*{name}"),
        (Shape::Keywords, _) => format!("**{name}"),
        (_, Some(Value::Str(text))) => format!("{name}='{text}'"),
        (_, Some(default)) => format!("{name}={default}"),
        (_, None) => name.to_owned(),
    }
}

impl Registry {
    pub fn entries(self) -> impl Iterator<Item = &'static Entry> {
        self.functions.iter().copied().flatten()
    }

    pub fn state_entries(self) -> impl Iterator<Item = &'static StateEntry> {
        self.states.iter().copied().flatten()
    }

    pub fn state(self, name: &str) -> Option<&'static StateEntry> {
        self.state_entries().find(|entry| entry.signature.names.contains(&name))
    }

    pub fn state_names(self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.state_entries().flat_map(|entry| entry.signature.names).copied().collect();
        names.arrange();
        names
    }

    /// Every name and alias, sorted.
    pub fn names(self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.entries().flat_map(|entry| entry.signature.names).copied().collect();
        names.arrange();
        names
    }

    pub fn find(self, name: &str) -> Result<&'static Entry> {
        self.entries().find(|entry| entry.signature.names.contains(&name)).ok_or_else(|| {
            Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available.")).hint(self.advice(name))
        })
    }

    /// "did you mean ...?", for a state that natron lacks.
    pub fn near_states(self, typed: &str) -> Option<String> {
        near_names(typed, &self.state_names())
    }

    fn advice(self, typed: &str) -> String {
        let names = self.names();
        if let Some(advice) = near_names(typed, &names) {
            return advice;
        }
        let module = typed.split('.').next();
        match module.filter(|_| names.iter().any(|name| name.split('.').next() == module)) {
            Some(module) => format!("`sys.list_functions {module}` lists that module's functions"),
            None => "`sys.list_functions` lists the functions that natron has".to_owned(),
        }
    }
}

fn near_names(typed: &str, names: &[&'static str]) -> Option<String> {
    const MOST_NAMES: usize = 6;
    let mut near: Vec<_> = names.iter().copied().filter(|name| name.starts_with(typed)).collect();
    if near.is_empty() {
        near.extend(nearest(typed, names.iter().copied()));
    }
    if near.is_empty() {
        near.extend(names.iter().filter(|name| name.split_once('.').is_some_and(|(_, last)| last == typed)));
    }
    (1..=MOST_NAMES).contains(&near.len()).then(|| format!("did you mean {}?", near.join(" or ")))
}
