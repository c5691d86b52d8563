//! Sends each call to the side that must run it.

use std::rc::Rc;

use super::extensions::Kind;
use super::remote::{Answer, Call, GatheredGrains, Placement, Question, Reply};
use super::{Bound, registry};
use crate::base::job::Argument;
use crate::base::{Error, Result, Value};
use crate::engine::Ctx;
use crate::render::{self, World};

impl Ctx<'_> {
    /// [`Self::call`], on this side of an SSH connection.
    pub fn call_here(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        if self.upstream.remote_host().is_none() && self.may_be_extension(Kind::Modules, name) {
            self.require_enabled_function(name)?;
            if let Some((result, _)) = self.call_if_defined(Kind::Modules, name, &arguments)? {
                return Ok(result);
            }
        }
        self.call_built_in(name, arguments)
    }

    /// natron's own function, even if the tree replaces it.
    pub(super) fn call_built_in(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        let entry = self
            .built_in_name(name)
            .and_then(|own| registry::function(&own))
            .map_err(|error| self.why_absent(Kind::Modules, name).unwrap_or(error))?;
        self.require_enabled_function(name)?;
        self.policy.refusals.admit_call(name, &arguments)?;
        self.admit(name, &entry.signature)?;
        self.make_for(&entry.signature, &arguments)?;
        let mut bound = Bound::new(name, &entry.signature, arguments)?;
        bound.note_secrets(&self.secrets);
        self.nested(|| (entry.call)(&mut bound, self))
    }

    fn placement(&self, name: &str, arguments: &[Argument]) -> Placement {
        let (usual, is_on_host) = (Placement::of(name, arguments), self.upstream.remote_host().is_none());
        // The controller cannot know what Python will ask for, and these need none of its listings.
        let needs_no_tree = ["state.single", "state.low", "state.high", "state.template_str"].contains(&name);
        let is_pythons = is_on_host && self.extensions.is_running() && (usual == Placement::ReadsTree || needs_no_tree);
        let may_be_replaced = (is_on_host || usual == Placement::Either) && self.may_be_extension(Kind::Modules, name);
        let is_replaced =
            may_be_replaced && (!usual.is_delegated() || !matches!(self.definition(Kind::Modules, name), Ok(None)));
        match usual {
            _ if self.is_masters_secret(name, arguments) => Placement::Either,
            _ if is_pythons || is_replaced => Placement::Host,
            usual => usual,
        }
    }

    pub(in crate::engine) fn route(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        if let Some(host) = self.upstream.remote_host() {
            let placement = self.placement(name, &arguments);
            if placement.is_delegated() && host.is_running_its_code() {
                return Err(Error::execution(format!(
                    "{name} reads the state tree, so a file of the host cannot call it"
                )));
            }
            let is_for_host = placement.is_traced() && (host.is_replay() || placement != Placement::ShowsStates);
            if is_for_host || (host.is_replay() && placement == Placement::ListsTree) {
                host.allow_call(name, &arguments, &self.call_context().into());
            }
            if is_for_host {
                return self.ask_host(Question::Function { name: name.into(), arguments });
            }
        }
        if self.upstream.controller().is_none() {
            return self.call_here(name, arguments);
        }
        let traces = self.files.traces();
        match self.placement(name, &arguments) {
            Placement::Host => traces.record(name, || self.call_here(name, arguments)),
            Placement::Either => self.call_here(name, arguments),
            Placement::ReadsTree if traces.is_in_template() => self.call_here(name, arguments),
            Placement::ReadsTree | Placement::ListsTree => {
                self.call_controller(name, arguments).and_then(|reply| self.returned(reply))
            }
            // These first take the host's run lock and choose its pillar, and then use `delegate`.
            Placement::ShowsStates | Placement::RunsStates => traces.record(name, || {
                self.to_delegate.replace(Some((name.into(), arguments.clone())));
                let outcome = self.call_here(name, arguments);
                self.to_delegate.take();
                outcome
            }),
        }
    }

    /// Has the controller compile for the running state function; `None` if that is for this side to do.
    pub fn delegate(&self) -> Result<Option<Reply>> {
        let Some((name, arguments)) = self.to_delegate.take() else { return Ok(None) };
        // The controller compiles with the pillar that it has sent.
        self.pillar()?;
        self.call_controller(&name, arguments).map(Some)
    }

    pub fn returned(&self, reply: Reply) -> Result<Value> {
        let Reply::Returned { value, retcode, secrets } = reply else {
            return Err(Error::protocol("the controller sent states in place of a value"));
        };
        self.secrets.add_all(&secrets);
        self.set_retcode(retcode);
        Ok(value)
    }

    fn call_controller(&self, name: &str, arguments: Vec<Argument>) -> Result<Reply> {
        let controller = self.upstream.controller().ok_or_else(|| Error::protocol("there is no controller"))?;
        self.files.traces().explain()?;
        let mut told = self.grains.gathered()?;
        let call = Call { function: name.into(), arguments, retcode: self.retcode(), grains: told.clone() };
        self.files.traces().suspended(|| controller.call(call, &mut |question| self.answer(question, &mut told)))
    }

    fn answer(&self, question: Question, told: &mut GatheredGrains) -> Answer {
        let pillar_before = self.held_pillar();
        let outcome = self.nested(|| self.look_up(question));
        // Asking for it now has the controller compile it anew.
        let has_new_pillar = pillar_before.is_some_and(|old| self.pillar().is_ok_and(|new| !Rc::ptr_eq(&old, &new)));
        let grains = self.grains.gathered().ok().filter(|grains| grains != told);
        grains.iter().for_each(|grains| told.clone_from(grains));
        Answer { outcome, retcode: self.retcode(), grains, has_new_pillar }
    }

    /// Asks the machine that the job is for.
    pub(in crate::engine) fn ask_host(&self, question: Question) -> Result<Value> {
        let Some(host) = self.upstream.remote_host() else {
            let subject = question.subject().to_owned();
            return self.files.traces().record(&subject, || self.look_up(question));
        };
        let answer = host.ask(question)?;
        self.set_retcode(answer.retcode);
        if answer.has_new_pillar {
            self.forget_pillar();
        }
        answer.outcome
    }

    fn look_up(&self, question: Question) -> Result<Value> {
        match question {
            Question::Function { name, arguments } => self.call(&name, arguments),
            Question::Describe { name } => self.describe_function(&name),
            Question::Extension { name, arguments } => {
                Ok(self.call_if_defined(Kind::Modules, &name, &arguments)?.map(<[_; 2]>::from).map(Vec::from).into())
            }
            Question::Filter { name, value, positional, keywords } => {
                render::salt_filters::apply(&name, &value, &positional, &keywords)
            }
            Question::File { path } => render::read_local(&path).map(Into::into),
            Question::Grain { name: Some(name) } => self.one_grain(&name).map(|_| Value::Null),
            Question::Grain { name: None } => self.all_grains().map(|_| Value::Null),
        }
    }
}
