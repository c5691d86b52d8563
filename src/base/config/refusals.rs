//! The settings that natron cannot obey, and the work that each of them stops.

use serde::{Deserialize, Serialize};

use super::uses::{Refusal, Use};
use super::{Role, Setting, table};
use crate::base::job::Argument;
use crate::base::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusals(Vec<Refusal>);

impl Refusals {
    pub fn find<'s>(settings: impl IntoIterator<Item = &'s Setting>, role: Role) -> Self {
        Self(settings.into_iter().filter_map(|setting| table::judge(setting, role)).collect())
    }

    /// For a host that gets its files and pillar from elsewhere, so that its own settings for them do not count.
    pub fn of_served_host(mut self) -> Self {
        let own = [Use::Files, Use::Top, Use::Pillar].map(Use::word);
        self.0.iter_mut().for_each(|refusal| refusal.stops.retain(|word| !own.contains(word)));
        self
    }

    pub fn admit(&self, uses: &[Use]) -> Result<()> {
        uses.iter().try_for_each(|it| self.admit_word(&it.word()))
    }

    /// Before a job starts. What it only turns out to need is refused when it gets there.
    pub fn admit_call(&self, function: &str, arguments: &[Argument]) -> Result<()> {
        let names_file = arguments.iter().any(|it| it.value.as_str().is_some_and(|text| text.starts_with("salt://")));
        self.admit(Use::of_call(function, arguments))?;
        self.admit(if names_file && !function.starts_with("test.") { &[Use::Files] } else { &[] })?;
        self.admit_module(function)
    }

    /// `name` is that of a function or a state.
    pub fn admit_module(&self, name: &str) -> Result<()> {
        self.admit_word(&format!("{}.*", name.split('.').next().unwrap_or(name)))
    }

    fn admit_word(&self, word: &str) -> Result<()> {
        let stopping = self.0.iter().find(|refusal| refusal.stops.iter().any(|stopped| stopped == word));
        stopping.map_or(Ok(()), |refusal| Err(refusal.error.clone()))
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Misspelled keys, which are worth a warning even where they stop nothing.
    pub fn slips(&self) -> impl Iterator<Item = &Error> {
        self.0.iter().filter(|refusal| refusal.is_slip).map(|refusal| &refusal.error)
    }

    /// Those of them that would stop something.
    pub fn grave_slips(&self) -> impl Iterator<Item = &Error> {
        self.0.iter().filter(|refusal| refusal.is_slip && !refusal.stops.is_empty()).map(|refusal| &refusal.error)
    }

    /// Those that a daemon warns of at its start, since some of its jobs will fail.
    pub fn warnings(&self) -> impl Iterator<Item = &Error> {
        self.0.iter().filter(|refusal| refusal.is_slip || !refusal.stops.is_empty()).map(|refusal| &refusal.error)
    }

    /// Those that stop nothing else.
    pub fn only_for(&self, stopped: Use) -> Vec<&Error> {
        self.0.iter().filter(|refusal| refusal.stops == [stopped.word()]).map(|refusal| &refusal.error).collect()
    }

    /// Those that a job has to know of.
    pub fn stopping(&self) -> Self {
        Self(self.0.iter().filter(|refusal| !refusal.stops.is_empty()).cloned().collect())
    }

    pub fn extend(&mut self, more: &Self) {
        self.0.extend(more.stopping().0);
    }

    /// For what the table cannot tell from a key and its value alone.
    pub fn add(&mut self, stopped: Use, error: Error) {
        self.0.push(Refusal { stops: vec![stopped.word()], error, is_slip: false });
    }
}
