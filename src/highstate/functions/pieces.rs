//! Applying states that are given in the call, or in a local file.

use std::path::Path;

use super::{Common, Ignored, Session, Stop};
use crate::engine::{Ctx, Entry, Function, Keywords, args};
use crate::highstate::high::{High, split_function};
use crate::highstate::{Chunk, run};
use crate::render::Template;
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Single>(),
    Entry::of::<Low>(),
    Entry::of::<HighData>(),
    Entry::of::<TemplateFile>(),
    Entry::of::<TemplateText>(),
];

args! {
    /// Apply one state.
    struct Single as "state.single", RunsStates {
        /// The state function, such as `file.managed`.
        fun: String,
        /// Its `name`.
        name: String,
        common: Common,
        /// Its other arguments.
        kwargs: Keywords,
    }

    /// Apply one low chunk, and return its result alone.
    struct Low as "state.low", RunsStates {
        /// `state`, `fun`, `name` and the other arguments.
        data: Map,
        common: Common,
        ignored: Ignored,
    }

    /// Apply high data, such as `state.show_sls` gives.
    struct HighData as "state.high", RunsStates {
        /// The states by ID.
        data: Value,
        common: Common,
        ignored: Ignored,
    }

    /// Apply an SLS file that is on the host.
    struct TemplateFile as "state.template", RunsStates {
        /// Its path; `.sls` is added if it is lacking.
        tem: String,
        common: Common,
        ignored: Ignored,
    }

    /// Apply the text of an SLS file.
    struct TemplateText as "state.template_str", RunsStates {
        /// The text.
        tem: String,
        common: Common,
        ignored: Ignored,
    }
}

/// A chunk that no compiler has seen, so its requisites mean nothing.
fn alone(session: &Session, mut low: Map) -> Result<Vec<Chunk>, Stop> {
    let missing = ["state", "fun", "name"].into_iter().filter(|key| !low.contains_key(*key));
    let errors: Vec<_> = missing.map(|key| format!("Missing \"{key}\" data")).collect();
    if !errors.is_empty() {
        return Err(errors.into());
    }
    let name = low["name"].clone();
    let id = low.entry("__id__".into()).or_insert(name).to_string();
    let chunk = Chunk { state: low["state"].to_string(), fun: low["fun"].to_string(), id, low, requisites: Vec::new() };
    run::Function::of(&chunk, session.cx.registry).map_err(|why| why.lines().map(String::from).collect::<Vec<_>>())?;
    Ok(vec![chunk])
}

fn compile_template(session: &Session, text: &str, origin: &str) -> Result<Vec<Chunk>, Stop> {
    session.check_pillar()?;
    session.show_templates(session.saltenv.as_deref());
    let mut errors = Vec::new();
    let template = Template { text, origin, saltenv: session.saltenv_or_base(), ..Template::default() };
    let high = session.tree.load_text(&template, &mut errors)?;
    if errors.is_empty() { session.compile(high) } else { Err(errors.into()) }
}

impl Function for Single {
    type Output = Value;

    fn call(mut self, cx: &Ctx) -> Result<Value> {
        let Some((state, fun)) = split_function(&self.fun) else {
            cx.set_retcode(super::COMPILE_FAILED);
            return Ok("Invalid function passed".into());
        };
        self.common.adopt_test(&mut self.kwargs);
        let declared = cx.registry.state(&self.fun).map(|entry| entry.signature.flattened()).unwrap_or_default();
        let names = self.kwargs.0.iter().filter_map(|given| given.name.as_deref());
        let is_known = |name: &&str| run::GLOBAL.contains(name) || declared.iter().any(|known| known.name() == *name);
        names.filter(|name| !is_known(name)).try_for_each(super::refuse_misspelling)?;
        let mut low = self.kwargs.into_map();
        low.extend(map! { "state" => state, "fun" => fun, "__id__" => &self.name, "name" => &self.name });
        self.common.applying(cx, &mut |session| alone(session, std::mem::take(&mut low)))
    }
}

impl Function for Low {
    type Output = Value;

    fn call(mut self, cx: &Ctx) -> Result<Value> {
        self.ignored.check()?;
        let only_result = |results: Map| results.into_values().next().unwrap_or_default();
        self.common.applying_as(cx, &mut |session| alone(session, std::mem::take(&mut self.data)), &only_result)
    }
}

impl Function for HighData {
    type Output = Value;

    fn call(mut self, cx: &Ctx) -> Result<Value> {
        self.ignored.check()?;
        self.common.applying(cx, &mut |session| {
            let Value::Map(states) = std::mem::take(&mut self.data) else {
                return Err(Stop::Compile(vec!["High data is not a dictionary and is invalid".into()]));
            };
            let mut errors = Vec::new();
            let high = High::of_data(states, &mut errors);
            if errors.is_empty() { session.compile(high) } else { Err(errors.into()) }
        })
    }
}

impl Function for TemplateFile {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.ignored.check()?;
        let path = format!("{}.sls", self.tem.strip_suffix(".sls").unwrap_or(&self.tem));
        self.common.applying(cx, &mut |session| {
            let text = cx.host().read_text(Path::new(&path))?;
            let text =
                text.ok_or_else(|| vec![format!("Specified SLS {path} on local filesystem cannot be found.")])?;
            compile_template(session, &text, &path)
        })
    }
}

impl Function for TemplateText {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.ignored.check()?;
        self.common.applying(cx, &mut |session| compile_template(session, &self.tem, "<template-str>"))
    }
}
