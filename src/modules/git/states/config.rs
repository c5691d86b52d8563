//! `git.config_set` and `git.config_unset`.

use super::fail;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::Observer;
use crate::modules::git::functions::{Caller, setting_values};
use crate::modules::git::system::Git;

states! {
    struct Scope {
        /// The repository's folder.
        repo: Option<String> = None,
        /// The user's own settings, in place of a repository's.
        global: bool = false,
        caller: Caller,
    }

    /// Have one of git's settings at a value.
    pub struct ConfigSet as "git.config_set", Reads {
        /// The setting, such as `user.name`.
        name: String,
        /// Its value.
        value: Option<String> = None,
        /// Several values: a list, or text with commas between.
        multivar: Value = None,
        scope: Scope,
    }

    /// Have some of git's settings removed.
    pub struct ConfigUnset as "git.config_unset", Reads {
        /// A regular expression for their whole names.
        name: String,
        /// Only the values that match this.
        value_regex: Option<String> = None,
        /// Remove several values of one setting.
        all: bool = false,
        scope: Scope,
    }
}

/// Git, and the option that names the file of settings.
type Settings = (Git, &'static str);

impl Scope {
    fn open(&self, host: &Observer) -> Result<Settings> {
        if !self.global && self.repo.as_ref().is_none_or(String::is_empty) {
            return fail("Non-global config options require the 'repo' argument to be set");
        }
        self.caller.for_settings(host, self.repo.as_deref(), self.global)
    }
}

impl ConfigSet {
    fn comment(&self, verb: &str, wanted: &[String]) -> String {
        let value = self.value.as_ref().map_or_else(|| Value::from_iter(wanted).repr(), |value| format!("'{value}'"));
        format!("{}'{}' {verb} {value}", if self.scope.global { "Global key " } else { "" }, self.name)
    }
}

impl State for ConfigSet {
    /// With the values before.
    type Plan = (Settings, Option<Vec<String>>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let wanted = setting_values(self.value.as_deref(), &self.multivar)?;
        let (git, scope) = self.scope.open(probe.host())?;
        let old = git.setting(scope, &self.name)?;
        if old.as_ref() == Some(&wanted) {
            return Ok(Check::Satisfied(self.comment("is already set to", &wanted)));
        }
        let comment = self.comment(if old.is_some() { "would be set to" } else { "would be added as" }, &wanted);
        let preview = Outcome::pending(comment, map! { "old" => old.clone(), "new" => wanted });
        Ok(Check::Change(((git, scope), old), preview))
    }

    fn apply(&self, ((git, scope), old): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let wanted = setting_values(self.value.as_deref(), &self.multivar)?;
        let failure = format!("Failed to set {}", self.comment("to", &wanted).replacen("Global", "global", 1));
        let set = git.set(cx.host(), scope, &self.name, &wanted, false);
        let (new, verb) = (git.setting(scope, &self.name)?, if old.is_some() { "was set to" } else { "was added as" });
        if new != old {
            *changes = map! { &self.name => map! { "old" => old, "new" => new.clone() } };
        }
        set.map_err(|error| error.at(&failure))?;
        if new.as_ref() == Some(&wanted) { Ok(self.comment(verb, &wanted)) } else { fail(failure) }
    }
}

impl ConfigUnset {
    fn matches(&self, (git, scope): &Settings) -> Result<Map> {
        let whole = format!("^{}$", self.name.trim_start_matches('^').trim_end_matches('$'));
        git.settings(scope, &whole, self.value_regex.as_deref())
    }
}

/// Those of the settings that have at least so many values, with these.
fn listed(settings: &Map, least: usize) -> String {
    let one = |(key, values): (&Value, &Value)| {
        let values: Vec<_> = values.as_list()?.iter().map(Value::to_string).collect();
        (values.len() >= least).then(|| format!("{key} ({})", values.join(", ")))
    };
    settings.iter().filter_map(one).collect::<Vec<_>>().join("; ")
}

impl State for ConfigUnset {
    /// With the values to remove.
    type Plan = (Settings, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let settings = self.scope.open(probe.host())?;
        let found = self.matches(&settings)?;
        if found.is_empty() {
            return Ok(Check::Satisfied("No matching keys are set".into()));
        }
        let several = listed(&found, 2);
        if !self.all && !several.is_empty() {
            let matched = match self.value_regex {
                Some(_) => "Multiple values are matched by value_regex for the following keys",
                None => "Multivar(s) matched by the key expression",
            };
            return fail(format!("{matched} (set 'all' to True to force removal): {several}"));
        }
        let preview = Outcome::pending(format!("{} key(s) would have value(s) unset", found.len()), found.clone());
        Ok(Check::Change((settings, found), preview))
    }

    fn apply(&self, (settings, found): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        for (key, values) in found {
            let unset = settings.0.unset(cx.host(), settings.1, &key.to_string(), self.value_regex.as_deref());
            unset.map_err(|error| error.at(format!("Failed to unset '{key}'")))?;
            changes.insert(key, values);
        }
        match listed(&self.matches(&settings)?, 1) {
            left if left.is_empty() => Ok("Value(s) successfully unset".into()),
            left => fail(format!("Failed to unset value(s): {left}")),
        }
    }
}
