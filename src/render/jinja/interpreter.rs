//! The state of one render. `run` and `library` give it its methods.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use super::Shared;
use super::object::Object;
use super::object::scope::Scope;
use super::syntax::Options;
use super::syntax::tree::Name;
use crate::render::jinja::syntax::tree::Parsed;
use crate::render::{Template, World};

/// One render.
pub struct Interpreter<'a> {
    pub world: &'a dyn World,
    pub(super) shared: &'a Shared,
    pub template: &'a Template<'a>,
    pub options: &'a Options,
    pub allow_undefined: bool,
    pub is_in_machine_file: Cell<bool>,
    /// The context's variables that have been read so far.
    pub globals: RefCell<BTreeMap<Name, Object>>,
    /// By the name that the template gave.
    pub loaded: RefCell<BTreeMap<Name, Loaded>>,
    /// `tplfile`, `tpldir` and `tpldot` of the template that was loaded last.
    pub place: RefCell<Vec<(&'static str, String)>>,
    /// A macro and its scope hold each other, so these are emptied when the render ends.
    pub captured: RefCell<Vec<Weak<Scope>>>,
}

pub struct Loaded {
    pub parsed: Rc<Parsed>,
    /// Without context a template runs only once, so all its importers share its values.
    pub module: Option<Object>,
}
