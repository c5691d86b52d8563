//! Runs the engine on the controller, on a host's behalf.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::Arc;

use super::named::Named;
use super::{Access, extensions};
use crate::base::job::Argument;
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value};
use crate::engine::extensions::Kind;
use crate::engine::fileserver::{Bundle, Need, Wanted};
use crate::engine::remote::{Answer, CallContext, GatheredGrains, Question, RemoteHost, States};
use crate::engine::runtime::{self, LocalFiles};
use crate::engine::{Ctx, GrainChange, Grains, Identity, PillarRequest, Upstream};
use crate::host::Host;

thread_local! {
    static HOST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The host that this thread's log lines are about.
pub fn host_being_served() -> Option<String> {
    HOST.with_borrow(Clone::clone)
}

/// Where the host's answers come from.
pub enum Answers<'a> {
    Live(&'a dyn Fn(Question) -> Result<Answer>),
    /// A template of the host's is run again, and what it reads is allowed.
    Replayed(&'a dyn Fn(Question) -> Result<Value>),
}

pub struct HostContext<'a> {
    access: &'a Access,
    answers: Answers<'a>,
    files: LocalFiles,
    grains: RefCell<GatheredGrains>,
    is_running_its_code: Cell<bool>,
    /// What a state function has compiled.
    pub states: RefCell<Option<States>>,
}

impl<'a> HostContext<'a> {
    pub fn new(access: &'a Access, grains: GatheredGrains, answers: Answers<'a>) -> Self {
        let files = LocalFiles::new(access.sources.files.clone(), &access.identity);
        let (is_running_its_code, states) = Default::default();
        let context = Self { access, answers, files, grains: RefCell::default(), is_running_its_code, states };
        context.learn_grains(grains);
        context
    }

    pub fn run<T>(&self, context: &CallContext, work: impl FnOnce(&Ctx) -> Result<T>) -> Result<T> {
        let job = self.access.known().job.clone().ok_or_else(|| Error::protocol("the host has no job"))?;
        let mut identity = Identity::clone(&self.access.identity);
        // Its default would be the controller's own user.
        let user = self.grains.borrow().values.get("username").cloned();
        identity.opts.entry("user".into()).or_insert(user.unwrap_or_else(|| "root".into()));
        let outer = HOST.replace(Some(identity.id.clone()));
        let outcome = runtime::with_context(&job, &identity, self, self, |cx| {
            let outcome = cx.resume(context).and_then(|()| work(cx));
            self.access.secrets.add_all(&cx.secrets.to_value());
            outcome
        });
        HOST.set(outer);
        outcome
    }

    /// The roster has the last word, and a host cannot take another's id.
    fn learn_grains(&self, mut grains: GatheredGrains) {
        let Identity { id, grains: of_roster, opts, .. } = &*self.access.identity;
        grains.values.insert("id".into(), id.into());
        if opts.get("grains_deep_merge").is_some_and(Value::is_truthy) {
            merge::recursive(&mut grains.values, of_roster.clone());
        } else {
            grains.values.extend(of_roster.clone());
        }
        grains.pending.retain(|name| !grains.values.contains_key(name.as_str()));
        self.grains.replace(grains);
    }

    fn note_read(&self, saltenv: &str, path: &str, is_content: bool) -> Result<()> {
        let mut known = self.access.known();
        if self.is_running_its_code() {
            known.files.require_file(saltenv, path)?;
        }
        if self.is_replay() && known.files.add_file(saltenv, path) && is_content {
            known.expected.entry(saltenv.into()).or_default().push(path.into());
        }
        Ok(())
    }
}

impl RemoteHost for HostContext<'_> {
    fn ask(&self, question: Question) -> Result<Answer> {
        let mut answer = match self.answers {
            Answers::Live(ask) => ask(question)?,
            Answers::Replayed(recall) => {
                Answer { outcome: recall(question), retcode: 0, grains: None, has_new_pillar: false }
            }
        };
        answer.grains.take().into_iter().for_each(|grains| self.learn_grains(grains));
        Ok(answer)
    }

    fn is_replay(&self) -> bool {
        matches!(self.answers, Answers::Replayed(_))
    }

    fn set_running_its_code(&self, is_running: bool) {
        self.is_running_its_code.set(is_running);
    }

    fn is_running_its_code(&self) -> bool {
        self.is_running_its_code.get()
    }

    fn allow_call(&self, function: &str, arguments: &[Argument], context: &Arc<CallContext>) {
        if !self.is_running_its_code() {
            self.access.allow_call(function, arguments, context);
        }
    }

    fn allow_state(&self, id: &str, function: &str, arguments: &Map, context: &Arc<CallContext>) {
        let Access { identity, .. } = self.access;
        if extensions::may_start_python(function, arguments.get("template")) {
            self.allow_extensions();
        }
        extensions::allow_named_by(identity, Kind::States, function, &context.saltenv, &mut self.access.known().files);
        self.access.allow(id, Named::of_state(function, arguments, context));
    }

    fn allow_extensions(&self) {
        if !self.is_running_its_code() {
            extensions::allow_sources(&self.access.identity, &mut self.access.known().files);
        }
    }

    fn send_states(&self, states: States) {
        self.states.replace(Some(states));
    }

    fn master_settings(&self) -> &Map {
        &self.access.sources.pillar.opts
    }
}

impl Upstream for HostContext<'_> {
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        self.note_read(saltenv, path, false)?;
        self.files.fetch(saltenv, path, sink)
    }

    fn gather(&self, wanted: Wanted) -> Result<Bundle> {
        if let Need::Info { path } | Need::Content { path } = &wanted.need {
            self.note_read(&wanted.saltenv, path, matches!(wanted.need, Need::Content { .. }))?;
        }
        self.files.gather(wanted)
    }

    fn pillar(&self, request: PillarRequest) -> Result<Map> {
        match self.access.sent_pillar(&request) {
            Some(pillar) => Ok(pillar),
            None if self.is_replay() => Err(Error::execution("the host has not read this pillar yet")),
            None => Ok(self.access.pillar(request)),
        }
    }

    fn tops(&self, grains: &dyn Grains) -> Result<Map> {
        runtime::master_tops(&self.access.sources.pillar, &self.access.identity.id, grains, &self.files)
    }

    fn remote_host(&self) -> Option<&dyn RemoteHost> {
        Some(self)
    }
}

impl Grains for HostContext<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        if self.grains.borrow().pending.iter().any(|pending| pending == name) {
            self.ask(Question::Grain { name: Some(name.into()) })?.outcome?;
        }
        Ok(self.grains.borrow().values.get(name).cloned())
    }

    fn all(&self) -> Result<Map> {
        // The host has gathered all that its own render has read.
        if !self.is_replay() && !self.grains.borrow().pending.is_empty() {
            self.ask(Question::Grain { name: None })?.outcome?;
        }
        Ok(self.grains.borrow().values.clone())
    }

    fn store(&self, _: &Host, _: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()> {
        Err(Error::execution("only the host can store its grains"))
    }
}
