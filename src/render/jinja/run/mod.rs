//! Runs a parsed template.

mod access;
mod calls;
mod context;
mod expressions;
mod loops;
mod statements;
mod templates;
mod untrusted;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::Shared;
use super::fault::Outcome;
use super::interpreter::Interpreter;
use super::object::Object;
use super::object::frames::Frame;
use super::object::scope::Scope;
use super::output::Output;
use super::syntax::Options;
use super::syntax::tree::Parsed;
use crate::base::Value;
use crate::render::{Template, World};

impl Frame {
    fn inner(&self) -> Self {
        Self { scope: Scope::within(Some(self.scope.clone())), ..self.clone() }
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(world: &'a dyn World, shared: &'a Shared, template: &'a Template, options: &'a Options) -> Self {
        Self {
            world,
            shared,
            template,
            options,
            allow_undefined: world.settings().get("allow_undefined").is_some_and(Value::is_truthy),
            is_in_machine_file: Cell::new(false),
            globals: RefCell::default(),
            loaded: RefCell::default(),
            place: RefCell::default(),
            captured: RefCell::default(),
        }
    }

    pub fn render(&self, parsed: Rc<Parsed>) -> Outcome<Output> {
        self.set_context();
        let mut output = Output::traced();
        self.run_template(parsed, self.global_scope(), &mut output)?;
        Ok(output)
    }

    pub fn undefined(&self, what: String) -> Object {
        if self.allow_undefined { Object::Blank(what.into()) } else { Object::Undefined(what.into()) }
    }

    fn enters_machine_file(&self, frame: &Frame) -> bool {
        frame.source.origin.starts_with('/') && !self.is_in_machine_file.get()
    }

    /// This covers all that the file's code calls, and its macros wherever they are called.
    fn in_machine_file<T>(&self, work: impl FnOnce() -> T) -> T {
        let set = |is_inside| {
            self.is_in_machine_file.set(is_inside);
            self.world.set_in_machine_file(is_inside);
        };
        set(true);
        let result = work();
        set(false);
        result
    }

    fn capture(&self, scope: &Rc<Scope>) {
        let mut captured = self.captured.borrow_mut();
        if captured.last().is_none_or(|last| last.as_ptr() != Rc::as_ptr(scope)) {
            captured.push(Rc::downgrade(scope));
        }
    }
}

impl Drop for Interpreter<'_> {
    fn drop(&mut self) {
        self.captured.take().iter().filter_map(Weak::upgrade).for_each(|scope| scope.clear());
    }
}
