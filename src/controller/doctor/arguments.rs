//! One state of an SLS file: its function, its arguments and its sources.

use super::outline::{self, UNKNOWN, entries, items, literal};
use super::report::Report;
use super::templates::{File, is_defined, lacking};
use crate::base::yaml::Node;
use crate::base::{Error, Map, Value, map};
use crate::engine::compile::Chunk;
use crate::engine::extensions::Kind;
use crate::engine::run::{Function, misspelling};
use crate::engine::{Ctx, Url, registry};
use crate::modules::needs::{self, Gap};

/// What these hold is written or rendered, never fetched.
const NOT_SOURCES: [&str; 5] = ["contents", "context", "dataset", "defaults", "text"];

/// Returns the templates that it renders, each an environment and a path.
pub fn examine(
    cx: &Ctx,
    file: &File,
    id: &str,
    function: &str,
    (line, arguments): (usize, &[Node]),
    report: &mut Report,
) -> Vec<(String, String)> {
    report.count("states", 1);
    let given: Vec<_> = arguments.iter().flat_map(entries).filter(|(key, ..)| !key.contains(UNKNOWN)).collect();
    given
        .iter()
        .filter(|(key, ..)| !NOT_SOURCES.contains(key))
        .for_each(|(.., value)| sources(cx, file, value, function, report));
    if !is_defined(cx, Kind::States, function) {
        report.error_at(&file.shown, line, lacking(Kind::States, function));
        return Vec::new();
    }
    for word in arguments.iter().filter(|item| literal(item).is_some_and(|word| word.contains(':'))) {
        report.error_at(&file.shown, word.line, Error::config("an argument needs a space after its colon"));
    }
    let mut low = map! { "name" => id, "__env__" => &file.saltenv };
    low.extend(
        given.iter().filter(|(key, ..)| *key != "names").map(|(key, _, value)| ((*key).into(), value.to_value())),
    );
    // Another file may extend it with these.
    for parameter in
        registry::state(function).iter().flat_map(|entry| entry.signature.flattened()).filter(|it| it.is_required())
    {
        low.entry(parameter.name().into()).or_insert(UNKNOWN.to_string().into());
    }
    let (state, fun) = function.split_once('.').unwrap_or_default();
    let chunk = Chunk { state: state.into(), fun: fun.into(), id: id.into(), low, requisites: Vec::new() };
    let line_of =
        |name: &str| given.iter().find(|(key, ..)| name.split('=').next() == Some(key)).map_or(line, |it| it.1);
    for (name, error) in faults(cx, &chunk) {
        report.error_at(&file.shown, line_of(&name), error);
    }
    let place = |url| if let Url::Salt { saltenv, path } = url { Some((saltenv, path)) } else { None };
    needs::templates(&chunk, cx).into_iter().filter_map(place).collect()
}

/// Each with the argument that it is about.
fn faults(cx: &Ctx, chunk: &Chunk) -> Vec<(String, Error)> {
    let is_known =
        |low: &Map| !low.values().any(|value| value.to_string().contains(UNKNOWN) || value.repr().contains("\\ue000"));
    let gaps = match needs::of_state(chunk, cx) {
        Ok(gaps) => gaps,
        Err(error) if is_known(&chunk.low) => return vec![(String::new(), error.at(chunk.function()))],
        Err(_) => Vec::new(),
    };
    let function = Function::of(chunk).ok().filter(|_| !cx.may_be_extension(Kind::States, &chunk.function()));
    let gaps = gaps.into_iter().filter_map(|gap| match gap {
        Gap::Function(name) | Gap::State(name) => {
            (!name.contains(UNKNOWN)).then(|| (name.clone(), lacking(Kind::Modules, &name)))
        }
        Gap::Argument { function: owner, argument } => {
            let value = chunk.low.get(argument.split('=').next()?);
            let takes_it = function
                .as_ref()
                .is_some_and(|function| function.takes(argument.split('=').next().unwrap_or_default()));
            if takes_it && value.is_some_and(|value| value.to_string().contains(UNKNOWN)) {
                return None;
            }
            let error = match &function {
                Some(function) if !takes_it && owner == chunk.function() => {
                    function.refusal(chunk, std::slice::from_ref(&argument))
                }
                _ => Error::unsupported(format!("natron does not support '{argument}' in {owner}")),
            };
            Some((argument, error))
        }
    });
    let mut faults: Vec<_> = gaps.collect();
    let runs_as = chunk.low.get("runas").map_or("root".into(), Value::to_string);
    if let Some(user) = chunk.low.get("user").filter(|user| chunk.state == "cmd" && user.to_string() != runs_as) {
        let error = Error::config("Salt ignores `user` in a cmd state, and natron refuses it");
        faults.extend((!user.to_string().contains(UNKNOWN)).then(|| ("user".into(), error.hint("write `runas`"))));
    }
    let texts: Vec<_> = needs::templates(chunk, cx).iter().filter_map(|url| cx.files.load(url).ok()?).collect();
    let is_read = |word: &str| texts.iter().any(|text| memchr::memmem::find(text, word.as_bytes()).is_some());
    for suspect in function.iter().flat_map(|function| misspelling::suspects(chunk, function)) {
        let may_be_read = chunk.low.contains_key("template") && (texts.is_empty() || is_read(&suspect.typed));
        if !may_be_read && !faults.iter().any(|(name, _)| *name == suspect.typed) {
            faults.push((suspect.typed.clone(), suspect.error()));
        }
    }
    faults
}

/// Of a list of sources, one must exist.
fn sources(cx: &Ctx, file: &File, value: &Node, function: &str, report: &mut Report) {
    let written = items(value).iter().map(|item| entries(item).next().map(|(key, ..)| key).or(outline::text(item)));
    let Some(written) = written.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()) else { return };
    let is_missing = |address: &&str| {
        let address =
            if function.starts_with("cmd.") { address.split(' ').next().unwrap_or_default() } else { address };
        let Ok(Url::Salt { saltenv, path }) = Url::parse(address, &file.saltenv) else { return false };
        let is_there =
            cx.files.listing(&saltenv).is_ok_and(|it| it.has_file(&path) || it.has_dir(&path) || path.is_empty());
        !is_there
            && !address.contains([UNKNOWN, '\n', ','])
            && !cx.files.hash(&Url::Salt { saltenv, path }).is_ok_and(|it| it.is_some())
    };
    if written.iter().all(is_missing) {
        report.error_at(&file.shown, value.line, Error::config(format!("there is no source {}", written.join(" or "))));
    }
}
