//! What a local command asks of the master.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::job::{self, Argument};
use crate::base::{Map, Value, map};
use crate::engine::orchestrator::{MasterCall, Step};

/// A `token` is that of a user of `external_auth`, whose rules then count in place of the caller's own.
#[derive(Serialize, Deserialize)]
pub enum Ask {
    Job {
        order: Box<Order>,
        token: Option<String>,
    },
    Runner {
        call: MasterCall,
        token: String,
        read_only: bool,
    },
    /// With `eauth`, `username` and `password`.
    LogIn(Map),
    LogOut(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct RunnerAnswer {
    pub value: Value,
    pub has_failed: bool,
    /// Set if the value holds the returns of this function.
    pub returns_of: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub purpose: Purpose,
    /// `None` if the command does not wait for the returns.
    pub timeouts: Option<Timeouts>,
    /// Believed only of the master's owners.
    pub sudo_user: Option<String>,
    /// The command's own settings ask for read-only mode.
    pub read_only: bool,
    /// The logs that the command expects the job in.
    pub audit_logs: Vec<String>,
    /// Whom the API asks for. Taken only from the master's owners.
    pub external: Option<ExternalUser>,
    /// In place of a new one. Taken only from the master's owners, as is the next.
    pub jid: Option<String>,
    /// The user whose job a syndic passes on.
    pub relayed_for: Option<String>,
    /// The minion that asks. No local command can claim to be one.
    #[serde(skip)]
    pub peer: Option<String>,
}

/// A user whom `external_auth` has let in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExternalUser {
    pub name: String,
    /// The back end that vouches for the name.
    pub eauth: String,
    pub groups: Vec<String>,
    /// In the language of `publisher_acl`.
    pub rules: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// Publish it, and wait for the returns.
    #[default]
    Follow,
    /// Publish it, and leave.
    Start,
    /// If the job is allowed, ping its minions instead.
    RollCall,
    /// Only tell which minions it means.
    Preview,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timeouts {
    /// Before those that have not returned are asked whether they are working.
    pub timeout: Duration,
    /// For their answers.
    pub gather: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub target: Value,
    pub target_type: String,
    pub delimiter: Option<String>,
    /// Each function with its arguments. A preview may have none.
    pub calls: Vec<(String, Vec<Argument>)>,
    /// Even one function is published, and answered, as a list.
    pub is_list: bool,
    /// Salt's other fields, such as `metadata` and `ret`, which only minions read.
    pub options: Map,
}

impl Job {
    pub fn new(target: impl Into<Value>, target_type: &str) -> Self {
        Self { target: target.into(), target_type: target_type.into(), ..Self::default() }
    }

    pub fn of_step(step: &Step) -> Self {
        let job = Self { options: step.options.clone(), ..Self::new(step.target.clone(), &step.target_type) };
        job.calling(&step.function, step.arguments.clone())
    }

    #[must_use]
    pub fn calling(mut self, function: &str, arguments: Vec<Argument>) -> Self {
        self.calls.push((function.into(), arguments));
        self
    }

    /// The same job for just these minions.
    #[must_use]
    pub fn narrowed(&self, ids: &[String]) -> Self {
        Self { target: ids.iter().collect(), target_type: "list".into(), ..self.clone() }
    }

    /// In Salt's fields, as it is published.
    pub fn to_load(&self) -> Map {
        let mut load = map! { "tgt" => self.target.clone(), "tgt_type" => &self.target_type };
        load.extend(self.delimiter.iter().map(|delimiter| ("delimiter".into(), delimiter.into())));
        let (mut functions, mut lists): (Vec<Value>, Vec<Value>) =
            self.calls.iter().map(|(function, given)| (function.into(), job::arguments::to_list(given))).unzip();
        match functions.len() {
            0 => {}
            1 if !self.is_list => load.extend(map! { "fun" => functions.pop(), "arg" => lists.pop() }),
            _ => load.extend(map! { "fun" => functions, "arg" => lists }),
        }
        load.extend(self.options.clone());
        load
    }
}
