//! `state.orchestrate` and its kin: the state engine on this machine, whose `salt.*` states work on other hosts.

use super::context::OnMaster;
use super::{Entry, Run, Runner};
use crate::base::config::Use;
use crate::base::job::{Argument, Request, Return};
use crate::base::{Map, Result, Value, map};
use crate::engine::grains::HostGrains;
use crate::engine::orchestrator::{Orchestrator, Step};
use crate::engine::{Identity, Ignored, JobPolicy, Keywords, OneOrMany, Unsupported, args, runtime};
use crate::host::process::refuse_if_stopped;
use crate::master::audit;
use crate::pki::MasterKeys;

pub(super) const RUNNERS: &[Entry] = &[
    Entry::of::<Orchestrate>(),
    Entry::of::<ShowSls>(),
    Entry::of::<Single>(),
    Entry::of::<High>(),
    Entry::of::<OverSsh>(),
    Entry::of::<super::manage::SafeAccept>(),
];

args! {
    struct Files {
        /// SLS names, with commas between them.
        mods: Value,
        /// Their environment.
        saltenv: Option<String> = None,
        /// Report what would change, and change nothing.
        test: Value = None,
    }

    struct Pillar {
        /// Values to merge over the pillar of the orchestration.
        pillar: Option<Map> = None,
        /// The environment of that pillar.
        pillarenv: Option<String> = None,
        _pillar_enc: Unsupported = None,
    }

    /// Apply SLS files whose states run states and functions on hosts, in order.
    struct Orchestrate as "state.orchestrate" | "state.orch" | "state.sls" {
        files: Files,
        /// SLS names or IDs to leave out.
        exclude: Value = None,
        pillar: Pillar,
        _orchestration_jid: Ignored = None,
    }

    /// Show such files as rendered.
    struct ShowSls as "state.orchestrate_show_sls" | "state.orch_show_sls" {
        files: Files,
        _queue: Ignored = false,
        pillar: Pillar,
    }

    /// Apply one such state.
    struct Single as "state.orchestrate_single" {
        /// The state function.
        fun: String,
        /// Its name.
        name: String,
        /// Its arguments, and `test`.
        kwargs: Keywords,
    }

    /// Apply such states, given as data.
    struct High as "state.orchestrate_high" {
        /// The states.
        data: Map,
        /// `test` and `pillar`.
        kwargs: Keywords,
    }

    /// Run a function on the roster's hosts. One that fails, fails the command.
    struct OverSsh as "ssh.cmd" {
        /// Which hosts.
        tgt: Value,
        /// The function.
        fun: String,
        /// Its arguments.
        arg: OneOrMany<Value> = None,
        _timeout: Ignored = None,
        /// The kind of target.
        tgt_type: String = "glob",
        /// The function's keywords.
        kwarg: Option<Map> = None,
    }
}

/// Whether the runner may take long, use the roster, and be stopped halfway.
pub fn is_orchestration(name: &str) -> bool {
    RUNNERS.iter().any(|entry| entry.signature.names.contains(&name))
}

fn named(all: Map) -> Vec<Argument> {
    all.into_iter()
        .filter(|it| !it.1.is_null())
        .map(|(name, value)| Argument::named(&name.to_string(), value))
        .collect()
}

impl Files {
    fn arguments(self, Pillar { pillar, pillarenv, .. }: Pillar) -> Vec<Argument> {
        let Self { mods, saltenv, test } = self;
        named(
            map! { "mods" => mods, "saltenv" => saltenv, "test" => test, "pillar" => pillar, "pillarenv" => pillarenv },
        )
    }
}

/// The function's answer under the master's id. A run that is stopped still says how far it got.
fn run_states(run: &mut Run, function: &str, mut arguments: Vec<Argument>) -> Result<Map> {
    let (settings, mut upstream) = (&*run.settings, OnMaster::new(run)?);
    settings.admit(&[Use::Jobs, Use::States, Use::Files, Use::Pillar])?;
    upstream.id = MasterKeys::id_of(settings)?;
    // The machine's run lock is for its own minion, which may be among the hosts.
    arguments.push(Argument::named("concurrent", true));
    let request = Request { jid: run.jid.clone(), function: function.into(), arguments };
    let (read_only, id) = (audit::is_read_only(settings)?, upstream.id.clone());
    let identity = Identity {
        opts: settings.to_opts().with("id", (&id).into()).with("__role", "master".into()),
        policy: JobPolicy { read_only, is_on_master: true, reports_progress: true, ..JobPolicy::default() },
        id: id.clone(),
        ..Identity::default()
    };
    let outcome = runtime::with_context(&request, &identity, &HostGrains::new(&identity), &upstream, |cx| {
        runtime::conclude(cx, cx.call(function, request.arguments.clone()))
    });
    let (value, has_failed) = match (outcome, refuse_if_stopped()) {
        (_, Err(stopped)) => (upstream.progress.results(&stopped.message, true).ok_or(stopped)?, true),
        (outcome, _) => outcome.map(|Return { value, retcode, .. }| (value, retcode != 0))?,
    };
    drop(upstream);
    run.has_failed |= has_failed;
    Ok(map! { id => value })
}

impl Runner for Orchestrate {
    fn run(self, run: &mut Run) -> Result<Value> {
        let arguments = [self.files.arguments(self.pillar), named(map! { "exclude" => self.exclude })].concat();
        let data = run_states(run, "state.sls", arguments)?;
        Ok(map! { "data" => data, "outputter" => "highstate", "retcode" => i32::from(run.has_failed) }.into())
    }
}

impl Runner for ShowSls {
    fn run(self, run: &mut Run) -> Result<Value> {
        run_states(run, "state.show_sls", self.files.arguments(self.pillar)).map(Into::into)
    }
}

impl Runner for Single {
    fn run(self, run: &mut Run) -> Result<Value> {
        run.returns_of = Some("state.single".into());
        let arguments = [named(map! { "fun" => self.fun, "name" => self.name }), self.kwargs.0].concat();
        run_states(run, "state.single", arguments).map(Into::into)
    }
}

impl Runner for High {
    fn run(self, run: &mut Run) -> Result<Value> {
        run.returns_of = Some("state.sls".into());
        run_states(run, "state.high", [named(map! { "data" => self.data }), self.kwargs.0].concat()).map(Into::into)
    }
}

impl Runner for OverSsh {
    fn run(self, run: &mut Run) -> Result<Value> {
        let positional = self.arg.0.into_iter().map(Argument::positional);
        let arguments = positional.chain(named(self.kwarg.unwrap_or_default())).collect();
        let (target, target_type, function) = (self.tgt, self.tgt_type, self.fun);
        let step = Step { target, target_type, function, arguments, is_over_ssh: true, ..Step::default() };
        let results = run.run_step(&step)?;
        run.has_failed |= results.hosts.is_empty() || results.hosts.iter().any(|result| result.error.is_some());
        let entry = |result: crate::base::job::HostResult| {
            let (id, retcode) = (result.id, result.retcode.unwrap_or(1));
            let facts = map! { "id" => &id, "jid" => results.jid.as_ref(), "fun" => &step.function };
            (id.into(), facts.with("retcode", retcode.into()).with("return", result.value).into())
        };
        Ok(Value::Map(results.hosts.into_iter().map(entry).collect()))
    }
}
