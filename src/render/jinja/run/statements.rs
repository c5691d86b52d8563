//! Runs statements.

use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::limits;
use crate::render::jinja::object::frames::Frame;
use crate::render::jinja::object::{Object, Opaque, Style};
use crate::render::jinja::output::Output;
use crate::render::jinja::syntax::tree::{Action, Applied, Body, Expr, Statement, Target};

#[derive(PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
}

impl Interpreter<'_> {
    pub(super) fn run(&self, body: &Body, frame: &Frame, out: &mut Output) -> Outcome<Flow> {
        if self.enters_machine_file(frame) {
            return self.in_machine_file(|| self.run(body, frame, out));
        }
        for statement in body {
            match self.statement(statement, frame, out) {
                Ok(Flow::Next) => {}
                Ok(flow) => return Ok(flow),
                Err(fault) => return Err(fault.at(&frame.source, statement.line)),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&self, Statement { line, action }: &Statement, frame: &Frame, out: &mut Output) -> Outcome<Flow> {
        limits::room().and_then(|()| limits::step())?;
        let print = |value: Object, out: &mut Output| {
            out.mark(&frame.source, *line, false);
            value.write(&mut out.text, Style::Output)
        };
        match action {
            Action::Data(text) => {
                out.mark(&frame.source, *line, true);
                out.text.push_str(text);
                limits::text_fits(out.text.len())
            }
            Action::Print(value) => match self.placeholders().filter(|all| !all.is_paused.get()) {
                Some(all) => self.placeholder(&all, value, frame, &out.text),
                None => self.evaluate(value, frame),
            }
            .and_then(|value| print(value, out)),
            Action::Do(value) => self.evaluate(value, frame).map(drop),
            Action::If(branches, otherwise) => return self.run(self.branch(branches, otherwise, frame)?, frame, out),
            Action::For(each) => return self.for_loop(each, self.evaluate(&each.items, frame)?, 0, frame, out),
            Action::Set(target, value) => self.evaluate(value, frame).and_then(|value| assign(target, value, frame)),
            Action::Capture(target, filters, body) => {
                let mut text = Output::default();
                let paused = self
                    .placeholders()
                    .filter(|all| target.is_some() && filters.is_empty() && !all.is_paused.replace(true));
                let flow = self.run(body, &frame.inner(), &mut text);
                paused.inspect(|all| all.is_paused.set(false));
                match flow? {
                    Flow::Next => self.filter_block(text.text.into(), filters, frame).and_then(|value| match target {
                        Some(target) => assign(target, self.without_placeholders(value)?, frame),
                        None => print(value, out),
                    }),
                    flow => return Ok(flow),
                }
            }
            Action::With(bindings, body) => return self.run(body, &self.with(bindings, frame)?, out),
            Action::Group(body) => return self.run(body, frame, out),
            Action::Macro(definition) => {
                frame.scope.set(definition.name.clone(), self.closure(definition, frame));
                Ok(())
            }
            Action::CallBlock(caller, callee, arguments) => {
                self.call_block(caller, callee, arguments, frame).and_then(|value| print(value, out))
            }
            Action::Block(block) => self.place_block(block, frame, out),
            Action::Extends(template) => self.extend(template, frame, out),
            Action::Include { template, ignore_missing, with_context } => {
                self.include(template, *ignore_missing, *with_context, frame, out)
            }
            Action::Import { template, with_context, binding } => self.import(template, *with_context, binding, frame),
            Action::Break => return Ok(Flow::Break),
            Action::Continue => return Ok(Flow::Continue),
        }
        .map(|()| Flow::Next)
    }

    fn branch<'b>(&self, branches: &'b [(Expr, Body)], otherwise: &'b Body, frame: &Frame) -> Outcome<&'b Body> {
        for (condition, body) in branches {
            if self.holds(condition, frame)? {
                return Ok(body);
            }
        }
        Ok(otherwise)
    }

    fn with(&self, bindings: &[(Target, Expr)], frame: &Frame) -> Outcome<Frame> {
        let inner = frame.inner();
        for (target, value) in bindings {
            assign(target, self.evaluate(value, frame)?, &inner)?;
        }
        Ok(inner)
    }

    fn filter_block(&self, text: Object, filters: &[Applied], frame: &Frame) -> Outcome<Object> {
        filters.iter().try_fold(text, |value, filter| {
            self.filter(&filter.name, &value, self.arguments(&filter.arguments, frame)?)
        })
    }
}

pub(super) fn assign(target: &Target, value: Object, frame: &Frame) -> Outcome<()> {
    match target {
        Target::Name(name) => frame.scope.set(name.clone(), value),
        Target::Attribute(name, attribute) => match frame.scope.get(name).as_ref().and_then(Object::thing) {
            Some(Opaque::Namespace(attributes)) => attributes.put(Object::from(&**attribute), value),
            _ => {
                let fault = Fault::syntax(&"cannot assign attribute on non-namespace object");
                return Err(fault.hint(format!("for a dict, use: do {name}.update({{'{attribute}': ...}})")));
            }
        },
        Target::Several(targets) => {
            if !value.usable()?.is_iterable() {
                fail!("cannot unpack non-iterable {} object", value.type_name());
            }
            let (items, expected) = (value.items()?, targets.len());
            if items.len() > expected {
                fail!("too many values to unpack (expected {expected})");
            } else if items.len() < expected {
                fail!("not enough values to unpack (expected {expected}, got {})", items.len());
            }
            targets.iter().zip(items).try_for_each(|(target, item)| assign(target, item, frame))?;
        }
    }
    Ok(())
}
