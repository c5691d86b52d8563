//! Records what the host's templates learn from the machine, so that the controller can follow them to their files.

use std::cell::RefCell;

use super::{Controller, Explanation, Trace, TracedAnswer};
use crate::base::{Result, Value};
use crate::engine::Grains;
use crate::render::Template;

pub struct Traces<'a> {
    /// Without one, nothing is recorded.
    controller: Option<&'a dyn Controller>,
    grains: &'a dyn Grains,
    open: RefCell<Vec<Open>>,
}

pub struct Open {
    trace: Trace,
    /// What happens inside a traced call is not the template's doing, and a replay skips it.
    is_in_call: bool,
}

impl<'a> Traces<'a> {
    pub fn new(controller: Option<&'a dyn Controller>, grains: &'a dyn Grains) -> Self {
        Self { controller, grains, open: RefCell::default() }
    }

    pub fn is_in_template(&self) -> bool {
        self.open.borrow().last().is_some_and(|open| !open.is_in_call)
    }

    pub fn render<T>(&self, state_id: &str, template: &Template, render: impl FnOnce() -> T) -> T {
        if self.controller.is_none() || self.is_in_template() {
            return render();
        }
        let trace = Trace {
            state_id: state_id.into(),
            origin: template.origin.into(),
            saltenv: template.saltenv.into(),
            variables: template.variables.clone(),
            answers: Vec::new(),
        };
        self.open.borrow_mut().push(Open { trace, is_in_call: false });
        let rendered = render();
        self.open.borrow_mut().pop();
        rendered
    }

    pub fn record(&self, subject: &str, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if !self.is_in_template() {
            return work();
        }
        self.open.borrow_mut().last_mut().into_iter().for_each(|open| open.is_in_call = true);
        let outcome = work();
        if let Some(open) = self.open.borrow_mut().last_mut() {
            open.is_in_call = false;
            open.trace.answers.push(TracedAnswer { subject: subject.into(), outcome: outcome.clone() });
        }
        outcome
    }

    /// Goes before each request that a template may have caused.
    pub fn explain(&self) -> Result<()> {
        let traces: Vec<_> = self.open.borrow().iter().map(|open| open.trace.clone()).collect();
        let Some(controller) = self.controller.filter(|_| !traces.is_empty()) else { return Ok(()) };
        controller.explain(Explanation { traces, grains: self.grains.gathered()? })
    }

    /// Hides them from the parallel states that run during `wait`.
    pub fn suspended<T>(&self, wait: impl FnOnce() -> T) -> T {
        let own = self.open.take();
        let result = wait();
        self.open.replace(own);
        result
    }
}
