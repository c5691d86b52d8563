//! Turns events into jobs, runners and wheel calls, by the rules of the `reactor` setting.
//!
//! Each reaction file has a queue and a thread of its own, so a slow or broken one holds up no other.

mod queue;
mod reactions;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use queue::Queue;
use reactions::Action;
use rules::Rules;

use super::bus::{Event, MANAGE_REACTOR};
use super::runners::{REACTION_DEPTH, Run};
use super::warnings::Warnings;
use crate::base::{Error, Result, Value};
use crate::engine::orchestrator::{MasterAnswer, MasterCall, Step};

/// The name under which reactions run.
const USER: &str = "Reactor";
/// An event that so many reactions in a row have led to is taken for part of a loop.
const LOOP_DEPTH: u32 = 8;
const LOOP_TURNS_A_SECOND: u32 = 10;

/// Carries reactions out.
pub trait Executor: Send + Sync {
    /// Whether [`Self::start_job`] returns only once the hosts have answered.
    fn waits_for_hosts(&self) -> bool;

    fn start_job(&self, step: &Step) -> Result<()>;

    fn call(&self, call: MasterCall, run: &mut Run) -> Result<MasterAnswer>;
}

struct Shared {
    run: Run,
    executor: Box<dyn Executor>,
    warnings: Warnings,
    threads: usize,
    most_waiting: usize,
}

pub struct Reactor {
    rules: Rules,
    shared: Arc<Shared>,
    /// By the file's name in the rules.
    files: HashMap<String, (Arc<ReactionFile>, Queue)>,
}

struct ReactionFile {
    name: String,
    shared: Arc<Shared>,
    /// For the actions that take time.
    actions: Queue,
    /// When the second began, and the loops' turns in it.
    turns: std::sync::Mutex<(Instant, u32)>,
}

impl Reactor {
    pub fn new(mut run: Run, executor: Box<dyn Executor>) -> Result<Self> {
        run.user = USER.into();
        let rules = Rules::read(&run.settings)?;
        let threads = run.settings.number("reactor_worker_threads")?.unwrap_or(10);
        let most_waiting = run.settings.number("reactor_worker_hwm")?.unwrap_or(10_000);
        let shared = Shared { run, executor, warnings: Warnings::default(), threads, most_waiting }.into();
        Ok(Self { rules, shared, files: HashMap::new() })
    }

    /// Fails if the settings' rules cannot be read.
    pub fn check(settings: &crate::base::config::Settings) -> Result<()> {
        Rules::read(settings).map(drop)
    }

    /// Never waits. Returns the answer to a request about the rules.
    pub fn take(&mut self, event: &Arc<Event>) -> Option<Event> {
        if let Some(action) = event.tag.strip_prefix(MANAGE_REACTOR) {
            return self.rules.manage(action, &event.data().ok()?);
        }
        for name in self.rules.files_for(&event.tag) {
            let shared = &self.shared;
            let (file, events) = self.files.entry(name.into()).or_insert_with(|| {
                let (actions, turns) = (Queue::new(shared.threads, shared.most_waiting), (Instant::now(), 0).into());
                let file = ReactionFile { name: name.into(), shared: shared.clone(), actions, turns };
                (file.into(), Queue::new(1, shared.most_waiting))
            });
            let (working, own) = (file.clone(), event.clone());
            let react = move || working.react(&own).unwrap_or_else(|error| working.complain(&own.tag, &error));
            events.push(event.packed().len(), react).unwrap_or_else(|error| file.complain(&event.tag, &error));
        }
        None
    }
}

/// How many reactions in a row have led to the event. Jobs and runners pass that on in their `metadata`.
fn depth_of(data: &Value) -> u32 {
    let metadata = data.get("metadata").or_else(|| data.get("data")?.get("__pub_metadata"));
    metadata.and_then(|it| it.get(REACTION_DEPTH)?.as_int()).unwrap_or(0)
}

impl ReactionFile {
    fn complain(&self, tag: &str, error: &Error) {
        self.shared.warnings.note(format_args!("The reaction {} to {tag:.200} failed: {error}", self.name));
    }

    fn admit_turn_of_loop(&self) -> Result<()> {
        let (since, count) = &mut *super::lock(&self.turns);
        if since.elapsed() >= Duration::from_secs(1) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count += 1;
        if *count <= LOOP_TURNS_A_SECOND {
            return Ok(());
        }
        Err(Error::execution(format!("reactions cause each other more than {LOOP_TURNS_A_SECOND} times a second"))
            .hint("narrow the rule's tag, or test the event in the file"))
    }

    fn react(self: &Arc<Self>, event: &Event) -> Result<()> {
        let data = event.data()?;
        let is_call = ["salt/run/", "salt/wheel/"].iter().any(|start| event.tag.starts_with(start));
        // As in Salt, a reaction's own runner sets off no other.
        if is_call && data.get("user") == Some(&USER.into()) {
            return Ok(());
        }
        let mut run = self.shared.run.nested()?;
        run.reaction_depth = depth_of(&data).saturating_add(1);
        let actions = reactions::render(&self.name, event, data, &mut run)?;
        if !actions.is_empty() && run.reaction_depth > LOOP_DEPTH {
            self.admit_turn_of_loop()?;
        }
        for (id, action) in actions {
            let is_quick = matches!(action, Ok(Action::Job(_))) && !self.shared.executor.waits_for_hosts();
            let (file, run, tag) = (self.clone(), run.nested()?, event.tag.clone());
            let act = move || {
                let done = action.and_then(|action| file.perform(action, run));
                done.unwrap_or_else(|error| file.complain(&tag, &error.at(id)));
            };
            if is_quick { act() } else { self.actions.push(event.packed().len(), act)? }
        }
        Ok(())
    }

    fn perform(&self, action: Action, mut run: Run) -> Result<()> {
        let executor = &self.shared.executor;
        match action {
            Action::Job(step) => executor.start_job(&Step { options: run.marked(step.options.clone()), ..*step }),
            Action::Call(call) => match executor.call(call, &mut run)? {
                answer if answer.is_success => Ok(()),
                answer => Err(Error::execution(format!("the job {} has failed", answer.jid))),
            },
        }
    }
}

/// The reactor of a master.
pub(super) struct OfMaster(pub Arc<super::Master>);

impl Executor for OfMaster {
    fn waits_for_hosts(&self) -> bool {
        false
    }

    fn start_job(&self, step: &Step) -> Result<()> {
        use super::order::{Job, Order, Purpose};
        let uid = rustix::process::geteuid().as_raw();
        let caller = super::acl::Caller { name: USER.into(), uid, groups: Vec::new(), is_owner: true };
        let order = Order { job: Job::of_step(step), purpose: Purpose::Start, ..Order::default() };
        let started = self.0.submit(caller, &order)?.2;
        started.map(drop).ok_or_else(|| Error::execution(format!("no minion matches {:.200}", step.target.to_string())))
    }

    fn call(&self, call: MasterCall, run: &mut Run) -> Result<MasterAnswer> {
        super::runners::call_from_daemon(call, run)
    }
}
