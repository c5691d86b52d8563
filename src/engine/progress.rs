//! What is known of a run while it goes on, so that it can be reported if its result never comes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::secrets::Secrets;
use crate::base::{Map, Value, msgpack};

/// The key, in the report of a state that did not finish, of [`IN_FLIGHT`] or [`NOT_REACHED`].
pub const CUT_SHORT: &str = "__cut_short__";
pub const IN_FLIGHT: &str = "in_flight";
pub const NOT_REACHED: &str = "not_reached";
/// For one host. Past it, no more is noted.
const MAX_BYTES: usize = 64 << 20;

/// Reads the events with the tag [`crate::engine::RUN`]. Clones share one account.
#[derive(Clone, Default)]
pub struct RunProgress(Arc<Mutex<States>>);

#[derive(Default)]
struct States {
    /// Each is a map from its tag to its report. They stay encoded, since they are seldom needed.
    all: Vec<(Stage, Vec<u8>)>,
    bytes: usize,
    /// Those that the job met after the run had begun.
    secrets: Secrets,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Planned,
    Started,
    Finished,
}

impl RunProgress {
    fn states(&self) -> MutexGuard<'_, States> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, event: &Value) {
        let mut states = self.states();
        let number = |key| event.get(key).and_then(Value::as_int::<usize>);
        for state in event.get("planned").and_then(Value::as_list).unwrap_or_default() {
            let encoded = states.encode(state);
            states.all.extend(encoded.map(|encoded| (Stage::Planned, encoded)));
        }
        if let Some(secrets) = event.get("secrets").filter(|secrets| states.encode(secrets).is_some()) {
            states.secrets.add_all(secrets);
        }
        if let Some(state) = number("started").and_then(|number| states.all.get_mut(number)) {
            state.0 = Stage::Started;
        }
        if let Some(encoded) = event.get("state").and_then(|state| states.encode(state))
            && let Some(state) = number("finished").and_then(|number| states.all.get_mut(number))
        {
            *state = (Stage::Finished, encoded);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.states().all.is_empty()
    }

    /// Every state's report; `None` if no run had begun. `is_complete` if the host can have done no more than it told.
    pub fn results(&self, cause: &str, is_complete: bool) -> Option<Value> {
        let states = self.states();
        let first_open = states.all.iter().position(|(stage, _)| *stage != Stage::Finished);
        let (mut results, is_complete) = (Map::new(), is_complete && states.bytes <= MAX_BYTES);
        let decode = |(number, (stage, encoded)): (usize, &(Stage, Vec<u8>))| {
            let Value::Map(state) = msgpack::read(encoded).ok()? else { return None };
            let (Value::Str(tag), Value::Map(report)) = state.into_iter().next()? else { return None };
            Some((number, *stage, tag, report))
        };
        let all: Vec<_> = states.all.iter().enumerate().filter_map(decode).collect();
        let last = all.iter().filter_map(|(.., report)| report.get("__run_num__")?.as_int::<u32>()).max();
        let mut run_numbers = last.map_or(0, |last| i64::from(last) + 1)..;
        for (number, stage, mut tag, mut report) in all {
            if stage != Stage::Finished {
                let is_in_flight = stage == Stage::Started || Some(number) == first_open;
                let what = match (is_in_flight, is_complete) {
                    (true, _) => "The run was cut short during this state, which may have done part of its work",
                    (false, true) => "The run was cut short before this state",
                    (false, false) => "The run was cut short before the host told of this state",
                };
                report.insert("result".into(), false.into());
                report.insert("changes".into(), Map::new().into());
                report.insert("comment".into(), format!("{what}: {cause}").into());
                report.insert("__run_num__".into(), run_numbers.next().into());
                report.insert(CUT_SHORT.into(), if is_in_flight { IN_FLIGHT } else { NOT_REACHED }.into());
            }
            // Masking can make two tags alike.
            if results.contains_key(tag.as_str()) {
                tag.insert_str(tag.rfind("_|-").unwrap_or(0), &format!(" ({number})"));
            }
            results.insert(tag.into(), report.into());
        }
        let mut results = Value::from(results);
        states.secrets.masker().value(&mut results);
        results.is_truthy().then_some(results)
    }
}

impl States {
    fn encode(&mut self, state: &Value) -> Option<Vec<u8>> {
        let mut encoded = Vec::new();
        msgpack::write(&mut encoded, state).ok()?;
        self.bytes = self.bytes.saturating_add(encoded.len() + size_of::<(Stage, Vec<u8>)>());
        (self.bytes <= MAX_BYTES).then_some(encoded)
    }
}
