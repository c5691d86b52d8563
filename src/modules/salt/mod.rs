//! Salt's `salt` states, which make up an orchestration, and the `saltutil` functions that do the same from a template.

mod events;
mod functions;
mod hosts;
mod runners;

use crate::base::job::{Argument, Share};
use crate::base::{Error, Map, Result, Value};
use crate::engine::orchestrator::{Orchestrator, Step};
use crate::engine::{Ctx, Seconds, args};

args! {
    /// The hosts of a step
    struct Hosts {
        /// Which hosts.
        tgt: Value,
        /// The kind of target.
        tgt_type: String = "glob",
        /// The roster's hosts, in place of minions.
        ssh: bool = false,
        /// The kind of roster.
        roster: Option<String> = None,
        /// How long minions have to answer before they are asked whether they are working.
        timeout: Option<Seconds> = None,
        /// Only so many at once: a number, or a percentage.
        batch: Option<String> = None,
        /// Only so many of those that answer, chosen at random.
        subset: Option<u32> = None,
        /// Start no further batch after a failure.
        failhard: bool = false,
        /// The minions' returners.
        ret: Value = None,
        /// Which of their configurations.
        ret_config: Value = None,
        /// Their options.
        ret_kwargs: Value = None,
    }
}

impl Hosts {
    fn step(&self, cx: &Ctx, function: &str, arguments: Vec<Argument>) -> Result<Step> {
        let malformed = || Error::invocation(format!("'batch' must be {}", Share::EXPECTED));
        if self.subset == Some(0) {
            return Err(Error::invocation("'subset' must be at least 1"));
        }
        let options = [("ret", &self.ret), ("ret_config", &self.ret_config), ("ret_kwargs", &self.ret_kwargs)];
        Ok(Step {
            target: self.tgt.clone(),
            target_type: self.tgt_type.clone(),
            function: function.into(),
            arguments,
            is_over_ssh: self.ssh,
            roster: self.roster.clone(),
            timeout: self.timeout.map(|time| time.0),
            batch: self.batch.as_deref().map(|text| Share::parse(text).ok_or_else(malformed)).transpose()?,
            subset: self.subset.map(|count| count as usize),
            stops_at_failure: self.failhard || cx.opts.get("failhard").is_some_and(Value::is_truthy),
            options: options
                .into_iter()
                .filter(|it| it.1.is_truthy())
                .map(|(key, it)| (key.into(), it.clone()))
                .collect(),
        })
    }
}

/// Parallel states go on meanwhile.
fn orchestrate<T>(cx: &Ctx, work: impl FnOnce(&dyn Orchestrator) -> Result<T> + Send) -> Result<T> {
    let elsewhere = || {
        Error::unsupported("only a master or a controller can work on other hosts")
            .hint("use `natron run state.orchestrate SLS`, or `natron ssh --orchestrate SLS`")
    };
    let orchestrator = cx.upstream.orchestrator().ok_or_else(elsewhere)?;
    cx.while_waiting(move || work(orchestrator))
}

fn arguments(positional: &[Value], named: Option<&Map>) -> Vec<Argument> {
    let named = named.into_iter().flatten().map(|(name, value)| Argument::named(&name.to_string(), value.clone()));
    positional.iter().cloned().map(Argument::positional).chain(named).collect()
}
