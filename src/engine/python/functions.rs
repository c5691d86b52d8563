//! Finds and calls the functions that a tree defines.

use super::Definition;
use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::extensions::{Extension, Kind, TreeExtensions};
use crate::engine::remote::Question;
use crate::engine::small_thin::OWN_FOLDERS;
use crate::engine::{Ctx, Signature, allowed, registry};

fn is_built_in(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::Modules => registry::has_function(name),
        Kind::States => registry::state(name).is_some(),
        _ => false,
    }
}

pub(super) fn is_built_in_module(kind: Kind, module: &str) -> bool {
    let names = match kind {
        Kind::Modules => registry::function_names(),
        Kind::States => registry::state_names(),
        _ => Vec::new(),
    };
    names.iter().any(|name| name.split('.').next() == Some(module))
}

/// Whether a job may need it without naming it.
pub fn acts_unasked(file: &Extension) -> bool {
    matches!(file.kind, Kind::Grains | Kind::Sdb | Kind::Serializers)
        || file.reads_run
        || file.modules.iter().any(|module| is_built_in_module(file.kind, module))
}

impl Ctx<'_> {
    /// The files that may define `name`: a function, a module, or with no name anything. One of natron's own
    /// functions costs no Python unless a file spells it.
    pub(super) fn candidates(&self, kind: Kind, name: &str) -> Vec<Extension> {
        let (module, function) = name.split_once('.').unwrap_or((name, ""));
        let is_own = || if function.is_empty() { is_built_in_module(kind, module) } else { is_built_in(kind, name) };
        let may_lack =
            self.identity.extensions == TreeExtensions::OnRequest && matches!(kind, Kind::Modules | Kind::States);
        let index = if may_lack && !is_own() { self.whole_index() } else { self.index() };
        let may_replace = |file: &Extension| file.stem() == module || !allowed::has_own_file(kind, module);
        let may_have = |file: &&Extension| !is_built_in(kind, name) || (file.may_define(function) && may_replace(file));
        let found: Vec<_> = index.modules(kind, module).filter(may_have).cloned().collect();
        if let Some(host) = self.upstream.remote_host().filter(|_| kind == Kind::Modules && !found.is_empty()) {
            host.allow_extensions();
        }
        found
    }

    pub fn may_be_extension(&self, kind: Kind, name: &str) -> bool {
        let has_own_folders =
            || self.upstream.remote_host().is_some() && OWN_FOLDERS.iter().any(|key| self.opts.contains_key(*key));
        name.contains('.')
            && (!self.candidates(kind, name).is_empty() || (has_own_folders() && !is_built_in(kind, name)))
    }

    /// The file that messages about `name` speak of.
    pub(super) fn subject(&self, kind: Kind, name: &str) -> String {
        self.candidates(kind, name).first().map_or(name.into(), |file| file.origin.clone())
    }

    fn description(&self, kind: Kind, name: &str) -> Result<Value> {
        let key = (kind, name.to_owned());
        if let Some(known) = self.extensions.descriptions.borrow().get(&key) {
            return Ok(known.clone());
        }
        let description = if self.upstream.remote_host().is_some() && kind == Kind::Modules {
            self.ask_host(Question::Describe { name: name.into() })?
        } else {
            // Loading a module must not decide the job's status.
            let (retcode, arguments) = (self.retcode(), map! { "kind" => kind.name(), "name" => name });
            self.python(&self.subject(kind, name), "calls.describe", arguments)
                .inspect(|_| self.set_retcode(retcode))?
        };
        // A module that is still loading has no functions yet.
        if !self.extensions.is_running() {
            self.extensions.descriptions.borrow_mut().insert(key, description.clone());
        }
        Ok(description)
    }

    /// What [`Question::Describe`] asks.
    pub(in crate::engine) fn describe_function(&self, name: &str) -> Result<Value> {
        if self.may_be_extension(Kind::Modules, name) { self.description(Kind::Modules, name) } else { Ok(Value::Null) }
    }

    /// `None` unless the tree defines it. A module that might, but does not load, is an error.
    pub fn definition(&self, kind: Kind, name: &str) -> Result<Option<Definition>> {
        if !self.may_be_extension(kind, name) {
            return Ok(None);
        }
        Ok(Definition::of(name, &self.description(kind, name)?))
    }

    /// If the tree has a cause to give for a name that it lacks.
    pub fn why_absent(&self, kind: Kind, name: &str) -> Option<Error> {
        if crate::IS_SMALL_THIN {
            return None;
        }
        let description = self.may_be_extension(kind, name).then(|| self.description(kind, name).ok()).flatten();
        let reason = description.and_then(|it| Some(it.get("reason")?.as_str()?.to_owned()));
        let unknown = |message| Error::new(ErrorKind::UnknownFunction, message);
        reason.map(unknown).or_else(|| {
            let fault = self.index().fault.clone()?;
            Some(
                fault
                    .reworded(|why| format!("'{name}' is not available, and the tree's modules cannot be read: {why}")),
            )
        })
    }

    /// The tree's function, or else natron's.
    pub fn function_signature(&self, name: &str) -> Result<&'static Signature> {
        match self.definition(Kind::Modules, name)? {
            Some(definition) => Ok(definition.signature),
            None => Ok(&registry::function(name)?.signature),
        }
    }

    /// The tree's functions in one module, or with an empty name in all.
    pub fn extension_names(&self, kind: Kind, module: &str) -> Result<Vec<String>> {
        let Some(file) = self.candidates(kind, module).into_iter().next() else { return Ok(Vec::new()) };
        let names = self.python(&file.origin, "calls.names", map! { "kind" => kind.name(), "module" => module })?;
        Ok(names.as_list().unwrap_or_default().iter().map(Value::to_string).collect())
    }

    /// Calls a function that the tree must have.
    pub fn call_extension(&self, kind: Kind, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        match self.call_if_defined(kind, name, &arguments)? {
            Some((result, _)) => Ok(result),
            None => Err(self.why_absent(kind, name).unwrap_or_else(|| {
                Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available."))
                    .hint(format!("it would come from a file in the tree's _{}", kind.name()))
            })),
        }
    }

    /// Returns its result, and a map: all its `arguments` if it has changed any, and whether the result `is_tuple`.
    pub fn call_if_defined(&self, kind: Kind, name: &str, arguments: &[Argument]) -> Result<Option<(Value, Value)>> {
        let Some(Definition { signature, .. }) = self.definition(kind, name)? else { return Ok(None) };
        signature.note_secrets(arguments, &self.secrets);
        let (args, kwargs): (Vec<_>, Vec<_>) = arguments.iter().partition(|given| given.name.is_none());
        let answer = self.nested(|| {
            let is_the_job = kind == Kind::Modules && self.is_called_directly();
            let request = map! {
                "kind" => kind.name(),
                "name" => name,
                "args" => args.iter().map(|given| given.value.clone()).collect::<Value>(),
                "kwargs" => kwargs.iter().map(|given| (given.name.clone().into(), given.value.clone())).collect::<Map>(),
                "optional" => if is_the_job { self.published_keywords() } else { Map::new() },
            };
            self.python(&self.subject(kind, name), "calls.call", request)
        })?;
        let Value::List(answer) = answer else { return Err(Error::protocol("Python's answer is not a list")) };
        Ok(<[_; 2]>::try_from(answer).ok().map(Into::into))
    }

    /// What Salt adds to the keywords of a job's own function.
    pub fn published_keywords(&self) -> Map {
        match &self.identity.published {
            Some(job) => job.iter().map(|(name, value)| (format!("__pub_{name}").into(), value.clone())).collect(),
            None => map! {
                "__pub_fun" => &self.request.function,
                "__pub_pid" => self.host().own_pid(),
                "__pub_jid" => &self.request.jid,
                "__pub_tgt" => "salt-call",
            },
        }
    }
}
