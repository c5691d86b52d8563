//! The values that hold a part of a running template: macros, loops, blocks and imported modules.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::scope::Scope;
use crate::render::jinja::fault::Source;
use crate::render::jinja::object::{Object, Sequence};
use crate::render::jinja::output::Output;
use crate::render::jinja::syntax::tree::{Block, For, Macro, Name, Parsed};

/// Where a statement runs.
#[derive(Clone)]
pub struct Frame {
    pub source: Rc<Source>,
    pub scope: Rc<Scope>,
    pub inheritance: Rc<Inheritance>,
}

/// A macro, with the place that defined it.
pub struct Closure {
    pub definition: Rc<Macro>,
    pub frame: Frame,
}

/// Items are read and tested one by one, as in Jinja, since the body may change the list or what the test reads.
pub struct Loop {
    pub each: Rc<For>,
    pub frame: Frame,
    pub depth: usize,
    pub items: Rc<Sequence>,
    pub read: Cell<usize>,
    /// Items that have passed the test, and wait for their round.
    pub ahead: RefCell<VecDeque<Object>>,
    /// The items of this round and those before it.
    pub done: Rc<Sequence>,
    /// What `loop.changed` was last given.
    pub watched: Rc<Sequence>,
}

/// A template that has run, as its importer sees it.
pub struct Module {
    pub output: Output,
    pub scope: Rc<Scope>,
}

/// What a template shares with those that it extends.
pub struct Inheritance {
    pub top: Rc<Scope>,
    /// The child's come first.
    pub blocks: RefCell<Vec<Rc<Block>>>,
    /// The template to run next, and how long the output was when it was named.
    pub parent: RefCell<Option<(Rc<Parsed>, usize, usize)>>,
}

/// A block that can be called: `super`, or `self.name`.
#[derive(Clone)]
pub struct BlockRef {
    pub name: Name,
    /// How many blocks of this name to pass over.
    pub generation: usize,
    pub scope: Rc<Scope>,
    pub inheritance: Rc<Inheritance>,
}
