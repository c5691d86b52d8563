//! `debconf.*`: answers to the questions of Debian's packages.

use super::system::Answer;
use crate::base::value::merge;
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, Keywords, Rest, Url, functions};

functions! {
    /// Return each package's answers, as lists of question, type and value.
    struct GetSelections as "debconf.get_selections", Reads => get_selections {
        /// Include questions whose answer is empty.
        fetchempty: bool = true,
    }

    /// Return one package's answers, or None.
    struct Show as "debconf.show", Reads => show {
        /// The package.
        name: String,
    }

    /// Answer one question.
    struct Set as "debconf.set" => set {
        /// The package that asks.
        package: String,
        /// The question, such as `tzdata/Areas`.
        question: String,
        /// `string`, `boolean`, `select`, `multiselect` or `password`.
        r#type: String,
        /// The answer.
        value: String,
        /// More words of the answer.
        extra: Rest<String>,
    }

    /// Load a file of answers. Returns False if there is no such file.
    struct SetFile as "debconf.set_file" => set_file {
        /// A `salt://`, http(s) or local source.
        path: String,
        /// The source's environment.
        saltenv: String = "base",
    }

    /// Render a file of answers and load it. Returns False if there is no such file.
    struct SetTemplate as "debconf.set_template" => set_template {
        /// A `salt://`, http(s) or local source.
        path: String,
        /// The engine.
        template: String,
        /// The template's variables.
        context: Option<Map>,
        /// Variables that `context` overrides.
        defaults: Option<Map>,
        /// The source's environment.
        saltenv: String = "base",
        /// More variables.
        kwargs: Keywords,
    }
}

fn selections(cx: &Ctx, with_empty: bool) -> Result<Map> {
    let mut all = Map::new();
    for Answer { package, question, kind, value } in cx.host().debconf_answers()? {
        if (with_empty || !value.is_empty())
            && let Value::List(answers) = all.entry(package.into()).or_insert(Value::List(Vec::new()))
        {
            answers.push(vec![question, kind, value].into());
        }
    }
    Ok(all)
}

/// `false` if there is no such source.
pub fn load(cx: &Ctx, source: &str, saltenv: &str, engine: Option<&str>, variables: Map) -> Result<bool> {
    let url = Url::parse(source, saltenv)?;
    let Some(content) = cx.files.load(&url)? else { return Ok(false) };
    let lines = match engine {
        Some(engine) => cx.render_source(engine, &url, &content, saltenv, variables)?.into(),
        None => content.to_vec(),
    };
    cx.host().load_debconf_answers(lines).map(|()| true)
}

fn get_selections(args: GetSelections, cx: &Ctx) -> Result<Map> {
    selections(cx, args.fetchempty)
}

fn show(args: Show, cx: &Ctx) -> Result<Option<Value>> {
    Ok(selections(cx, true)?.swap_remove(args.name.as_str()))
}

fn set(args: Set, cx: &Ctx) -> Result<bool> {
    let value = [vec![args.value], args.extra.0].concat().join(" ");
    let answer = Answer { package: args.package, question: args.question, kind: args.r#type, value };
    cx.host().load_debconf_answers(answer.line()?).map(|()| true)
}

fn set_file(args: SetFile, cx: &Ctx) -> Result<bool> {
    load(cx, &args.path, &args.saltenv, None, Map::new())
}

fn set_template(args: SetTemplate, cx: &Ctx) -> Result<bool> {
    let variables =
        args.kwargs.into_map().into_iter().chain(merge::shallow(args.defaults.as_ref(), args.context.as_ref()));
    load(cx, &args.path, &args.saltenv, Some(&args.template), variables.collect())
}
