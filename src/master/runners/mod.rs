//! What `natron run` offers. A runner works in the command's own process; only some need a running master.

/// Implements [`Runner`] for those that are one expression.
macro_rules! runners {
    ($($type:ident($arguments:pat, $run:pat) => $answer:expr,)*) => {$(
        impl Runner for $type {
            fn run(self, $run: &mut Run) -> Result<Value> {
                let $arguments = self;
                $answer.map(Value::from)
            }
        }
    )*};
}

mod banks;
mod cache;
pub mod child;
mod context;
mod events;
mod inquiry;
mod jobs;
mod manage;
mod orchestrate;
mod python;
mod reactor;
mod record;
mod served;
mod test;
mod wheel;

use std::sync::Arc;

use super::fleet::Fleet;
use crate::base::config::{Settings, Use};
use crate::base::job::{Argument, new_jid};
use crate::base::{Error, ErrorKind, Map, Result, Value, map, text};
use crate::engine::orchestrator::{Family, MasterAnswer, MasterCall};
use crate::engine::{Bound, Declared, Signature};
use crate::host::Observer;

pub use context::on_master;
pub use orchestrate::is_orchestration;
pub use served::FILES_CHANGED;

/// The key in `metadata` that counts the reactions in a row which have led to a job or an event.
pub const REACTION_DEPTH: &str = "reaction_depth";
/// How deeply runners may call each other.
const MAX_NESTING: u32 = 16;

#[rustfmt::skip]
const ALL: [&[Entry]; 10] = [
    banks::RUNNERS, cache::RUNNERS, events::RUNNERS, jobs::RUNNERS, manage::RUNNERS, orchestrate::RUNNERS, python::RUNNERS,
    reactor::RUNNERS, served::RUNNERS, test::RUNNERS,
];

/// Runners of Salt's that natron leaves out on purpose, and what to do instead.
const LEFT_OUT: [(&str, &str); 5] = [
    ("manage.bootstrap", "`natron bootstrap` installs minions over SSH, and accepts their keys"),
    ("manage.bootstrap_psexec", "there is no minion for Windows"),
    ("manage.key_regen", "it would cut off every minion; `natron bootstrap` can give them new keys over SSH"),
    ("cache.cloud", "there is no salt-cloud"),
    ("cache.migrate", "`localfs` is the only cache"),
];

/// One call of a runner: what it may reach, and what it has to say beside its answer.
#[derive(Clone)]
pub struct Run {
    pub settings: Arc<Settings>,
    pub jid: String,
    pub user: String,
    /// Prints a line at once; `false` if nobody reads on.
    pub print: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Hears which state of an orchestration is starting.
    pub on_progress: fn(&Value),
    pub roster: Option<Arc<dyn Fleet>>,
    /// Every step is for the roster's hosts, whatever it says.
    pub is_over_ssh: bool,
    pub reaction_depth: u32,
    nesting: u32,
    /// Set if the answer holds the returns of this function, and should look like them.
    pub returns_of: Option<String>,
    /// Set if the answer tells of a failure.
    pub has_failed: bool,
}

impl Run {
    pub fn new(settings: Arc<Settings>) -> Self {
        let print = Arc::new(|line: &str| {
            log::info!("{line}");
            true
        });
        let (roster, is_over_ssh, reaction_depth, nesting, returns_of, has_failed) = Default::default();
        let (jid, user, on_progress) = (new_jid(), calling_user(), |_: &Value| {});
        Self {
            settings,
            jid,
            user,
            print,
            on_progress,
            roster,
            is_over_ssh,
            reaction_depth,
            nesting,
            returns_of,
            has_failed,
        }
    }

    /// For a runner that this one calls.
    pub fn nested(&self) -> Result<Self> {
        if self.nesting == MAX_NESTING {
            return Err(Error::execution(format!("runners call each other more than {MAX_NESTING} deep")));
        }
        Ok(Self { jid: new_jid(), nesting: self.nesting + 1, returns_of: None, has_failed: false, ..self.clone() })
    }

    /// A job's options or an event's data, with the mark by which the reactor knows a loop.
    pub fn marked(&self, mut fields: Map) -> Map {
        if self.reaction_depth > 0
            && let Value::Map(metadata) = fields.entry("metadata".into()).or_insert(Map::new().into())
        {
            metadata.extend(map! { REACTION_DEPTH => self.reaction_depth });
        }
        fields
    }
}

/// As jobs and events name it.
pub fn calling_user() -> String {
    let uid = Observer.own_ids().0;
    let own = || Observer.user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name);
    std::env::var("SUDO_USER").map_or_else(|_| own(), |name| format!("sudo_{name}"))
}

trait Runner: Declared {
    /// `Null` prints nothing.
    fn run(self, run: &mut Run) -> Result<Value>;
}

struct Entry {
    signature: Signature,
    run: fn(&mut Bound, &mut Run) -> Result<Value>,
}

impl Entry {
    const fn of<R: Runner>() -> Self {
        Self { signature: R::SIGNATURE, run: |bound, run| R::take(bound)?.run(run) }
    }
}

fn named() -> impl Iterator<Item = (&'static str, &'static Entry)> {
    ALL.into_iter().flatten().flat_map(|entry| entry.signature.names.iter().map(move |name| (*name, entry)))
}

/// Each name with its description, sorted.
pub fn docs() -> Vec<(&'static str, String)> {
    let mut docs: Vec<_> = named().map(|(name, entry)| (name, entry.signature.doc())).collect();
    docs.sort();
    docs
}

pub fn call(name: &str, arguments: Vec<Argument>, run: &mut Run) -> Result<Value> {
    if is_orchestration(name) {
        let call = MasterCall { family: Family::Runner, function: name.into(), arguments };
        return call_announced(call, run).map(|answer| answer.value);
    }
    call_runner(name, arguments, run)
}

/// With events at its start and end.
pub fn call_announced(call: MasterCall, run: &mut Run) -> Result<MasterAnswer> {
    let record = record::Record::begin(&call, is_orchestration(&call.function), run)?;
    let answer = match call.family {
        Family::Runner => call_runner(&call.function, call.arguments, run),
        Family::Wheel => call_among(wheel::FUNCTIONS.iter(), &call.function, call.arguments, run),
    };
    record.end(&answer, run);
    Ok(MasterAnswer { jid: run.jid.clone(), value: answer?, is_success: !run.has_failed })
}

/// The same, in a process of its own if it runs states or functions on this machine.
pub fn call_from_daemon(call: MasterCall, run: &mut Run) -> Result<MasterAnswer> {
    if is_orchestration(&call.function) || call.function == "salt.cmd" {
        child::call(call, run)
    } else {
        call_announced(call, run)
    }
}

fn call_runner(name: &str, arguments: Vec<Argument>, run: &mut Run) -> Result<Value> {
    // These two are events; only their names are those of functions.
    if !matches!(name, "state.event" | "event.send") {
        run.settings.refusals().admit_call(name, &arguments)?;
    }
    run.settings.admit(match name.split('.').next() {
        Some("jobs") => &[Use::Runners, Use::History],
        Some("manage") => &[Use::Runners, Use::Publish],
        _ => &[Use::Runners],
    })?;
    let is_built_in = named().any(|(known, _)| known == name);
    python::call(name, &arguments, is_built_in, run)?.map_or_else(|| call_built_in(name, arguments, run), Ok)
}

fn call_built_in(name: &str, arguments: Vec<Argument>, run: &mut Run) -> Result<Value> {
    call_among(ALL.into_iter().flatten(), name, arguments, run)
}

fn call_among(
    entries: impl Iterator<Item = &'static Entry> + Clone,
    name: &str,
    arguments: Vec<Argument>,
    run: &mut Run,
) -> Result<Value> {
    if let Some((_, instead)) = LEFT_OUT.iter().find(|(left_out, _)| *left_out == name) {
        return Err(Error::unsupported(format!("{name} is not supported")).hint(*instead));
    }
    let Some(entry) = entries.clone().find(|entry| entry.signature.names.contains(&name)) else {
        let near = text::nearest(name, entries.flat_map(|entry| entry.signature.names).copied());
        return Err(Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available."))
            .hint(near.map_or("`natron run -d` lists the runners".into(), |near| format!("did you mean {near}?"))));
    };
    (entry.run)(&mut Bound::new(name, &entry.signature, arguments)?, run)
}
