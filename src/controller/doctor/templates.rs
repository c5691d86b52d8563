//! What any rendered file is checked for: its renderers, its syntax, its filters and the functions that it calls.

use super::outline::{self, Parts};
use super::report::Report;
use crate::base::yaml::Node;
use crate::base::{Cause, Error, Value, yaml};
use crate::engine::extensions::Kind;
use crate::engine::fileserver::FileRoots;
use crate::engine::{Ctx, registry};
use crate::modules::needs;
use crate::render::{self, Template};

#[derive(Clone)]
pub struct File {
    /// As findings name it.
    pub shown: String,
    pub saltenv: String,
    /// Below the root.
    pub path: String,
    pub text: String,
}

pub fn shown_path(files: &FileRoots, saltenv: &str, path: &str) -> Option<String> {
    files.local_path(saltenv, path).map(|file| relative(&file))
}

pub fn relative(file: &std::path::Path) -> String {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    file.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(&file).display().to_string()
}

/// What is to be done with a file after [`examine_pipe`].
pub enum Rendered {
    /// Its data as far as that is known, and its Jinja.
    Data(Node, String),
    Python,
    Unknown,
}

impl File {
    fn template(&self) -> Template<'_> {
        let Self { shown, saltenv, path, text } = self;
        Template { text, origin: shown, saltenv, path: Some(path), sls: Some(path), ..Template::default() }
    }
}

pub fn examine_pipe(cx: &Ctx, file: &File, tries_keys: bool, report: &mut Report) -> Rendered {
    let usual = cx.opts.get("renderer").and_then(Value::as_str).unwrap_or("jinja|yaml");
    let pipe = match render::pipe_of(cx, usual, &file.text) {
        Ok(pipe) => pipe,
        Err(error) => {
            report.error_at(&file.shown, 1, error);
            return Rendered::Unknown;
        }
    };
    let has = |names: &[&str]| pipe.iter().any(|name| names.contains(&name.as_str()));
    let has_jinja = has(&["jinja"]) && ["{{", "{%", "{#"].iter().any(|mark| file.text.contains(mark));
    let Parts { data, code } = if has_jinja {
        examine_jinja(cx, file, report)
    } else {
        Parts { data: file.text.clone(), code: String::new() }
    };
    if has(&["py", "pydsl", "pyobjects"]) {
        return if has_jinja { Rendered::Unknown } else { Rendered::Python };
    }
    if !pipe.iter().all(|name| ["jinja", "yaml", "json", "gpg", "nacl"].contains(&name.as_str()))
        || !has(&["yaml", "json"])
    {
        return Rendered::Unknown;
    }
    let is_encrypted = has(&["gpg", "nacl"]);
    // Jinja that only sets variables leaves the text as it is.
    let mut words = code.split("{%").skip(1).map(|tag| tag.trim_start_matches(['-', '+', ' ']).split(' ').next());
    let is_fixed = !data.contains(outline::UNKNOWN)
        && !code.contains("-%}")
        && words.all(|word| matches!(word, Some("set" | "from" | "import" | "do")));
    if is_fixed
        && has(&["yaml"])
        && let Err(error) = yaml::parse(&data, &file.shown)
    {
        let line = if let Some(Cause::YamlLine(line)) = error.cause { line } else { 0 };
        let place = format!("{}:{line}: ", file.shown);
        report.error_at(&file.shown, line, error.reworded(|message| message.trim_start_matches(&place).into()));
    } else if !has_jinja
        && (!is_encrypted || tries_keys)
        && let Err(error) = cx.render_data(&file.template())
    {
        report.error("", error);
    }
    Rendered::Data(outline::read(&data), code)
}

pub fn examine_jinja(cx: &Ctx, file: &File, report: &mut Report) -> Parts {
    render::jinja_faults(cx, &file.template())
        .into_iter()
        .for_each(|(line, error)| report.error_at(&file.shown, line, error));
    let parts = outline::split(&file.text);
    examine_calls(cx, file, &parts.code, false, report);
    parts
}

/// Whether natron has it, or a file of the tree spells it.
pub fn is_defined(cx: &Ctx, kind: Kind, name: &str) -> bool {
    let (module, function) = name.split_once('.').unwrap_or((name, ""));
    let is_built_in = if kind == Kind::States { registry::state(name).is_some() } else { registry::has_function(name) };
    is_built_in || cx.index().modules(kind, module).any(|file| file.may_define(function))
}

pub fn lacking(kind: Kind, name: &str) -> Error {
    let (what, near) = if kind == Kind::States {
        ("state", registry::near_states(name))
    } else {
        ("function", registry::near_functions(name))
    };
    let cure = format!("do without it, or put a module that has it in the tree's _{}", kind.name());
    Error::unsupported(format!("natron has no {what} {name}")).hint(near.unwrap_or(cure))
}

/// In Python, `salt.utils.x(` is an import and no call of a function.
pub fn examine_calls(cx: &Ctx, file: &File, code: &str, is_python: bool, report: &mut Report) {
    for (line, name) in needs::functions_named(code) {
        let is_spelled =
            |after: &str| ['"', '\''].iter().any(|quote| code.contains(&format!("{quote}{name}{quote}{after}")));
        let is_guarded = is_spelled(" in salt") || is_spelled(" not in salt") || is_spelled("] is defined");
        if !is_defined(cx, Kind::Modules, name) && !is_guarded && (!is_python || is_spelled("")) {
            report.error_at(&file.shown, line, lacking(Kind::Modules, name));
        }
    }
}
