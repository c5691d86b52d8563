//! A tree's own Python: which files there are, and the interpreter that runs them. `python` is the engine's use of both.

mod codec;
mod folders;
mod index;
mod interpreter;
mod scan;
mod shim;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::thread::ThreadId;

pub use folders::{in_folders, synced_folder};
pub use index::{Extension, Index, KINDS, Kind, Side, TreeExtensions};
pub use interpreter::{Interpreter, find_python};

/// What one job knows of its extensions.
#[derive(Default)]
pub struct Extensions {
    pub(super) index: RefCell<Option<Rc<Index>>>,
    /// What the controller has sent of [`TreeExtensions::OnRequest`].
    pub(super) received: RefCell<Index>,
    /// A parallel state has its own, as it has its own process in Salt.
    pub(super) interpreters: RefCell<HashMap<ThreadId, Rc<Interpreter>>>,
    /// What the interpreter has said of each name.
    pub(super) descriptions: RefCell<HashMap<(Kind, String), crate::base::Value>>,
    /// Raised whenever the modules are to be loaded anew.
    pub(super) generation: Cell<u32>,
}

impl Extensions {
    pub fn reload(&self) {
        self.index.take();
        self.descriptions.take();
        self.generation.set(self.generation.get() + 1);
    }

    /// Whether this thread is in the middle of running Python.
    pub fn is_running(&self) -> bool {
        self.interpreters.borrow().get(&std::thread::current().id()).is_some_and(|it| it.depth.get() > 0)
    }

    pub fn end_thread(&self) {
        self.interpreters.borrow_mut().remove(&std::thread::current().id());
    }
}
