//! A tree's states, and natron's own as Python calls them.

use super::Definition;
use super::functions::is_built_in_module;
use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::extensions::Kind;
use crate::engine::{Ctx, GLOBAL_ARGUMENTS, Mode, Outcome, allowed, registry};

/// These states use no function of the module that has their name.
const SELF_CONTAINED: [&str; 3] = ["module", "saltutil", "test"];

impl Ctx<'_> {
    /// `None` if natron's own state is to run, or there is none.
    pub fn python_state(&self, name: &str) -> Result<Option<Definition>> {
        if let Some(own) = self.definition(Kind::States, name)? {
            return Ok(Some(own));
        }
        let Some(replaced) = self.replaced_below(name)? else { return Ok(None) };
        let subject = self.subject(Kind::Modules, &replaced);
        let description = self.python(&subject, "states.provider_state", map! { "name" => name })?;
        Definition::of(name, &description).map(Some).ok_or_else(|| {
            Error::unsupported(format!("{subject} replaces {replaced}, which natron's {name} would not call"))
                .hint("if natron's own function will do, remove yours; if not, put the state in _states too")
        })
    }

    /// A function that Salt's state of this name might call, and that the tree replaces.
    fn replaced_below(&self, state: &str) -> Result<Option<String>> {
        let module = allowed::worker_of(state);
        let is_claimed = self.index().modules(Kind::Modules, module).next().is_some();
        if !is_claimed || SELF_CONTAINED.contains(&module) || registry::state(state).is_none() {
            return Ok(None);
        }
        for name in registry::function_names().into_iter().filter(|name| name.split('.').next() == Some(module)) {
            if self.definition(Kind::Modules, name)?.is_some() {
                return Ok(Some(name.into()));
            }
        }
        Ok(None)
    }

    /// Whether a `watch` on a state of this module may do more than order it.
    pub fn may_react_in_python(&self, module: &str) -> bool {
        let files = self.candidates(Kind::States, module);
        let is_unknown = || !is_built_in_module(Kind::States, module);
        files.iter().any(|file| file.may_define("mod_watch"))
            || (files.is_empty() && self.may_be_extension(Kind::States, &format!("{module}.mod_watch")) && is_unknown())
    }

    pub fn run_python_state(&self, name: &str, low: &Map, arguments: Vec<Argument>, mode: Mode) -> Result<Outcome> {
        self.secrets.add_arguments(&arguments);
        let kwargs: Map = arguments.into_iter().map(|given| (given.name.into(), given.value)).collect();
        let request = map! {
            "name" => name, "kwargs" => kwargs, "low" => low.clone(), "saltenv" => self.saltenv(),
            "is_reaction" => mode.reacting,
        };
        match self.nested(|| self.python(&self.subject(Kind::States, name), "states.run", request)) {
            Err(error) if error.kind == ErrorKind::Execution => Err(error.at("An exception occurred in this state")),
            report => Outcome::from_report(report?).map_err(|why| {
                Error::execution(format!("An exception occurred in this state: {name} {why}"))
                    .hint("a state returns a dict with name, result, changes and comment")
            }),
        }
    }

    /// `__states__["file.managed"](...)`
    pub(super) fn run_built_in_state(&self, name: &str, mut arguments: Vec<Argument>) -> Result<Value> {
        let given = |key| arguments.iter().find(|it| it.name.as_deref() == Some(key)).map(|it| it.value.clone());
        let reacting = name.strip_suffix("mod_watch");
        let usual = if name.starts_with("service.") { "running" } else { "run" };
        let name = reacting.map_or(name.into(), |module| format!("{module}{}", given("sfun").unwrap_or(usual.into())));
        let entry = registry::state(&self.built_in_name(&name)?)
            .ok_or_else(|| Error::unsupported(format!("natron has no state {name}")))?;
        self.require_state(&name)?;
        let shown_name = given("name").or_else(|| Some(arguments.first()?.value.clone()));
        // States pass their own keywords on, and Salt's functions ignore the runner's.
        let declared = entry.signature.flattened();
        let is_runners = |key: &str| key.starts_with("__") || GLOBAL_ARGUMENTS.contains(&key);
        let is_dry_run = self.is_dry_run() || given("test") == Some(true.into());
        // Salt's states all start with `name`, even those that have no use for it.
        if given("name").is_none() && !arguments.is_empty() && declared.first().is_none_or(|it| it.name() != "name") {
            arguments[0].name.get_or_insert_with(|| "name".into());
        }
        arguments.retain(|it| {
            it.name.as_deref().is_none_or(|key| !is_runners(key) || declared.iter().any(|it| it.name() == key))
        });
        let mode = Mode { dry_run: is_dry_run, reacting: reacting.is_some() };
        let Outcome { result, comment, changes, extra } = entry.run(arguments, self, mode, &|| Ok(()))?;
        let mut report = map! { "name" => shown_name, "result" => result, "changes" => changes, "comment" => comment };
        report.extend(extra);
        Ok(report.into())
    }
}
