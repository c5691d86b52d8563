//! The `salt://` paths in the arguments of a function or a state.

use std::sync::Arc;

use crate::base::config::Settings;
use crate::base::job::Argument;
use crate::base::{Map, Result, Value};
use crate::engine::fileserver::{Allowed, with_folders_above};
use crate::engine::remote::CallContext;
use crate::engine::{Signature, Url, runtime};

/// For any other, a path means one file.
const TAKE_FOLDERS: [&str; 3] = ["cp.cache_dir", "cp.get_dir", "file.recurse"];
/// It renders a script that looks like a template, whatever its arguments say.
const ALWAYS_TEMPLATED: &str = "cmd.script_retcode";
/// What these hold is written or rendered, never fetched.
const NOT_SOURCES: [&str; 5] = ["contents", "context", "dataset", "defaults", "text"];

#[derive(PartialEq)]
pub struct Named {
    /// By name. They are kept only for a template.
    pub arguments: Map,
    /// Each an environment and a path.
    sources: Vec<(String, String)>,
    /// Where a path that names no environment may be looked for.
    pub saltenvs: Vec<String>,
    pub takes_folders: bool,
    pub is_templated: bool,
    pub context: Arc<CallContext>,
}

impl Named {
    pub fn of_state(function: &str, arguments: &Map, context: &Arc<CallContext>) -> Self {
        let signature = runtime::state_signature(function).unwrap_or(&Signature::UNKNOWN);
        Self::new(signature, arguments, vec![context.saltenv.clone()], context)
    }

    pub fn of_call(
        function: &str,
        arguments: &[Argument],
        configured_saltenv: &str,
        context: &Arc<CallContext>,
    ) -> Self {
        let signature = runtime::signature(function).unwrap_or(&Signature::UNKNOWN);
        let mut positions = signature.flattened().into_iter().take_while(|parameter| parameter.is_named());
        let mut by_name = Map::new();
        for (index, Argument { name, value, spelling }) in arguments.iter().enumerate() {
            let name = name.as_deref().or_else(|| Some(positions.next()?.name()));
            // A parameter for text gets what was typed.
            let typed = spelling.as_ref().filter(|_| value.as_list().is_none() && value.as_map().is_none());
            let typed = typed.filter(|_| !value.is_null()).map(Value::from);
            by_name.insert(name.map_or(index.into(), Into::into), typed.unwrap_or_else(|| value.clone()));
        }
        let saltenvs = match argument(signature, &by_name, "saltenv") {
            Some(saltenv) => vec![saltenv.to_string()],
            // Some functions go by the running state, and others by the settings.
            None => vec![context.saltenv.clone(), configured_saltenv.into()],
        };
        Self::new(signature, &by_name, saltenvs, context)
    }

    fn new(signature: &Signature, arguments: &Map, saltenvs: Vec<String>, context: &Arc<CallContext>) -> Self {
        let function = signature.names[0];
        // An extension may do anything with a path that it is given.
        let is_extension = function.is_empty() && arguments.values().any(|value| value.to_string().contains("salt://"));
        let is_templated =
            is_extension || function == ALWAYS_TEMPLATED || argument(signature, arguments, "template").is_some();
        let mut named = Self {
            arguments: if is_templated { arguments.clone() } else { Map::new() },
            sources: Vec::new(),
            saltenvs,
            takes_folders: is_extension || TAKE_FOLDERS.contains(&function),
            is_templated,
            context: context.clone(),
        };
        let may_be_source = |name: &Value| name.as_str().is_none_or(|name| !NOT_SOURCES.contains(&name));
        let values = arguments.iter().filter(|(name, _)| may_be_source(name)).map(|(_, value)| value);
        named.sources = values.flat_map(|value| named.sources_in(value)).collect();
        named
    }

    fn sources_in(&self, value: &Value) -> Vec<(String, String)> {
        match value {
            Value::List(items) => items.iter().flat_map(|item| self.sources_in(item)).collect(),
            Value::Map(map) => map.keys().chain(map.values()).flat_map(|item| self.sources_in(item)).collect(),
            Value::Str(text) => {
                // Some functions take a list with commas between its items.
                let texts = [text.as_str()].into_iter().chain(text.split(',').map(str::trim).filter(|it| it != text));
                // A script may be followed by its arguments.
                let texts = texts.chain(text.split_once(' ').filter(|_| !self.takes_folders).map(|(first, _)| first));
                texts.flat_map(|text| self.saltenvs.iter().filter_map(move |saltenv| served(text, saltenv))).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn allow(&self, allowed: &mut Allowed) {
        self.allow_each(&self.sources, allowed);
    }

    /// Allows what an argument came to when it was rendered.
    pub fn allow_rendered(&self, text: String, allowed: &mut Allowed) {
        self.allow_each(&self.sources_in(&text.into()), allowed);
    }

    fn allow_each(&self, sources: &[(String, String)], allowed: &mut Allowed) {
        for (saltenv, path) in sources {
            if self.takes_folders {
                allowed.add_folder(Some(saltenv), path);
            } else {
                allowed.add_file(saltenv, path);
            }
        }
    }

    pub fn sources(&self) -> &[(String, String)] {
        &self.sources
    }

    /// The environment and path of each source that is this file, or a folder that holds it.
    pub fn sources_of<'a>(&'a self, file: &'a str) -> impl Iterator<Item = &'a (String, String)> {
        let holds = move |folder: &str| self.takes_folders && with_folders_above(file).any(|above| above == folder);
        self.sources.iter().filter(move |(_, path)| path == file || holds(path))
    }
}

/// What it was given or else its default, unless that is empty.
fn argument(signature: &Signature, arguments: &Map, name: &str) -> Option<Value> {
    let default = || signature.flattened().into_iter().find(|parameter| parameter.name() == name)?.default_value();
    arguments.get(name).cloned().or_else(default).filter(Value::is_truthy)
}

fn served(text: &str, saltenv: &str) -> Option<(String, String)> {
    text.get(.."salt://".len()).filter(|scheme| scheme.eq_ignore_ascii_case("salt://"))?;
    let Ok(Url::Salt { saltenv, path }) = Url::parse(text, saltenv) else { return None };
    Some((saltenv, path))
}

/// The files and folders that every job may have.
pub fn extra_filerefs(settings: &Settings) -> Result<Vec<String>> {
    let Some(setting) = settings.get("extra_filerefs") else { return Ok(Vec::new()) };
    let entries = entries(&setting.list()?.into());
    match entries.iter().find(|entry| served(entry, "").is_none()) {
        Some(wrong) => Err(setting.fault(format_args!("has '{wrong}', which is not a salt:// path in file_roots"))),
        None => Ok(entries),
    }
}

/// A list, or text with commas between its items.
pub fn entries(value: &Value) -> Vec<String> {
    let texts = value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_str);
    texts.flat_map(|text| text.split(',')).map(str::trim).filter(|entry| !entry.is_empty()).map(Into::into).collect()
}

/// Unless it names an environment, it counts in all.
pub fn allow_extra(entry: &str, allowed: &mut Allowed) {
    if let Some((saltenv, path)) = served(entry, "") {
        allowed.add_folder(Some(saltenv.as_str()).filter(|name| !name.is_empty()), &path);
    }
}
