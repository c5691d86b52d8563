//! `debconf.*`: answers to the questions of Debian's packages.

use crate::engine::{Ctx, Entry, Keywords, Rest, Url, args};
use crate::host::debconf::Answer;
use crate::value::{Map, Result, Value, merge};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<GetSelections>(),
    Entry::of::<Show>(),
    Entry::of::<Set>(),
    Entry::of::<SetFile>(),
    Entry::of::<SetTemplate>(),
];

args! {
    /// Return each package's answers, as lists of question, type and value.
    struct GetSelections as "debconf.get_selections", Reads {
        /// Include questions whose answer is empty.
        fetchempty: bool = true,
    }

    /// Return one package's answers, or None.
    struct Show as "debconf.show", Reads {
        /// The package.
        name: String,
    }

    /// Answer one question.
    struct Set as "debconf.set" {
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
    struct SetFile as "debconf.set_file" {
        /// A `salt://`, http(s) or local source.
        path: String,
        /// The source's environment.
        saltenv: String = "base",
    }

    /// Render a file of answers and load it. Returns False if there is no such file.
    struct SetTemplate as "debconf.set_template" {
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

functions! {
    GetSelections(it, cx) => selections(cx, it.fetchempty)?,
    Show(it, cx) => selections(cx, true)?.swap_remove(it.name.as_str()),
    Set(it, cx) => {
        let value = [vec![it.value], it.extra.0].concat().join(" ");
        let answer = Answer { package: it.package, question: it.question, kind: it.r#type, value };
        cx.host().load_debconf_answers(answer.line()?).map(|()| true)?
    },
    SetFile(it, cx) => load(cx, &it.path, &it.saltenv, None, Map::new())?,
    SetTemplate(it, cx) => {
        let variables = it.kwargs.into_map().into_iter().chain(merge::shallow(it.defaults.as_ref(), it.context.as_ref()));
        load(cx, &it.path, &it.saltenv, Some(&it.template), variables.collect())?
    },
}
