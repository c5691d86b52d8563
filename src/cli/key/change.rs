//! Accepting, rejecting and deleting.

use std::io::{self, BufRead, Read};

use super::{Pattern, display, find, ids_of, states_in_order};
use crate::base::config::Settings;
use crate::base::terminal::printable_line;
use crate::base::{Context, Error, Result};
use crate::cli::screen::{self, Screen};
use crate::cli::{EXIT_ERROR, EXIT_NO_MATCH, prompt};
use crate::pki::{MasterKeys, State};

const MAX_ANSWER_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Accept,
    Reject,
    Delete,
}

impl Change {
    fn done(self) -> &'static str {
        MasterKeys::verb(self.outcome())
    }

    fn outcome(self) -> Option<State> {
        match self {
            Self::Accept => Some(State::Accepted),
            Self::Reject => Some(State::Rejected),
            Self::Delete => None,
        }
    }

    /// The states that the `--include` flags add to the pending keys, each with its name.
    fn included(self, settings: &Settings) -> Result<Vec<(State, &'static str)>> {
        let mut included = Vec::new();
        for (state, name) in [(State::Accepted, "accepted"), (State::Rejected, "rejected"), (State::Denied, "denied")] {
            let by_all = settings.is_on("include_all")? && state != State::Denied && self != Self::Delete;
            if (by_all || settings.is_on(&format!("include_{name}"))?) && Some(state) != self.outcome() {
                included.push((state, name));
            }
        }
        Ok(included)
    }
}

pub fn run(
    change: Change,
    master: &MasterKeys,
    pattern: Pattern<'_>,
    settings: &Settings,
    screen: &mut Screen,
) -> Result<u8> {
    let store = &master.store;
    let (states, names): (Vec<_>, Vec<_>) =
        [(State::Pending, "unaccepted")].into_iter().chain(change.included(settings)?).unzip();
    let states = if change == Change::Delete { states_in_order(store).into() } else { states };
    let keeps_data = settings.is_on("preserve_minions")? || settings.is_on("preserve_minion_cache")?;
    let chosen = find(store, &states, pattern)?;
    // A key that is already as asked is no failure, so that a script can be run again.
    let settled = find(store, change.outcome().as_slice(), pattern)?;
    let misses = pattern.misses(&[ids_of(&chosen), ids_of(&settled)].concat());
    let status = if misses.is_empty() { 0 } else { EXIT_NO_MATCH };
    if chosen.is_empty() {
        return screen::print(format!("{}\n", no_match(pattern.0.unwrap_or("*"), &names)).as_bytes()).map(|_| status);
    }
    misses.iter().for_each(|glob| screen::say(&no_match(glob, &names)));

    screen::print(format!("The following keys are going to be {}:\n", change.done()).as_bytes())?;
    display(screen, chosen.iter().map(|(state, ids)| (state.folder().into(), ids.clone().into())).collect());
    if !settings.is_on("yes")? && !is_confirmed(change)? {
        return Ok(status);
    }

    let (done, failures) = master.change(&chosen, change.outcome(), keeps_data);
    if change == Change::Delete
        && !keeps_data
        && let Some(cache) = settings.text("cache")?.filter(|name| name != "localfs")
    {
        log::warn!("the minions' data stays in the {cache} cache; clear it with: salt-run cache.clear_all");
    }
    failures.iter().for_each(|error| screen::say(&format!("error: {error}")));
    let line = |id: &&str| format!("Key for minion {} {}.\n", printable_line(id), change.done());
    screen::print(done.iter().map(line).collect::<String>().as_bytes())?;
    Ok(if failures.is_empty() { status } else { EXIT_ERROR })
}

fn no_match(glob: &str, state_names: &[&str]) -> String {
    let states = match state_names {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => state_names.concat(),
    };
    format!("The key glob '{}' does not match any {states} keys.", printable_line(glob))
}

/// Without a terminal nothing is asked, but an answer may be piped in.
fn is_confirmed(change: Change) -> Result<bool> {
    let ask = || screen::print(if change == Change::Delete { b"Proceed? [N/y] " } else { b"Proceed? [n/Y] " });
    if prompt::has_terminal() {
        ask()?;
    }
    let mut answer = Vec::new();
    io::stdin().lock().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut answer).context(|| "cannot read the answer")?;
    if answer.is_empty() {
        return Err(Error::usage("there was no answer, so nothing was changed").hint("-y answers yes"));
    }
    if !prompt::has_terminal() {
        ask()?;
    }
    Ok(match answer.as_slice() {
        b"\n" | b"\r\n" => change != Change::Delete,
        typed => matches!(typed.trim_ascii_start(), [b'y' | b'Y', ..]),
    })
}
