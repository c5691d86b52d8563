//! Helpers that several modules share.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, FromArgument, OneOrMany, Outcome, Probe, args};
use crate::host::{Observer, Reply, Tool};

/// For the functions that answer a failure with `False`, as Salt's do. The reason goes to the log, and the job fails.
pub fn succeeded(cx: &Ctx, result: Result<()>) -> bool {
    let Err(error) = result else { return true };
    log::error!("{error}");
    if cx.is_called_directly() {
        cx.set_retcode(1);
    }
    false
}

/// For a state whose program, server or user may yet come from an earlier state. A real run fails with the error.
pub fn not_yet_known<Plan>(error: &Error) -> Check<Plan> {
    let preview = Outcome::pending(format!("What it would do is not known: {}", error.message), Map::new());
    Check::Unmet { why: error.to_string(), preview }
}

/// The report of a state that only looks, with what it saw.
pub fn observed<Plan>(result: bool, comment: String, data: Value) -> Check<Plan> {
    Check::Settled(Outcome { extra: Map::new().with("data", data), ..Outcome::settled(result, comment, Map::new()) })
}

/// A tool's end as `cmd.run_all` gives it. A failure fails the job.
pub fn report_of(cx: &Ctx, reply: &Reply) -> Map {
    let Reply { pid, status, stdout, stderr, .. } = reply;
    let report =
        map! { "pid" => *pid, "retcode" => *status, "stdout" => stdout.trim_end(), "stderr" => stderr.trim_end() };
    if reply.succeeded() || !cx.is_called_directly() { report } else { cx.failing(report) }
}

/// What a state's `check` has looked up. If that failed, the check ends with [`not_yet_known`].
macro_rules! known {
    ($result:expr) => {
        match $result {
            Ok(known) => known,
            Err(error) => return Ok($crate::modules::common::not_yet_known(&error)),
        }
    };
}
pub(super) use known;

/// Makes a state that does nothing until something that it watches changes, and then acts as the state in its field.
macro_rules! waiting {
    ($state:ty, $field:ident: $acting:ty) => {
        impl State for $state {
            type Plan = <$acting as State>::Plan;
            const REACTS: bool = true;

            fn check(&self, _: &Probe) -> Result<Check<Self::Plan>> {
                Ok(Check::Satisfied(String::new()))
            }

            fn check_reaction(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
                self.$field.check(probe)
            }

            fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
                self.$field.apply(plan, cx, changes)
            }

            fn sources(&self) -> Vec<String> {
                self.$field.sources()
            }
        }
    };
}
pub(super) use waiting;

/// A map from names with spaces between them, and a value for each.
pub fn named(names: &str, values: impl IntoIterator<Item: Into<Value>>) -> Map {
    names.split(' ').map(Value::from).zip(values.into_iter().map(Into::into)).collect()
}

/// The second word that `PROGRAM --version` prints.
pub fn version(cx: &Ctx, program: &str) -> Result<Option<String>> {
    Ok(cx.host().query(Tool::new(program).args(["--version"]))?.checked()?.split_whitespace().nth(1).map(Into::into))
}

/// All that is below `top`, down to `levels`, with each folder before its content. No link is followed.
pub fn walk(host: &Observer, top: &Path, levels: Option<u32>) -> Result<Vec<(PathBuf, Metadata)>> {
    let (mut all, mut pending) = (Vec::new(), vec![(top.to_owned(), 0)]);
    while let Some((folder, depth)) = pending.pop() {
        if levels.is_none_or(|levels| depth < levels) && host.is_dir(&folder) {
            let mut children = host.children(&folder)?;
            children.sort_by_key(|(_, info)| info.is_dir());
            let folders = children.iter().rev().filter(|(_, info)| info.is_dir());
            pending.extend(folders.map(|(path, _)| (path.clone(), depth + 1)));
            all.extend(children);
        }
    }
    Ok(all)
}

/// Empty if there is no such grain.
pub fn text_grain(probe: &Probe, name: &str) -> Result<String> {
    Ok(probe.grain(name, ":")?.map(|grain| grain.to_string()).unwrap_or_default())
}

/// A module's setting, from the minion's configuration or else the pillar.
pub fn option(probe: &Probe, name: &str) -> Result<Value> {
    match probe.opts().get(name) {
        Some(value) => Ok(value.clone()),
        None => Ok(probe.pillar()?.get(name).cloned().unwrap_or_default()),
    }
}

/// A value for which empty text and `False` mean the same as leaving it out, as templates often give them.
pub struct Given<T>(pub Option<T>);

impl<T: FromArgument> FromArgument for Given<T> {
    const KIND: &'static str = T::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let is_blank = !value.is_truthy() && !matches!(value, Value::Int(_));
        if is_blank { Ok(Self(None)) } else { T::from_argument(value, spelling).map(|given| Self(Some(given))) }
    }
}

/// On, off, or left as it is. Empty text and `None`, which a template writes for a missing value, leave it.
pub struct Toggle(pub Option<bool>);

impl FromArgument for Toggle {
    const KIND: &'static str = bool::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let is_missing = matches!(value.as_str(), Some("" | "None"));
        if is_missing { Ok(Self(None)) } else { Option::from_argument(value, spelling).map(Self) }
    }
}

/// A list of names, or text with commas between them.
pub struct Names(pub Vec<String>);

impl FromArgument for Names {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        match value {
            Value::Str(text) => Ok(Self(text.split(',').filter(|name| !name.is_empty()).map(Into::into).collect())),
            Value::Bool(false) => Ok(Self(Vec::new())),
            other => OneOrMany::from_argument(other, spelling).map(|names| Self(names.0)),
        }
    }
}

args! {
    pub struct Named {
        /// The user's name.
        pub name: String,
    }
}

/// A note with the old and the new value of each key that both have.
pub fn old_and_new(old: &Map, new: &Map) -> Option<String> {
    let line = |(key, new): (&Value, &Value)| Some(format!("{key}: {} -> {}", old.get(key)?.repr(), new.repr()));
    let lines: Vec<_> = new.iter().filter(|(key, _)| key.as_str() != Some("passwd")).filter_map(line).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}
