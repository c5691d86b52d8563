//! Applying states that are given in the call, or in a local file.

use std::path::Path;

use super::{Common, Session, Stop, Unused};
use crate::base::text::nearest;
use crate::base::{Map, Result, Value, map};
use crate::engine::compile::Chunk;
use crate::engine::compile::high::{High, split_function};
use crate::engine::extensions::Kind;
use crate::engine::{Ctx, GLOBAL_ARGUMENTS, Keywords, functions, registry, run};
use crate::render::Template;

functions! {
    /// Apply one state.
    ///
    /// Example:
    ///
    ///     natron ssh '*' state.single pkg.installed name=htop
    struct Single as "state.single", RunsStates => single {
        /// The state function, such as `file.managed`.
        fun: String,
        /// Its `name`.
        name: String,
        common: Common,
        /// Its other arguments.
        kwargs: Keywords,
    }

    /// Apply one low chunk, and return its result alone.
    struct Low as "state.low", RunsStates => low {
        /// `state`, `fun`, `name` and the other arguments.
        data: Map,
        common: Common,
        ignored: Unused,
    }

    /// Apply high data, such as `state.show_sls` gives.
    struct HighData as "state.high", RunsStates => high_data {
        /// The states by ID.
        data: Value,
        common: Common,
        ignored: Unused,
    }

    /// Apply an SLS file that is on the host.
    struct TemplateFile as "state.template", RunsStates => template_file {
        /// Its path; `.sls` is added if it is lacking.
        tem: String,
        common: Common,
        ignored: Unused,
    }

    /// Apply the text of an SLS file.
    struct TemplateText as "state.template_str", RunsStates => template_text {
        /// The text.
        tem: String,
        common: Common,
        ignored: Unused,
    }
}

/// A chunk that no compiler has seen, so its requisites mean nothing.
fn alone(mut low: Map, cx: &Ctx) -> Result<Vec<Chunk>, Stop> {
    let missing = ["state", "fun", "name"].into_iter().filter(|key| !low.contains_key(*key));
    let errors: Vec<_> = missing.map(|key| format!("Missing \"{key}\" data")).collect();
    if !errors.is_empty() {
        return Err(errors.into());
    }
    let name = low["name"].clone();
    let id = low.entry("__id__".into()).or_insert(name).to_string();
    let chunk = Chunk { state: low["state"].to_string(), fun: low["fun"].to_string(), id, low, requisites: Vec::new() };
    if cx.may_be_extension(Kind::States, &chunk.function()) {
        return Ok(vec![chunk]);
    }
    run::Function::of(&chunk).map_err(|why| why.lines().map(String::from).collect::<Vec<_>>())?;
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

fn single(mut args: Single, cx: &Ctx) -> Result<Value> {
    let Some((state, fun)) = split_function(&args.fun) else {
        cx.set_retcode(super::COMPILE_FAILED);
        return Ok("Invalid function passed".into());
    };
    args.common.adopt_test(&mut args.kwargs);
    let declared = registry::state(&args.fun).map(|entry| entry.signature.flattened()).unwrap_or_default();
    let names = args.kwargs.0.iter().filter_map(|given| given.name.as_deref());
    // A state in Python may well have an argument that is called `check`.
    let may_be_own = |name: &str| cx.may_be_extension(Kind::States, &args.fun) && nearest(name, ["test"]).is_none();
    let is_known = |name: &&str| {
        // An extension of X.509.
        *name == "noCheck"
            || may_be_own(name)
            || GLOBAL_ARGUMENTS.contains(name)
            || declared.iter().any(|known| known.name() == *name)
    };
    names.filter(|name| !is_known(name)).try_for_each(super::refuse_misspelling)?;
    let mut low = args.kwargs.into_map();
    low.extend(map! { "state" => state, "fun" => fun, "__id__" => &args.name, "name" => &args.name });
    args.common.applying(cx, &mut |_| alone(std::mem::take(&mut low), cx))
}

fn low(mut args: Low, cx: &Ctx) -> Result<Value> {
    args.ignored.check()?;
    let only_result = |results: Map| results.into_values().next().unwrap_or_default();
    args.common.applying_as(cx, &mut |_| alone(std::mem::take(&mut args.data), cx), &only_result)
}

fn high_data(mut args: HighData, cx: &Ctx) -> Result<Value> {
    args.ignored.check()?;
    args.common.applying(cx, &mut |session| {
        let Value::Map(states) = std::mem::take(&mut args.data) else {
            return Err(Stop::Compile(vec!["High data is not a dictionary and is invalid".into()]));
        };
        let mut errors = Vec::new();
        let high = High::of_data(states, &mut errors);
        if errors.is_empty() { session.compile(high) } else { Err(errors.into()) }
    })
}

fn template_file(args: TemplateFile, cx: &Ctx) -> Result<Value> {
    args.ignored.check()?;
    let path = format!("{}.sls", args.tem.strip_suffix(".sls").unwrap_or(&args.tem));
    args.common.applying(cx, &mut |session| {
        let text = cx.host().read_text(Path::new(&path))?;
        let text = text.ok_or_else(|| vec![format!("Specified SLS {path} on local filesystem cannot be found.")])?;
        compile_template(session, &text, &path)
    })
}

fn template_text(args: TemplateText, cx: &Ctx) -> Result<Value> {
    args.ignored.check()?;
    args.common.applying(cx, &mut |session| compile_template(session, &args.tem, "<template-str>"))
}
