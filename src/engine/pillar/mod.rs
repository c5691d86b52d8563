//! Compiles one host's pillar, on the machine that holds `pillar_roots`.

mod decrypt;
mod external;
mod file_tree;
mod git;
mod sls;
mod source;
mod stack;
mod top;
mod vault;

use std::rc::Rc;

use indexmap::IndexMap;

pub use external::EXTERNAL;
pub use source::Source;

use crate::base::config::Use;
use crate::base::job::Argument;
use crate::base::secrets::{self, Secrets};
use crate::base::value::merge::Strategy;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, PillarRequest};
use crate::render::{Python, Renderer, Template, World};

/// What went wrong is listed under `_errors`, as in Salt, and what was decrypted under
/// [`secrets::IN_PILLAR`]. `cx` has the host's id and grains, and the master's settings.
pub fn compile(source: &Source, query: &PillarRequest, cx: &Ctx) -> Map {
    let mut errors = Vec::new();
    let mut pillar =
        Compiler::new(source, query, cx).and_then(|compiler| compiler.run(&mut errors)).unwrap_or_else(|error| {
            errors.push(error.to_string());
            Map::new()
        });
    if !cx.secrets.is_empty() {
        // A template may have decrypted other hosts' secrets too.
        let own = cx.secrets.within(&pillar.clone().into());
        pillar.extend((!own.is_empty()).then(|| (secrets::IN_PILLAR.into(), own.to_value())));
    }
    if !errors.is_empty() {
        let masker = cx.secrets.masker();
        pillar.insert("_errors".into(), errors.into_iter().map(|error| masker.text(error)).collect());
    }
    pillar
}

/// The top files as rendered for this host, and merged. Each entry is there, whether it matches or not.
pub fn merged_top(source: &Source, query: &PillarRequest, cx: &Ctx) -> Result<Map> {
    let (compiler, mut errors) = (Compiler::new(source, query, cx)?, Vec::new());
    let top = compiler.top(&mut errors);
    if !errors.is_empty() {
        return Err(Error::config(errors.join("\n")));
    }
    let as_map = |entries: IndexMap<_, _>| {
        Value::Map(entries.into_iter().map(|(key, names)| (Value::from(key), Value::List(names))).collect())
    };
    Ok(top.into_iter().map(|(saltenv, entries)| (saltenv.into(), as_map(entries))).collect())
}

struct Compiler<'a> {
    source: &'a Source,
    query: &'a PillarRequest,
    cx: &'a Ctx<'a>,
    renderer: Renderer,
    strategy: Strategy,
}

impl<'a> Compiler<'a> {
    fn new(source: &'a Source, query: &'a PillarRequest, cx: &'a Ctx<'a>) -> Result<Self> {
        cx.policy.refusals.admit(&[Use::Pillar])?;
        let strategy = cx.opts.get("pillar_source_merging_strategy").and_then(Value::as_str).unwrap_or("smart");
        cx.set_pillar(Map::new());
        Ok(Self { source, query, cx, renderer: Renderer::default(), strategy: Strategy::from_name(strategy)? })
    }

    fn run(&self, errors: &mut Vec<String>) -> Result<Map> {
        let overrides = || self.query.overrides.clone();
        let mut pillar;
        if self.is_on("ext_pillar_first") {
            pillar = overrides();
            self.add_external(&mut pillar, errors);
            self.cx.set_pillar(pillar.clone());
            let from_files = self.render_matches(errors)?;
            self.merge(&mut pillar, from_files);
        } else {
            pillar = self.render_matches(errors)?;
            if self.is_on("ext_pillar") {
                self.cx.set_pillar(pillar.clone());
                self.add_external(&mut pillar, errors);
            }
        }
        pillar.extend(self.source.shown_settings.clone().map(|settings| ("master".into(), settings.into())));
        self.merge(&mut pillar, overrides());
        decrypt::decrypt(&mut pillar, self.cx, errors)?;
        Ok(pillar)
    }

    fn merge(&self, base: &mut Map, update: Map) {
        self.strategy.merge(base, update, self.is_on("pillar_merge_lists"));
    }

    fn is_on(&self, key: &str) -> bool {
        self.cx.opts.get(key).is_some_and(Value::is_truthy)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.cx.opts.get(key).and_then(Value::as_str)
    }

    fn pillarenv(&self) -> Option<&str> {
        self.query.pillarenv.as_deref().or(self.text("pillarenv"))
    }

    /// The name that an environment called `__env__` takes.
    fn dynamic_env(&self) -> &str {
        self.pillarenv().or(self.query.saltenv.as_deref()).unwrap_or("base")
    }

    fn render(&self, template: &Template) -> Result<Value> {
        self.renderer.data(self, self.text("renderer").unwrap_or("jinja|yaml"), template)
    }

    /// A render error may quote another host's secrets, so its text stays on this machine unless the settings allow.
    fn failure(&self, what: &str, error: &Error) -> String {
        let whole = format!("Rendering {what} failed, render error:\n{}", without_neighbours(&error.to_string()));
        self.source.complain(self.cx.id, &whole);
        let is_safe = self.cx.opts.get("pillar_safe_render_error").is_none_or(Value::is_truthy);
        let place = if self.source.printed.is_some() { "natron's standard error" } else { "master log" };
        if is_safe { format!("Rendering {what} failed. Please see {place} for details.") } else { whole }
    }
}

/// An error quotes the lines around its own, and in a pillar file any of them may be a secret.
fn without_neighbours(error: &str) -> String {
    let parts = error.split_once("\n---\n").and_then(|(before, rest)| Some((before, rest.rsplit_once("\n---")?)));
    let Some((before, (quote, after))) = parts else { return error.into() };
    let own = quote.lines().find(|line| line.ends_with("<======================")).unwrap_or_default();
    format!("{before}\n---\n{own}\n---{after}")
}

/// Imports come from `pillar_roots`; all else is as for any template.
impl World for Compiler<'_> {
    fn source(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        Ok(self.source.read(saltenv, self.dynamic_env(), path)?.map(|text| text.into_bytes().into()))
    }

    fn has_function(&self, name: &str) -> bool {
        self.cx.has_function(name)
    }

    fn call_function(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        self.cx.call_function(name, arguments)
    }

    fn one_grain(&self, name: &str) -> Result<Option<Value>> {
        self.cx.one_grain(name)
    }

    fn all_grains(&self) -> Result<Map> {
        self.cx.all_grains()
    }

    fn whole_pillar(&self) -> Result<Rc<Value>> {
        self.cx.whole_pillar()
    }

    fn secrets(&self) -> Option<&Secrets> {
        Some(&self.cx.secrets)
    }

    fn settings(&self) -> &Map {
        self.cx.settings()
    }

    fn python(&self) -> Option<&dyn Python> {
        Some(self.cx)
    }
}
