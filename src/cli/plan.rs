//! `--plan-out` and `--plan`: a dry run that is saved, reviewed, and then applied where it still holds.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Arg, ValueHint};
use tempfile::NamedTempFile;

use super::evidence::{self, DRY_RUN};
use super::flags::{option, under};
use crate::base::config::Settings;
use crate::base::job::{Argument, HostResult, Request};
use crate::base::{Context, Error, ErrorKind, Map, Result, Value, json, map, text};
use crate::controller::{Job, Run};
use crate::engine::run::foresight::DIGEST;
use crate::engine::verdict;
use crate::master::audit::secrets;

pub const SAVE: &str = "ssh_plan_out";
pub const APPLY: &str = "ssh_plan";
const FORMAT: i32 = 1;

pub fn flags() -> Vec<Arg> {
    let save = option(SAVE, "plan-out", "FILE", "Make a dry run, and save it as a plan").conflicts_with(APPLY);
    let apply = option(APPLY, "plan", "FILE", "Change a host only if just the plan's changes are due there");
    under("Plans", [save, apply].map(|flag| flag.value_hint(ValueHint::FilePath)))
}

/// A plan that is being made.
pub struct Draft {
    path: PathBuf,
    file: NamedTempFile,
    head: Map,
    hosts: BTreeMap<String, Value>,
}

pub struct Plan {
    /// The target, the function and its arguments, unless they hold a secret.
    pub words: Option<Vec<String>>,
    pub target_type: String,
    digests: BTreeMap<String, Value>,
}

/// Comes before the job is read.
pub fn prepare(settings: &mut Settings) -> Result<Option<Plan>> {
    if settings.was_typed(SAVE) {
        settings.set(DRY_RUN, "true");
    }
    settings.path(APPLY)?.map(|path| Plan::read(&path)).transpose()
}

pub fn is_used(settings: &Settings) -> bool {
    [SAVE, APPLY].iter().any(|key| settings.get(key).is_some())
}

pub fn admit(request: &mut Request, settings: &Settings) -> Result<()> {
    if !evidence::applies_states(&request.function) {
        evidence::refuse(&[SAVE, APPLY], &request.function, settings)?;
    }
    request.arguments.extend(settings.was_typed(SAVE).then(|| Argument::named("plan", true)));
    Ok(())
}

impl Draft {
    /// One that could not be written fails now, before the job.
    pub fn open(job: &Job, words: &[String], settings: &Settings) -> Result<Option<Self>> {
        let Some(path) = settings.path(SAVE)? else { return Ok(None) };
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let file = NamedTempFile::new_in(folder).context(|| format!("cannot write {}", path.display()))?;
        let has_secret = secrets::describe(&job.describe()).contains(secrets::HIDDEN);
        let words = words.iter().filter(|word| !word.eq_ignore_ascii_case("test=true"));
        let head = map! {
            "version" => FORMAT, "made" => jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "command" => (!has_secret).then(|| words.collect::<Value>()), "target_type" => &job.target_type,
        };
        Ok(Some(Self { path, file, head, hosts: BTreeMap::new() }))
    }

    /// A host whose dry run has failed gets no plan.
    pub fn add(&mut self, result: &HostResult) {
        let changes = verdict::states(result).into_iter().filter(|state| !state.text(DIGEST).is_empty()).map(|state| {
            map! {
                "id" => &*state.id, "function" => &state.function, "comment" => state.text("comment"),
                "changes" => state.changes().cloned(), "digest" => state.text(DIGEST),
            }
        });
        self.hosts.extend(result.error.is_none().then(|| (result.id.clone(), changes.collect())));
    }

    pub fn finish(mut self) -> Result<()> {
        let hosts: Map = self.hosts.into_iter().map(|(id, changes)| (id.into(), changes)).collect();
        let style = json::Style { indent: Some(2), ..json::Style::default() };
        let text = json::to_string(&self.head.with("hosts", hosts.into()).into(), &style);
        let written = writeln!(self.file, "{text}").and_then(|()| Ok(self.file.persist(&self.path).map(drop)?));
        written.context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The digests are for the plan's file, not for the screen.
pub fn remove_digests(result: &mut HostResult) {
    if let Value::Map(reports) = &mut result.value {
        for report in reports.values_mut() {
            if let Value::Map(report) = report {
                report.shift_remove(DIGEST);
            }
        }
    }
}

impl Plan {
    fn read(path: &Path) -> Result<Self> {
        let stored = json::parse(&text::read_file(path)?).map_err(|error| error.at(path.display()))?;
        Self::of(&stored).ok_or_else(|| {
            Error::usage(format!("{} is not a plan of version {FORMAT}", path.display()))
                .hint("make one with --plan-out")
        })
    }

    fn of(stored: &Value) -> Option<Self> {
        stored.get("version").filter(|version| **version == FORMAT.into())?;
        let digests = |(id, changes): (&Value, &Value)| {
            let all: Option<Value> = changes.as_list()?.iter().map(|change| change.get("digest").cloned()).collect();
            Some((id.to_string(), all?))
        };
        Some(Self {
            words: stored.get("command")?.as_list().map(|words| words.iter().map(Value::to_string).collect()),
            target_type: stored.get("target_type")?.as_str()?.into(),
            digests: stored.get("hosts")?.as_map()?.iter().map(digests).collect::<Option<_>>()?,
        })
    }

    /// A host that the plan lacks is not contacted, unless it must be asked whether it is meant at all.
    pub fn hold(&self, run: &mut Run) {
        for host in &mut run.hosts {
            match self.digests.get(&host.host.id) {
                Some(digests) => host.arguments.push(Argument::named("plan", digests.clone())),
                None if host.undecided => host.arguments.push(Argument::named("plan", Value::List(Vec::new()))),
                None => {
                    let lack = Error::new(ErrorKind::Failed, "this host is not in the plan").hint("make a new one");
                    host.host.refusal.get_or_insert(lack);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_value, seeded};

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn only_a_plan_is_taken_for_one(hosts in any_value(), command in any_value()) {
            let is_plan = hosts.as_map().is_some_and(|all| all.values().all(|it| it.as_list().is_some_and(<[_]>::is_empty)));
            let stored = map! { "version" => FORMAT, "command" => command, "target_type" => "glob", "hosts" => hosts };
            prop_assert_eq!(Plan::of(&stored.into()).is_some(), is_plan);
        }
    }
}
