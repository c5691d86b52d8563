//! What a syndic passes jobs on to.

use std::collections::HashSet;

use tokio::sync::mpsc;

use crate::base::{Map, Result, Value, map};
use crate::master::bus;

pub enum News {
    /// An event for the master that sent this job.
    OfJob {
        jid: String,
        tag: String,
        data: Map,
    },
    /// `fields` are those of Salt's `_return`.
    Returned {
        jid: String,
        id: String,
        fields: Map,
    },
    Event {
        tag: String,
        data: Map,
    },
    /// Returns may have come while nobody listened.
    Listening,
}

pub type Reporter = mpsc::Sender<News>;

impl News {
    /// `is_complete` if no further syndic can add to them.
    pub fn reached(jid: &str, minions: Vec<String>, is_complete: bool) -> Self {
        Self::announcing(jid, map! { "minions" => minions, bus::IS_COMPLETE => is_complete })
    }

    pub fn unmatched(jid: &str, minions: Vec<String>) -> Self {
        Self::announcing(jid, map! { "minions" => Value::List(Vec::new()), bus::UNMATCHED => minions })
    }

    fn announcing(jid: &str, data: Map) -> Self {
        Self::OfJob { jid: jid.into(), tag: bus::new_job_tag(jid), data: data.with("jid", jid.into()) }
    }

    /// Adds a field to a return.
    #[must_use]
    pub fn with(mut self, key: &str, value: Option<Value>) -> Self {
        if let Self::Returned { fields, .. } = &mut self {
            fields.extend(value.map(|value| (key.into(), value)));
        }
        self
    }

    pub fn returned((jid, job): (&str, &Map), id: &str, value: Value, retcode: i32) -> Self {
        let fields = map! { "fun" => job.get("fun").cloned(), "return" => value, "retcode" => retcode, "success" => retcode == 0 };
        Self::Returned { jid: jid.into(), id: id.into(), fields }
    }
}

/// Its methods block.
pub trait Below: Send + Sync {
    /// The hosts that would run a job twice if the higher master reached them in another way too.
    fn hosts(&self) -> Result<Vec<String>>;

    /// Starts a job, on those of [`Self::hosts`] that are `allowed`.
    fn publish(&self, jid: &str, job: &Map, allowed: HashSet<String>, reporter: &Reporter) -> Result<()>;

    /// Whether [`Self::stored`] has every return.
    fn stores_returns(&self) -> bool;

    /// Gives `take` the job's returns that are not `known`, until that says `false`.
    fn stored(&self, jid: &str, known: &HashSet<String>, take: &mut dyn FnMut(String, Map) -> bool) -> Result<()>;
}
