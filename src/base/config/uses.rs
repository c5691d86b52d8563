//! What a command or a function does, as far as a setting can stop it.

use serde::{Deserialize, Serialize};

use crate::base::Error;
use crate::base::job::Argument;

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
    pub fn of_call(function: &str, arguments: &[Argument]) -> &'static [Self] {
        let names_states = |given: &Argument| given.name.as_deref().is_none_or(|name| name == "mods");
        match function.split_once('.').unwrap_or_default() {
            ("state", "running" | "enable" | "disable" | "list_disabled" | "undo" | "undo_list" | "confirm")
            | ("cp", "recv" | "recv_chunked") => &[],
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// Each is the word of a [`Use`].
    pub stops: Vec<String>,
    pub error: Error,
    pub is_slip: bool,
}
