//! Jinja and the renderer pipes.
//! It never knows where files, grains, pillar and `salt[...]` come from: they arrive through [`World`].

#[cfg(all(feature = "controller", any(test, fuzzing)))]
pub mod fuzzing;
pub mod gpg;
mod jinja;
pub mod nacl;
mod pipe;
pub mod salt_filters;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub use jinja::faults as jinja_faults;
pub use pipe::names as pipe_of;

use crate::base::job::Argument;
use crate::base::secrets::Secrets;
use crate::base::{Map, Result, Value, text};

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

    /// Where to note what is decrypted; `None` if nothing of it is ever reported.
    fn secrets(&self) -> Option<&Secrets>;

    /// Applies a filter that looks at the machine that the template is for.
    fn machine_filter(&self, name: &str, value: Value, positional: Vec<Value>, keywords: Map) -> Result<Value> {
        salt_filters::apply(name, &value, &positional, &keywords)
    }

    /// A file of that machine to import or include; `None` if there is none.
    fn machine_file(&self, path: &str) -> Result<Option<String>> {
        read_local(path)
    }

    /// Says that the code of such a file starts or stops running. Whoever controls the machine has written it.
    fn set_in_machine_file(&self, _: bool) {}

    /// Those of the machine that decrypts.
    fn gpg_settings(&self) -> &Map {
        self.settings()
    }

    fn python(&self) -> Option<&dyn Python> {
        None
    }
}

/// The Python that a job has.
pub trait Python {
    /// Whether the tree's `_renderers` has it.
    fn has_renderer(&self, name: &str) -> bool;

    /// One step of a pipe: `py`, `pydsl`, `pyobjects`, or one of the tree's.
    fn render_stage(&self, renderer: &str, options: &str, input: Value, template: &Template) -> Result<Value>;

    /// `template: py`
    fn render_template(&self, template: &Template) -> Result<String>;

    fn may_define(&self, function: &str) -> bool;

    /// `Null` unless the tree defines it. Else a list of its result and, if it has changed any, all its arguments.
    fn call_in_place(&self, function: &str, arguments: Vec<Argument>) -> Result<Value>;
}

pub fn read_local(path: &str) -> Result<Option<String>> {
    let file = std::path::Path::new(path);
    file.is_file().then(|| text::read_file(file)).transpose()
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
pub struct Renderer {
    jinja: jinja::Shared,
}

impl Renderer {
    /// The pillar as later templates will find it, if earlier ones have changed it.
    pub fn changed_pillar(&self) -> Option<Value> {
        self.jinja.changed_pillar()
    }

    pub fn change_pillar(&self, world: &dyn World, changed: Value) -> Result<()> {
        self.jinja.change_pillar(world, changed)
    }

    /// Renders a file's content with `template: ENGINE`.
    pub fn text(&self, world: &dyn World, engine: &str, template: &Template) -> Result<String> {
        log::debug!("Rendering {}", template.origin);
        match (engine, world.python()) {
            ("jinja", _) => Ok(self.jinja.render(world, template, template.text)?.text),
            ("py", Some(python)) => python.render_template(template),
            _ => Err(pipe::refusal(engine, "template engine")),
        }
    }

    /// Renders Jinja, and gives for each line of the result the line of `template` that wrote it.
    pub fn text_with_lines(&self, world: &dyn World, template: &Template) -> Result<(String, Vec<usize>)> {
        let output = self.jinja.render(world, template, template.text)?;
        let lines = output.lines_in(template.origin);
        Ok((output.text, lines))
    }

    /// What the template `origin` prints during `render` can be text or a whole value in the data, but never its syntax.
    pub fn with_placeholders(&self, origin: &str, render: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let placeholders = Rc::new(jinja::Placeholders::new(origin)?);
        let outer = self.jinja.placeholders.replace(Some(placeholders.clone()));
        let data = render();
        self.jinja.placeholders.replace(outer);
        data.map(|data| placeholders.fill(data))
    }

    /// Renders an SLS file by its `#!` line, or else by `default_pipe`. A pipe that ends in Jinja gives text.
    pub fn data(&self, world: &dyn World, default_pipe: &str, template: &Template) -> Result<Value> {
        log::debug!("Rendering {}", template.origin);
        pipe::render(&self.jinja, world, default_pipe, template)
    }
}
