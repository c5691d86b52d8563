//! What becomes of each setting: it is obeyed, it has no effect, or it stops the work that it would affect.

#[cfg(test)]
mod reference;
mod rows;
mod spelling;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::LazyLock;

use rows::ROWS;
pub use spelling::is_slip_for;

use super::uses::{Refusal, Use};
use super::{Role, Setting};
use crate::base::Value;

/// These are flags of `natron call`, which its Saltfile may hold.
const FLAGS_OF_CALL: [&str; 2] = ["file_root", "pillar_root"];

/// Whose configuration a row is about. In the other's, Salt passes over the key too.
#[derive(Clone, Copy, Debug, PartialEq)]
enum File {
    Master,
    Minion,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Obeyed,
    /// With the reason.
    Unused(&'static str),
    /// With what would follow from ignoring it.
    Refused(&'static str),
}

struct Row {
    file: File,
    /// What a refused key stops, and so does any misspelled one.
    affects: &'static [Use],
    verdict: Verdict,
    /// With spaces between them. `name=a|b` gives the values that change nothing, if those are not the false and empty
    /// ones. `start*` stands for the names that no row spells out.
    keys: &'static str,
}

const fn obeyed(file: File, affects: &'static [Use], keys: &'static str) -> Row {
    Row { file, affects, verdict: Verdict::Obeyed, keys }
}

const fn ignored(file: File, reason: &'static str, keys: &'static str) -> Row {
    Row { file, affects: &[], verdict: Verdict::Unused(reason), keys }
}

const fn refused(file: File, affects: &'static [Use], outcome: &'static str, keys: &'static str) -> Row {
    Row { file, affects, verdict: Verdict::Refused(outcome), keys }
}

/// One key of a row.
#[derive(Clone, Copy)]
struct Entry {
    name: &'static str,
    harmless: Option<&'static str>,
    row: &'static Row,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entry = |row, key: &'static str| {
        let (name, harmless) = key.split_once('=').map_or((key, None), |(name, values)| (name, Some(values)));
        Entry { name, harmless, row }
    };
    ROWS.iter().flat_map(|row| row.keys.split_whitespace().map(move |key| entry(row, key))).collect()
});

static BY_NAME: LazyLock<HashMap<&str, Vec<Entry>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    ENTRIES.iter().for_each(|entry| by_name.entry(entry.name).or_default().push(*entry));
    by_name
});

impl Entry {
    fn is_for(&self, role: Role) -> bool {
        matches!(
            (self.row.file, role),
            (File::Both, _) | (File::Master, Role::Master) | (File::Minion, Role::Minion | Role::Proxy)
        )
    }

    fn covers(&self, key: &str) -> bool {
        self.name.strip_suffix('*').map_or(self.name == key, |start| key.starts_with(start))
    }

    fn is_harmless(&self, setting: &Setting) -> bool {
        let value = setting.node.to_value();
        match (self.harmless, &value) {
            (_, Value::Null) => true,
            (None, _) => !value.is_truthy(),
            (Some(harmless), _) => {
                let items = value.as_list().unwrap_or(std::slice::from_ref(&value));
                let is_listed = |item: String| harmless.split('|').any(|word| item.trim().eq_ignore_ascii_case(word));
                !items.is_empty() && items.iter().map(Value::to_string).all(is_listed)
            }
        }
    }

    fn stops(&self, setting: &Setting) -> Vec<String> {
        let named = || setting.entries().unwrap_or_default().into_iter().map(|module| format!("{}.*", module.key));
        let words = |it: &Use| if *it == Use::Named { named().collect() } else { vec![it.word()] };
        self.row.affects.iter().flat_map(words).collect()
    }
}

/// `None` if natron does all that the setting asks for, or if the key is the user's own.
pub(super) fn judge(setting: &Setting, role: Role) -> Option<Refusal> {
    let key = setting.key.as_str();
    if let Some(entries) = BY_NAME.get(key) {
        let entry = entries.iter().find(|entry| entry.is_for(role))?;
        let Verdict::Refused(outcome) = entry.row.verdict else { return None };
        let error = setting.fault(format_args!("is not supported: {outcome}"));
        let error = error.hint("remove the setting, or use Salt for this work");
        return (!entry.is_harmless(setting)).then(|| Refusal { stops: entry.stops(setting), error, is_slip: false });
    }
    if role == Role::Minion && FLAGS_OF_CALL.contains(&key) {
        return None;
    }
    let is_meant = |entry: &&Entry| entry.is_for(role) && !entry.name.ends_with('*') && is_slip_for(key, entry.name);
    let meant = ENTRIES.iter().filter(is_meant).min_by_key(|entry| strsim::osa_distance(key, entry.name))?;
    // `user_name` is nobody's attempt at Salt's unused `username`.
    let is_common_word = matches!(meant.row.verdict, Verdict::Unused(_)) && !meant.name.contains('_');
    if is_common_word || meant.row.affects.is_empty() && ENTRIES.iter().any(|entry| entry.covers(key)) {
        return None;
    }
    let is_idle = matches!(meant.row.verdict, Verdict::Refused(_)) && meant.is_harmless(setting);
    let error = setting.fault(format_args!("is not a setting; did you mean `{}`?", meant.name));
    let error = error.hint("if the key is your own, give it a name that is less alike");
    Some(Refusal { stops: if is_idle { Vec::new() } else { meant.stops(setting) }, error, is_slip: true })
}
