//! Shows the notes of a state run on stderr. Each state is there once, however many hosts have it.

use indexmap::IndexMap;

use super::flags;
use super::output::{Format, Options, highstate, host_ranges};
use crate::base::Result;
use crate::base::config::Settings;
use crate::base::job::HostResult;
use crate::engine::verdict::{Judged, Verdict};
use crate::engine::{Notes, notes};

const MOST_LINES: usize = 60;

/// Which notes are worth asking for. A script that reads both streams as one gets nothing beside a result for programs.
pub fn wanted(function: &str, settings: &Settings) -> Result<Notes> {
    Ok(match flags::read(settings, "output", flags::output_format)? {
        _ if !function.starts_with("state.") => Notes::None,
        None | Some(Format::Highstate | Format::Grouped) if highstate::is_default_for(function) => Notes::All,
        _ => Notes::OfFailures,
    })
}

/// Leaves what Salt would print.
pub fn remove(function: &str, result: &mut HostResult) {
    if function.starts_with("state.") {
        notes::remove(&mut result.value);
    }
}

pub struct Digest {
    shows_unchanged: bool,
    /// By the state and what came of it.
    states: IndexMap<(String, &'static str), Noted>,
}

struct Noted {
    /// The first host's.
    text: String,
    ids: Vec<String>,
    differs: bool,
}

impl Digest {
    pub fn new(options: &Options) -> Self {
        Self {
            shows_unchanged: options.format == Format::Highstate && options.states.shows_all(),
            states: IndexMap::new(),
        }
    }

    pub fn add(&mut self, id: &str, states: &[Judged]) {
        for state in states.iter().filter(|state| self.shows_unchanged || state.verdict != Verdict::Right) {
            let text = state.notes();
            if text.is_empty() {
                continue;
            }
            let key = (format!("{} ({})", state.id, state.function), state.verdict.name());
            let noted =
                self.states.entry(key).or_insert_with(|| Noted { text: text.clone(), ids: Vec::new(), differs: false });
            // `names` makes several states of one id.
            if noted.ids.last().is_none_or(|last| last != id) {
                noted.differs |= noted.text != text;
                noted.ids.push(id.into());
            } else if noted.ids.len() == 1 && !noted.text.contains(&text) {
                noted.text.extend(["\n", &text]);
            }
        }
    }

    pub fn text(&self) -> Option<String> {
        let mut lines = vec!["Notes:".to_owned()];
        for ((state, _), Noted { text, ids, differs }) in &self.states {
            let example = if *differs { format!(", for example on {}", ids[0]) } else { String::new() };
            let mut ids: Vec<_> = ids.iter().map(String::as_str).collect();
            ids.sort_unstable();
            lines.push(format!("  {} on {}{example}:", state.replace('\n', " "), host_ranges::fold(&ids)));
            lines.extend(
                text.lines()
                    .filter(|line| !line.starts_with("@@ -"))
                    .take(MOST_LINES)
                    .map(|line| format!("    {line}")),
            );
        }
        (lines.len() > 1).then(|| lines.join("\n"))
    }
}
