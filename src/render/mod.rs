//! Jinja and the renderer pipes. Files, grains, pillar and `salt[...]` arrive through [`World`].

use std::rc::Rc;

use crate::job::Argument;
use crate::value::{Error, Map, Result, Value, yaml};

/// What a template may reach.
pub trait World {
    /// The file to import or include; `None` if there is none.
    fn source(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>>;

    fn has_function(&self, name: &str) -> bool;

    fn call_function(&self, name: &str, arguments: Vec<Argument>) -> Result<Value>;

    /// One grain, without gathering the others.
    fn one_grain(&self, name: &str) -> Result<Option<Value>>;

    fn all_grains(&self) -> Result<Map>;

    /// A map. It is the same `Rc` until the pillar changes.
    fn whole_pillar(&self) -> Result<Rc<Value>>;

    fn settings(&self) -> &Map;
}

#[derive(Clone, Debug, Default)]
pub struct Template<'a> {
    pub text: &'a str,
    /// What errors call it: `salt://a/init.sls`, or a local path.
    pub origin: &'a str,
    pub saltenv: &'a str,
    /// Its place below the environment's root, which gives `tpldir` and relative imports.
    pub path: Option<&'a str>,
    /// Set for state and pillar files.
    pub sls: Option<&'a str>,
    pub variables: Map,
}

/// Keeps what one job's renders share. A template may start another render.
#[derive(Default)]
pub struct Renderer {}

impl Renderer {
    /// Renders a file's content with `template: ENGINE`.
    pub fn text(&self, _world: &dyn World, engine: &str, _template: &Template) -> Result<String> {
        Err(Error::unsupported(format!("the {engine} template engine is not supported")))
    }

    /// Renders an SLS file by its `#!` line, or else by `default_pipe`.
    pub fn data(&self, _world: &dyn World, _default_pipe: &str, template: &Template) -> Result<Value> {
        yaml::load(template.text, template.origin)
    }
}
