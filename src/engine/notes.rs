//! Why a state ran, did not run or failed, where Salt's report does not say.
//!
//! Notes travel in the result, so they are masked and stored with it. Whoever prints it takes them out first.

use super::fileserver::Listing;
use super::{Ctx, Notes, Scope, Url};
use crate::base::text::nearest;
use crate::base::{Map, Value};

/// The key of a report's notes, a list of texts.
pub const KEY: &str = "__notes__";
/// The key of a failed state's `salt://` sources. A host over SSH cannot list the tree to see what was meant.
pub const SOURCES: &str = "__sources__";
/// In a list of errors, a note starts with this.
pub const HINT: &str = "hint: ";

impl Ctx<'_> {
    /// A run inside a state or a template takes none, since its result is data.
    pub fn takes_notes(&self, kind: Notes) -> bool {
        self.policy.notes >= kind && self.is_called_directly()
    }

    /// For the running state's report.
    pub fn note(&self, kind: Notes, text: impl FnOnce() -> Option<String>) {
        if let Some(text) = self.takes_notes(kind).then(text).flatten() {
            let mut scope: Scope = self.scope();
            scope.notes.push(text);
            self.set_scope(scope);
        }
    }
}

pub fn add(report: &mut Map, notes: Vec<String>) {
    if !notes.is_empty()
        && let Value::List(all) = report.entry(KEY.into()).or_insert(Value::List(Vec::new()))
    {
        all.extend(notes.into_iter().map(Value::from));
    }
}

/// For a map with a job's `return`, such as an event or a record of the job cache.
pub fn remove_from_return(function: Option<&Value>, record: &mut Map) {
    if function.and_then(Value::as_str).is_some_and(|name| name.starts_with("state.")) {
        record.get_mut("return").into_iter().for_each(remove);
    }
}

/// Leaves the result of a state function as Salt would have it.
pub fn remove(result: &mut Value) {
    let strip = |report: &mut Map| [KEY, SOURCES].into_iter().for_each(|key| drop(report.shift_remove(key)));
    match result {
        Value::List(errors) => errors.retain(|error| !error.as_str().is_some_and(|text| text.starts_with(HINT))),
        Value::Map(reports) => {
            strip(reports);
            reports.values_mut().for_each(|report| {
                if let Value::Map(report) = report {
                    strip(report)
                }
            });
        }
        _ => {}
    }
}

/// Turns each report's [`SOURCES`] into notes on those that look misspelt.
pub fn suggest_sources(reports: &mut Map, list: &mut dyn FnMut(&str) -> Option<Listing>) {
    let mut listings = std::collections::HashMap::new();
    for report in reports.values_mut() {
        let Value::Map(report) = report else { continue };
        let Some(Value::List(sources)) = report.shift_remove(SOURCES) else { continue };
        let suggest = |source: &Value| {
            let Url::Salt { saltenv, path } = Url::parse(source.as_str()?, "base").ok()? else { return None };
            let Listing { files, dirs, .. } = listings.entry(saltenv).or_insert_with_key(|it| list(it)).as_ref()?;
            let (path, known) = (path.trim_end_matches('/'), files.iter().chain(dirs).map(String::as_str));
            let elsewhere = || known.clone().find(|other| other.rsplit('/').next() == path.rsplit('/').next());
            let near =
                nearest(path, known.clone()).or_else(elsewhere).filter(|_| known.clone().all(|it| it != path))?;
            Some(format!("salt://{path} does not exist; did you mean salt://{near}?"))
        };
        add(report, sources.iter().filter_map(suggest).collect());
    }
}

/// For a path such as `db:pasword` that `data` lacks.
pub fn suggest_key(data: &Value, path: &str, delimiter: &str) -> Option<String> {
    let (mut here, mut meant) = (data, Vec::new());
    for part in path.split(delimiter) {
        let keys = here.as_map()?.keys().filter_map(Value::as_str);
        let key = if here.get(part).is_some() { part } else { nearest(part, keys)? };
        here = here.get(key)?;
        meant.push(key);
    }
    Some(format!("did you mean {}?", meant.join(delimiter)))
}
