//! `retry`: runs a state again until it has the wanted result.

use std::time::Duration;

use crate::base::{Map, Value};
use crate::engine::{Ctx, Outcome};

pub struct Retry {
    until: bool,
    attempts: i64,
    /// Seconds between attempts, and the most that is added at random.
    interval: u32,
    splay: u32,
}

impl Retry {
    /// As in Salt, a value of the wrong kind gives way to its default.
    pub fn new(given: &Value) -> Self {
        fn field<T: std::fmt::Display>(given: &Value, key: &str, read: fn(&Value) -> Option<T>, default: T) -> T {
            let Some(value) = given.get(key) else { return default };
            read(value).unwrap_or_else(|| {
                log::warn!("retry: {} is not a valid `{key}`; using {default}", value.repr());
                default
            })
        }
        Self {
            until: field(given, "until", Value::as_bool, true),
            attempts: field(given, "attempts", Value::as_int, if *given == false.into() { 0 } else { 2 }),
            interval: field(given, "interval", Value::as_int, 30),
            splay: field(given, "splay", Value::as_int, 0),
        }
    }

    pub fn describe(&self, mut preview: Outcome) -> Outcome {
        let (Self { attempts, interval, splay, .. }, until) = (self, Value::from(self.until));
        preview.comment += &format!(
            "  The state would be retried every {interval} seconds (with a splay of up to {splay} seconds) \
             a maximum of {attempts} times or until a result of {until} is returned"
        );
        preview
    }

    /// The last attempt's outcome, with the comments of all and the last changes of any, and their number.
    pub fn repeat(&self, cx: &Ctx, attempt: &dyn Fn() -> Outcome) -> (Outcome, usize) {
        let (mut history, mut changes, mut count) = (String::new(), Map::new(), 1);
        loop {
            let mut outcome = attempt();
            if outcome.changes.is_empty() {
                outcome.changes = changes;
            }
            if outcome.result == Some(self.until) || count as i64 >= self.attempts || cx.sleep(self.pause()).is_err() {
                outcome.comment.insert_str(0, &history);
                return (outcome, count);
            }
            let (result, comment) = (Value::from(outcome.result), outcome.comment);
            changes = outcome.changes;
            history += &format!(
                "Attempt {count}: Returned a result of \"{result}\", with the following comment: \"{comment}\"\n"
            );
            count += 1;
        }
    }

    fn pause(&self) -> Duration {
        let splay = getrandom::u64().unwrap_or_default() % (u64::from(self.splay) + 1);
        Duration::from_secs(u64::from(self.interval) + splay)
    }
}
