//! `for`, and its `loop` variable.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::statements::{Flow, assign};
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::library::Arguments;
use crate::render::jinja::limits::{self, Level};
use crate::render::jinja::object::frames::{Frame, Loop};
use crate::render::jinja::object::{Kind, Object, Opaque, Sequence};
use crate::render::jinja::output::Output;
use crate::render::jinja::syntax::tree::For;

impl Interpreter<'_> {
    pub(super) fn for_loop(
        &self,
        each: &Rc<For>,
        items: Object,
        depth: usize,
        frame: &Frame,
        out: &mut Output,
    ) -> Outcome<Flow> {
        let items = match items {
            Object::Sequence(items) if items.kind != Kind::Generator => items,
            other => Sequence::new(Kind::Tuple, other.items()?),
        };
        let variable = Object::from(Opaque::Loop(Loop {
            each: each.clone(),
            frame: frame.clone(),
            depth,
            items,
            read: Cell::new(0),
            ahead: RefCell::default(),
            done: Sequence::new(Kind::List, Vec::new()),
            watched: Sequence::new(Kind::List, Vec::new()),
        }));
        let Some(Opaque::Loop(state)) = variable.thing() else { return Ok(Flow::Next) };
        let name: Rc<str> = "loop".into();
        // Jinja runs `else` unless some round reached the end of the body.
        let mut any_finished = false;
        while self.look_ahead(state, 1)? {
            let item = state.ahead.borrow_mut().pop_front().unwrap_or_default();
            state.done.change(|done| done.push(item.clone()));
            let inner = frame.inner();
            inner.scope.set(name.clone(), variable.clone());
            assign(&each.target, item, &inner)?;
            match self.run(&each.body, &inner, out)? {
                Flow::Next => any_finished = true,
                Flow::Break => break,
                Flow::Continue => {}
            }
        }
        if any_finished { Ok(Flow::Next) } else { self.run(&each.otherwise, &frame.inner(), out) }
    }

    /// Whether at least `count` more rounds will come.
    fn look_ahead(&self, state: &Loop, count: usize) -> Outcome<bool> {
        while state.ahead.borrow().len() < count {
            let Some(item) = state.items.get(state.read.get()) else { return Ok(false) };
            state.read.set(state.read.get() + 1);
            limits::step()?;
            if let Some(condition) = &state.each.condition {
                let inner = state.frame.inner();
                assign(&state.each.target, item.clone(), &inner)?;
                if !self.holds(condition, &inner)? {
                    continue;
                }
            }
            state.ahead.borrow_mut().push_back(item);
        }
        Ok(true)
    }

    pub(super) fn loop_attribute(&self, state: &Loop, name: &str) -> Outcome<Option<Object>> {
        let index = state.done.len();
        let remaining = || match state.each.condition {
            Some(_) => self.look_ahead(state, usize::MAX).map(|_| state.ahead.borrow().len()),
            None => Ok(state.ahead.borrow().len() + state.items.len().saturating_sub(state.read.get())),
        };
        let absent = |which| self.undefined(format!("there is no {which} item"));
        Ok(Some(match name {
            "index" => index.into(),
            "index0" => index.saturating_sub(1).into(),
            "first" => (index == 1).into(),
            "last" => (!self.look_ahead(state, 1)?).into(),
            "length" => (index + remaining()?).into(),
            "revindex" => (remaining()? + 1).into(),
            "revindex0" => remaining()?.into(),
            "depth" => (state.depth + 1).into(),
            "depth0" => state.depth.into(),
            "previtem" => index.checked_sub(2).and_then(|at| state.done.get(at)).unwrap_or_else(|| absent("previous")),
            "nextitem" => {
                self.look_ahead(state, 1)?;
                state.ahead.borrow().front().cloned().unwrap_or_else(|| absent("next"))
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn recurse(&self, state: &Loop, arguments: Arguments) -> Outcome<Object> {
        if !state.each.recursive {
            fail!("The loop must have the 'recursive' marker to be called recursively.");
        }
        let ([items], []) = arguments.bind("loop", ["iterable"], [])?;
        let (_level, mut out) = (Level::enter()?, Output::default());
        self.for_loop(&state.each, items, state.depth + 1, &state.frame, &mut out)?;
        Ok(out.text.into())
    }
}

impl Loop {
    pub fn cycle(&self, choices: &[Object]) -> Outcome<Object> {
        let Some(at) = self.done.len().saturating_sub(1).checked_rem(choices.len()) else {
            fail!("no items for cycling given")
        };
        Ok(choices[at].clone())
    }

    pub fn changed(&self, values: Vec<Object>) -> Outcome<bool> {
        let now = Object::tuple(values);
        let before = self.watched.change(|watched| std::mem::replace(watched, vec![now.clone()]));
        before.first().map_or(Ok(true), |before| before.compare("!=", &now))
    }
}
