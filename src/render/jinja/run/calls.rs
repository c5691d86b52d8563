//! Calls, and macros.

use std::rc::Rc;

use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::library::Arguments;
use crate::render::jinja::limits::Level;
use crate::render::jinja::object::frames::{Closure, Frame};
use crate::render::jinja::object::{Dict, Object, Opaque};
use crate::render::jinja::output::Output;
use crate::render::jinja::syntax::tree::{self, Expr, Form, Macro, Passing};

impl Closure {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub(super) fn attribute(&self, name: &str) -> Option<Object> {
        let Macro { parameters, uses, .. } = &*self.definition;
        Some(match name {
            "name" => self.name().into(),
            "arguments" => Object::tuple(parameters.iter().map(|(name, _)| Object::from(&**name)).collect()),
            "catch_kwargs" => uses.kwargs.into(),
            "catch_varargs" => uses.varargs.into(),
            "caller" => uses.caller.into(),
            _ => return None,
        })
    }
}

impl Interpreter<'_> {
    pub(super) fn closure(&self, definition: &Rc<Macro>, frame: &Frame) -> Object {
        self.capture(&frame.scope);
        Opaque::Macro(Closure { definition: definition.clone(), frame: frame.clone() }).into()
    }

    pub(super) fn arguments(&self, written: &tree::Arguments, frame: &Frame) -> Outcome<Arguments> {
        let mut arguments = Arguments::default();
        for (passing, value) in written {
            let value = self.evaluate(value, frame)?;
            match (passing, value.as_dict()) {
                (Passing::Position, _) => arguments.positional.push(value),
                (Passing::Positions, _) => arguments.positional.extend(value.items()?),
                (Passing::Keyword(name), _) => arguments.add_keyword(name.clone(), value)?,
                (Passing::Keywords, Some(dict)) => {
                    for (name, value) in dict.pairs() {
                        arguments.add_keyword(name.string()?.into(), value)?;
                    }
                }
                _ => fail!("argument after ** must be a mapping, not {}", value.defined()?.type_name()),
            }
        }
        Ok(arguments)
    }

    pub(super) fn call_expression(&self, callee: &Expr, written: &tree::Arguments, frame: &Frame) -> Outcome<Object> {
        let callee = match &callee.form {
            Form::Attribute(owner, name) => {
                let name = &Object::Str(name.clone());
                let owner = self.unfilled(owner, frame)?;
                // `grains.get('os')` gathers one grain.
                if owner.as_dict().is_some() && name.as_str() == Some("get") {
                    let arguments = self.arguments(written, frame)?;
                    self.fill(&owner, arguments.positional.first().and_then(Object::as_str))?;
                    return self.method(&owner, "get", arguments);
                }
                self.attribute(&owner, name)?
            }
            _ => self.evaluate(callee, frame)?,
        };
        if let Some(Opaque::Global("show_full_context")) = callee.thing() {
            return self.full_context(frame);
        }
        self.call(&callee, self.arguments(written, frame)?)
    }

    pub(super) fn call_block(
        &self,
        caller: &Rc<Macro>,
        callee: &Expr,
        written: &tree::Arguments,
        frame: &Frame,
    ) -> Outcome<Object> {
        let (callee, mut arguments) = (self.evaluate(callee, frame)?, self.arguments(written, frame)?);
        arguments.add_keyword("caller".into(), self.closure(caller, frame))?;
        self.call(&callee, arguments)
    }

    pub fn call(&self, callee: &Object, arguments: Arguments) -> Outcome<Object> {
        match callee.defined()?.thing() {
            Some(Opaque::Macro(closure)) => self.call_macro(closure, arguments),
            Some(Opaque::Method(owner, name)) => self.method(owner, name, arguments),
            Some(Opaque::Global(name)) => self.global(name, arguments),
            Some(Opaque::Salt(name)) => self.salt_function(name, arguments),
            Some(Opaque::Loop(state)) => self.recurse(state, arguments),
            Some(Opaque::Block(block)) => self.call_block_ref(block),
            Some(Opaque::Joiner(separator, is_used)) => {
                Ok(if is_used.replace(true) { Object::Str(separator.clone()) } else { "".into() })
            }
            _ => fail!("'{}' object is not callable", callee.type_name()),
        }
    }

    fn call_macro(&self, closure: &Closure, arguments: Arguments) -> Outcome<Object> {
        let (_level, frame, mut out) = (Level::enter()?, closure.frame.inner(), Output::default());
        self.bind_parameters(&closure.definition, arguments, &frame)
            .and_then(|()| self.run(&closure.definition.body, &frame, &mut out))
            .map_err(|fault| fault.through("called from"))?;
        Ok(out.text.into())
    }

    fn bind_parameters(&self, definition: &Macro, mut arguments: Arguments, frame: &Frame) -> Outcome<()> {
        let Macro { name, parameters, uses, .. } = definition;
        let mut positional = std::mem::take(&mut arguments.positional).into_iter();
        let mut defaults = Vec::new();
        for (parameter, default) in parameters {
            let given = positional.next().or_else(|| arguments.take_keyword(parameter));
            if let (None, Some(default)) = (&given, default) {
                defaults.push((parameter, default));
            }
            let missing = || self.undefined(format!("parameter '{parameter}' was not provided"));
            frame.scope.set(parameter.clone(), given.unwrap_or_else(missing));
        }
        if uses.caller {
            let caller = arguments.take_keyword("caller").unwrap_or_else(|| self.undefined("No caller defined".into()));
            frame.scope.set("caller".into(), caller);
        }
        if uses.kwargs {
            frame.scope.set("kwargs".into(), Object::Dict(Dict::of(false, arguments.keyword_pairs())));
        } else if let Some((keyword, _)) = arguments.keywords.first() {
            fail!("macro '{name}' takes no keyword argument '{keyword}'");
        }
        if uses.varargs {
            frame.scope.set("varargs".into(), Object::tuple(positional.collect()));
        } else if positional.len() > 0 {
            fail!("macro '{name}' takes not more than {} argument(s)", parameters.len());
        }
        for (parameter, default) in defaults {
            frame.scope.set(parameter.clone(), self.evaluate(default, frame)?);
        }
        Ok(())
    }
}
