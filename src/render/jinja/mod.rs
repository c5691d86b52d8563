//! Jinja as Salt has it: Python's values, Salt's tags, and `salt[...]`.

mod fault;
mod interpreter;
mod library;
mod limits;
mod object;
mod output;
mod placeholders;
mod run;
mod syntax;
mod text;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::{Template, World};
use crate::base::{Error, Result, Value, json};
use fault::{Fault, Outcome, Source};
use interpreter::Interpreter;
use limits::Level;
use object::{Dict, Object, Pending};
pub use output::Output;
pub use placeholders::Placeholders;
use syntax::Options;
use syntax::tree::Parsed;

/// Parsed templates are forgotten when their texts add up to more than this.
const MAX_CACHED_BYTES: usize = 16 << 20;

/// What the renders of one job share.
#[derive(Default)]
pub struct Shared {
    /// By origin.
    parsed: RefCell<HashMap<String, (Options, Rc<Parsed>)>>,
    parsed_bytes: Cell<usize>,
    pillars: RefCell<Option<Pillars>>,
    pub placeholders: RefCell<Option<Rc<Placeholders>>>,
}

/// Salt keeps two copies of the pillar, and what a template changes in one lasts for the job.
#[derive(Clone)]
struct Pillars {
    source: Rc<Value>,
    /// The `pillar` variable of SLS files.
    of_sls: Rc<Dict>,
    /// What `pillar.get` reads, and the `pillar` variable of other templates.
    of_functions: Rc<Dict>,
}

impl Shared {
    pub fn render(&self, world: &dyn World, template: &Template, text: &str) -> Result<Output> {
        let mut options = Options::from_settings(world.settings(), template.sls.is_some_and(|sls| !sls.is_empty()))?;
        let text = unix_lines(text);
        let ends_with_newline = text.ends_with('\n');
        let header = read_header(&text, &mut options).map_err(|error| error.at(template.origin))?;
        let render = || {
            let _level = Level::enter()?;
            let parsed = self.parse(template.origin, text, header, &options)?;
            Interpreter::new(world, self, template, &options).render(parsed)
        };
        let mut output = render().map_err(Fault::into_error)?;
        output.text.extend(ends_with_newline.then_some('\n'));
        Ok(output)
    }

    fn parse(&self, origin: &str, text: String, header: Option<usize>, options: &Options) -> Outcome<Rc<Parsed>> {
        let (mut cache, bytes) = (self.parsed.borrow_mut(), &self.parsed_bytes);
        if let Some((_, parsed)) = cache
            .get(origin)
            .filter(|(of, parsed)| of == options && parsed.source.header == header && parsed.source.text == text)
        {
            return Ok(parsed.clone());
        }
        limits::text_fits(text.len())?;
        bytes.set(bytes.get() + text.len());
        if bytes.get() > MAX_CACHED_BYTES {
            cache.clear();
            bytes.set(text.len());
        }
        let parsed = Rc::new(syntax::parse(Rc::new(Source { origin: origin.into(), text, header }), options)?);
        cache.insert(origin.into(), (options.clone(), parsed.clone()));
        Ok(parsed)
    }

    pub fn changed_pillar(&self) -> Option<Value> {
        let pillars = self.pillars.borrow().clone()?;
        Object::Dict(pillars.of_functions).to_value().ok().filter(|value| *value != *pillars.source)
    }

    pub fn change_pillar(&self, world: &dyn World, changed: Value) -> Result<()> {
        let of_functions = Dict::lazy(Pending::Shared(changed.into(), Vec::new()));
        self.pillars.replace(Some(Pillars { of_functions, ..self.pillars(world)? }));
        Ok(())
    }

    fn pillars(&self, world: &dyn World) -> Result<Pillars> {
        let source = world.whole_pillar()?;
        let mut kept = self.pillars.borrow_mut();
        kept.take_if(|kept| !Rc::ptr_eq(&kept.source, &source));
        let view = || Dict::lazy(Pending::Shared(source.clone(), Vec::new()));
        Ok(kept.get_or_insert_with(|| Pillars { source: source.clone(), of_sls: view(), of_functions: view() }).clone())
    }
}

/// What is wrong with a template whatever it is rendered with, by line.
pub fn faults(world: &dyn World, template: &Template) -> Vec<(usize, Error)> {
    let parse = || {
        let (mut options, text) = (Options::from_settings(world.settings(), true)?, unix_lines(template.text));
        let (header, _level) = (read_header(&text, &mut options)?, Level::enter()?);
        Shared::default().parse(template.origin, text, header, &options)
    };
    let unknown =
        |(name, line): &(_, usize)| (*line, Error::unsupported(format!("natron has no filter or test '{name}'")));
    match parse() {
        Ok(parsed) => {
            parsed.applied.iter().filter(|(name, _)| !library::has_filter_or_test(name)).map(unknown).collect()
        }
        Err(fault) => vec![fault.into_line_and_error()],
    }
}

fn unix_lines(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

/// Applies a first line such as `#jinja2: {"trim_blocks": true}`, which may follow a `#!` line, and gives its number.
fn read_header(text: &str, options: &mut Options) -> Result<Option<usize>> {
    let index = usize::from(text.starts_with("#!") && !text.starts_with("#!/"));
    let Some(header) = text.lines().nth(index).and_then(|line| line.strip_prefix("#jinja2:")) else { return Ok(None) };
    let Ok(Value::Map(given)) = json::parse(header) else {
        log::warn!("Ignoring a '#jinja2:' header that is not a JSON object");
        return Ok(None);
    };
    options.update(&given).map(|()| Some(index + 1))
}
