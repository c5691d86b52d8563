//! What work on a master or a controller may have done elsewhere: jobs on hosts, runners, and waiting for events.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::job::{Argument, HostResult, Request, Share};
use crate::base::{Map, Result, Value, secrets};

/// One job for some hosts.
#[derive(Clone, Default)]
pub struct Step {
    pub target: Value,
    pub target_type: String,
    pub function: String,
    pub arguments: Vec<Argument>,
    pub is_over_ssh: bool,
    /// The kind of roster, if it is not that of the settings.
    pub roster: Option<String>,
    /// How long minions have to answer before they are asked whether they are working.
    pub timeout: Option<Duration>,
    pub batch: Option<Share>,
    /// Only so many of those that answer, at random.
    pub subset: Option<usize>,
    /// No further batch starts after a failure.
    pub stops_at_failure: bool,
    /// Salt's other fields of a job, such as `ret`.
    pub options: Map,
}

#[derive(Default)]
pub struct StepResults {
    /// That of the first job.
    pub jid: Option<String>,
    /// One for each host that the target means, whether it has answered or not.
    pub hosts: Vec<HostResult>,
}

/// Salt's two sets of functions for a master.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Family {
    Runner,
    Wheel,
}

impl Family {
    pub fn name(self) -> &'static str {
        ["runner", "wheel"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MasterCall {
    pub family: Family,
    pub function: String,
    pub arguments: Vec<Argument>,
}

impl MasterCall {
    /// Whether its arguments are a function and that one's own.
    pub fn passes_function_on(&self) -> bool {
        matches!(&*self.function, "ssh.cmd" | "salt.cmd" | "salt.execute")
    }

    /// Whether its caller may see secrets in the answer, which no report or store may have.
    pub fn asks_for_secrets(&self) -> bool {
        let asks = |name: &str| name == "pillar.raw" || secrets::is_asked_for(&Request::own(name));
        ["pillar.", "sdb."].iter().any(|start| self.function.starts_with(start))
            || (self.passes_function_on() && self.arguments.iter().filter_map(|it| it.value.as_str()).any(asks))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MasterAnswer {
    pub jid: String,
    pub value: Value,
    pub is_success: bool,
}

pub trait Orchestrator: Sync {
    fn run_step(&self, step: &Step) -> Result<StepResults>;

    fn call(&self, call: MasterCall) -> Result<MasterAnswer>;

    /// Shows each event from now on to `is_last`; `false` if the time runs out first.
    fn await_events(&self, timeout: Duration, is_last: &mut dyn FnMut(&str, &Value) -> bool) -> Result<bool>;
}
