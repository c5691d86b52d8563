//! The settings that natron cannot obey, and the work that each of them stops.

use super::{Role, Setting, table};
use crate::job::Argument;
use crate::value::{Error, Map, Result, Value};

/// The key in a job's `opts` under which they travel to where the job runs.
const IN_OPTS: &str = "__refused";

/// Something that a command or a function does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    /// Logging in to a host.
    Ssh,
    /// Being the master.
    Master,
    /// Being the minion.
    Minion,
    Call,
    /// Giving a master a job.
    Publish,
    Keys,
    Runners,
    /// Reading the job cache.
    History,
    /// Running any function.
    Jobs,
    States,
    /// Reading a top file.
    Top,
    /// Reading `salt://` files.
    Files,
    Pillar,
    /// The functions and states of one module.
    Module(&'static str),
    /// The same, for each module that the setting's value names.
    Named,
}

impl Use {
    pub(super) fn word(self) -> String {
        match self {
            Self::Module(name) => format!("{name}.*"),
            other => format!("{other:?}"),
        }
    }

    /// What a call is known to do before it starts.
    fn of_call(function: &str, arguments: &[Argument]) -> &'static [Self] {
        let names_states = |given: &Argument| given.name.as_deref().is_none_or(|name| name == "mods");
        match function.split_once('.').unwrap_or_default() {
            ("state", "running" | "enable" | "disable" | "list_disabled") | ("cp", "recv" | "recv_chunked") => &[],
            ("state", "single" | "low" | "high" | "template" | "template_str") => &[Self::States, Self::Pillar],
            ("state", "apply" | "test") if arguments.iter().any(|it| names_states(it) && it.value.is_truthy()) => {
                &[Self::States, Self::Pillar, Self::Files]
            }
            ("state", name) if name.contains("sls") || name == "id_exists" => {
                &[Self::States, Self::Pillar, Self::Files]
            }
            ("state", _) => &[Self::States, Self::Pillar, Self::Files, Self::Top],
            ("cp" | "fileserver", _) => &[Self::Files],
            ("pillar", _) => &[Self::Pillar],
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Refusal {
    /// Each is the word of a [`Use`].
    pub stops: Vec<String>,
    pub error: Error,
    pub is_slip: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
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

    /// Adds them to those that a job's settings hold.
    pub fn add_to(&self, opts: &mut Map) {
        for Refusal { stops, error, .. } in self.0.iter().filter(|refusal| !refusal.stops.is_empty()) {
            let mut all = opts.get(IN_OPTS).and_then(Value::as_list).unwrap_or_default().to_vec();
            all.push(vec![stops.clone().into(), Value::from(&error.message), error.hint.as_ref().into()].into());
            opts.insert(IN_OPTS.into(), all.into());
        }
    }

    pub fn from_opts(opts: &Map) -> Self {
        let read = |packed: &Value| {
            let [stops, message, hint] = packed.as_list()? else { return None };
            let mut error = Error::config(message.to_string());
            error.hint = hint.as_str().map(Into::into);
            Some(Refusal { stops: stops.as_list()?.iter().map(Value::to_string).collect(), error, is_slip: false })
        };
        Self(opts.get(IN_OPTS).and_then(Value::as_list).unwrap_or_default().iter().filter_map(read).collect())
    }

    /// For what the table cannot tell from a key and its value alone.
    pub fn add(&mut self, stopped: Use, error: Error) {
        self.0.push(Refusal { stops: vec![stopped.word()], error, is_slip: false });
    }
}
