//! What a journal says. Records are stored as [`crate::base::message`]s, so a change to these types is a new format.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::log::Extent;
use crate::base::{Map, Value, msgpack};

/// The key, in a state, of what helps to restore it and is not compared.
pub const HINTS: &str = "hints";

/// Something that a run changes, such as a file or a package. Whoever notes a kind also knows how to restore it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub kind: String,
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
}

impl Subject {
    pub fn new(kind: &str, name: impl Into<Vec<u8>>) -> Self {
        Self { kind: kind.into(), name: name.into() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.name).into_owned()
    }
}

/// Times are in microseconds since 1970. Steps and entries are numbered in the order of their first records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    Run {
        jid: String,
        function: String,
        time: i64,
    },
    Step {
        label: Map,
    },
    /// The first change of a subject is about to be made.
    Before {
        step: usize,
        subject: Subject,
        state: Value,
        time: i64,
    },
    /// A further one is.
    Again {
        step: usize,
        entry: usize,
        time: i64,
    },
    After {
        entry: usize,
        digest: String,
    },
    /// Some rows of a table are about to change. It has those that are not as last recorded; one that is gone is null.
    RowsBefore {
        step: usize,
        kind: String,
        rows: Map,
        time: i64,
    },
    /// Each of these becomes an entry. Unless `is_certain`, an undo has found them, and others may have changed them.
    RowsAfter {
        step: usize,
        kind: String,
        rows: Map,
        is_certain: bool,
    },
    /// It has changed while no step had it noted: by a program of the run, or by someone else.
    Foreign {
        entry: usize,
    },
    StepEnd {
        step: usize,
        ending: Ending,
    },
    Reverting {
        entry: usize,
    },
    Reverted {
        entry: usize,
    },
    NotReverted {
        entry: usize,
    },
    /// `is_final` unless another attempt might revert more.
    Undone {
        reports: Map,
        is_final: bool,
    },
}

#[derive(Debug)]
pub struct Step {
    pub label: Map,
    pub ending: Ending,
}

/// The default is that of a step that was cut short.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    pub has_succeeded: bool,
    pub reports_changes: bool,
    /// Its report had nothing to mask.
    pub is_public: bool,
    /// The file whose diff it has shown.
    pub shown_file: Option<Subject>,
}

impl Step {
    pub fn has_changes(&self) -> bool {
        self.ending.reports_changes || !self.ending.has_succeeded
    }
}

#[derive(Debug, Default)]
pub struct Entry {
    /// Those that changed it.
    pub steps: Vec<usize>,
    /// Null if it did not exist.
    pub before: Value,
    pub(super) content: Extent,
    /// The [`digest`] of what the run left. `None` if it was cut short there.
    pub after: Option<String>,
    pub is_foreign: bool,
    pub is_reverting: bool,
    pub is_reverted: bool,
}

#[derive(Debug, Default)]
pub struct Table {
    rows: Map,
    /// The step that is changing it.
    pub open_for: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Contents {
    pub jid: String,
    pub function: String,
    pub started: i64,
    /// When the last change was announced.
    pub last_time: i64,
    pub steps: Vec<Step>,
    pub entries: IndexMap<Subject, Entry>,
    pub tables: IndexMap<String, Table>,
    /// The last undo's reports, and whether it was final.
    pub undone: Option<(Map, bool)>,
}

pub fn digest(state: &Value) -> String {
    let (mut essence, mut bytes) = (state.clone(), Vec::new());
    if let Value::Map(fields) = &mut essence {
        fields.shift_remove(HINTS);
    }
    let _ = msgpack::write(&mut bytes, &essence);
    hex::encode(&Sha256::digest(bytes)[..16])
}

impl Contents {
    /// `None` if it refers to what no earlier record has.
    pub fn apply(&mut self, record: Record, content: Extent) -> Option<()> {
        match record {
            Record::Run { jid, function, time } => (self.jid, self.function, self.started) = (jid, function, time),
            Record::Step { label } => self.steps.push(Step { label, ending: Ending::default() }),
            Record::Before { step, subject, state, time } => {
                self.announce(step, time)?;
                self.entries.insert(subject, Entry { steps: vec![step], before: state, content, ..Entry::default() });
            }
            Record::Again { step, entry, time } => {
                self.announce(step, time)?;
                let entry = self.entry(entry)?;
                entry.steps.push(step);
                entry.after = None;
            }
            Record::After { entry, digest } => self.entry(entry)?.after = Some(digest),
            Record::RowsBefore { step, kind, rows, time } => {
                self.announce(step, time)?;
                let table = self.tables.entry(kind).or_default();
                table.rows.extend(rows);
                table.open_for = Some(step);
            }
            Record::RowsAfter { step, kind, rows, is_certain } => self.close_table(step, &kind, rows, is_certain)?,
            Record::Foreign { entry } => self.entry(entry)?.is_foreign = true,
            Record::StepEnd { step, ending } => self.steps.get_mut(step)?.ending = ending,
            Record::Reverting { entry } => self.entry(entry)?.is_reverting = true,
            Record::Reverted { entry } => self.entry(entry)?.is_reverted = true,
            Record::NotReverted { entry } => self.entry(entry)?.is_reverting = false,
            Record::Undone { reports, is_final } => self.undone = Some((reports, is_final)),
        }
        Some(())
    }

    fn entry(&mut self, number: usize) -> Option<&mut Entry> {
        self.entries.get_index_mut(number).map(|(_, entry)| entry)
    }

    fn announce(&mut self, step: usize, time: i64) -> Option<()> {
        self.last_time = time;
        self.steps.get(step).map(drop)
    }

    /// The rows of `now` that are not as last recorded.
    pub fn changed_rows(&self, kind: &str, now: Map) -> Map {
        let nothing = Map::new();
        let known = self.tables.get(kind).map_or(&nothing, |table| &table.rows);
        let gone = known.iter().filter(|(name, row)| !row.is_null() && !now.contains_key(*name));
        let gone: Map = gone.map(|(name, _)| (name.clone(), Value::Null)).collect();
        now.into_iter().filter(|(name, row)| known.get(name) != Some(row)).chain(gone).collect()
    }

    pub fn close_table(&mut self, step: usize, kind: &str, rows: Map, is_certain: bool) -> Option<()> {
        let table = self.tables.get_mut(kind).filter(|_| step < self.steps.len())?;
        table.open_for = None;
        for (name, row) in rows {
            let (subject, after) = (Subject::new(kind, name.to_string()), is_certain.then(|| digest(&row)));
            let before = table.rows.insert(name, row).unwrap_or_default();
            let entry = self.entries.entry(subject).or_insert(Entry { before, ..Entry::default() });
            entry.steps.push(step);
            entry.after = after;
        }
        Some(())
    }

    pub fn has_changes(&self) -> bool {
        self.steps.iter().any(Step::has_changes)
    }

    pub fn has_begun_undoing(&self) -> bool {
        self.undone.is_some() || self.entries.values().any(|entry| entry.is_reverting)
    }
}
