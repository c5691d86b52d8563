//! Keyword arguments that are taken one by one, so that whatever is left over can be refused by name.

use crate::base::{Error, Map, Result, Value};
use crate::engine::{FromArgument, Keywords};

#[derive(Clone)]
pub struct Options(pub Map);

impl Options {
    /// `None` means the same as leaving an option out.
    pub fn new(given: &Keywords) -> Self {
        let set = given.0.iter().filter(|it| !it.value.is_null());
        Self(set.map(|it| (it.name.clone().into(), it.value.clone())).collect())
    }

    pub fn take<T: FromArgument>(&mut self, name: &str) -> Result<Option<T>> {
        let convert = |value| T::from_argument(value, None).map_err(|why| Error::execution(format!("'{name}' {why}")));
        self.0.shift_remove(name).map(convert).transpose()
    }

    /// Empty text counts as left out.
    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self.take::<String>(name)?.filter(|text| !text.is_empty()))
    }

    pub fn required(&mut self, name: &str, by: &str) -> Result<String> {
        self.text(name)?.ok_or_else(|| Error::execution(format!("{name} is a required setting for {by}")))
    }

    pub fn is_set(&mut self, name: &str) -> Result<bool> {
        Ok(self.take(name)?.unwrap_or(false))
    }

    /// A boolean, as the first word or the second.
    pub fn switch(&mut self, name: &str, [on, off]: [&str; 2]) -> Result<Option<String>> {
        Ok(self.take(name)?.map(|is_on: bool| if is_on { on } else { off }.into()))
    }

    /// One of the words in `valid`.
    pub fn choice(&mut self, name: &str, valid: &str) -> Result<Option<String>> {
        match self.text(name)? {
            Some(text) if !valid.split(' ').any(|word| word == text) => {
                Err(Error::execution(format!("'{name}' cannot be {text}")).hint(format!("use one of: {valid}")))
            }
            text => Ok(text),
        }
    }

    pub fn refuse_rest(&self, what: &str) -> Result<()> {
        let names: Vec<_> = self.0.keys().map(Value::repr).collect();
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!("{what} takes no option {}", names.join(", "))))
    }
}
