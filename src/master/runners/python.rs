//! The tree's `_runners`, and the runners that reach functions for them.

use super::context::on_master;
use super::{Entry, Run, Runner};
use crate::base::job::{Argument, Request, new_jid};
use crate::base::{Map, Result, Value, map};
use crate::engine::extensions::Kind;
use crate::engine::{Ignored, Keywords, OneOrMany, Rest, Seconds, args, runtime};
use crate::master::audit;
use crate::master::client::Client;
use crate::master::order::Job;

pub(super) const RUNNERS: &[Entry] = &[
    Entry::of::<Execute>(),
    Entry::of::<Local>(),
    Entry::of::<SdbGet>(),
    Entry::of::<Sync>(),
    Entry::of::<UpdateMine>(),
];

args! {
    /// Run a function on minions, and return their results. It fails unless there are some, and all succeed.
    struct Execute as "salt.execute" {
        /// Which minions.
        tgt: Value,
        /// The function.
        fun: String,
        /// Its arguments.
        arg: OneOrMany<Value> = None,
        /// How long minions have to answer.
        timeout: Option<Seconds> = None,
        /// The kind of target.
        tgt_type: String = "glob",
        /// The function's keywords.
        kwarg: Option<Map> = None,
    }

    /// Have minions run their `mine_functions` now.
    struct UpdateMine as "mine.update" {
        /// Which minions.
        tgt: Value,
        /// The kind of target.
        tgt_type: String = "glob",
        /// Drop their other entries.
        clear: bool = false,
        /// These, in place of their own.
        mine_functions: Value = None,
    }

    /// Run a function on this machine, with the master's settings.
    struct Local as "salt.cmd" {
        /// The function.
        fun: String,
        /// Its arguments.
        args: Rest<Value>,
        /// Its keywords.
        kwargs: Keywords,
    }

    /// Return the value at an `sdb://` address.
    struct SdbGet as "sdb.get" {
        /// `sdb://PROFILE/KEY`, where the master's settings have the profile.
        uri: String,
    }

    /// Copy nothing, and say so: the master reads its extensions from the tree each time.
    struct Sync as "saltutil.sync_all" | "saltutil.sync_runners" | "saltutil.sync_pillar" | "saltutil.sync_modules"
        | "saltutil.sync_utils" | "saltutil.sync_roster" | "saltutil.sync_tops" | "saltutil.sync_renderers"
        | "saltutil.sync_sdb" | "saltutil.sync_serializers" | "saltutil.sync_states" | "saltutil.sync_grains"
        | "saltutil.sync_returners" | "saltutil.sync_output" | "saltutil.sync_proxymodules" | "saltutil.sync_wheel"
        | "saltutil.sync_engines" | "saltutil.sync_thorium" | "saltutil.sync_queues" | "saltutil.sync_cache"
        | "saltutil.sync_fileserver" | "saltutil.sync_clouds" | "saltutil.sync_eauth_tokens" | "saltutil.sync_executors"
        | "saltutil.sync_wrapper" {
        _saltenv: Ignored = None,
    }
}

/// `None` unless the tree defines it.
pub(super) fn call(name: &str, arguments: &[Argument], is_built_in: bool, run: &mut Run) -> Result<Option<Value>> {
    // As for any built-in function, git's remotes are then taken as they are.
    let function = if is_built_in { "test.ping" } else { name };
    let request = Request { jid: new_jid(), function: function.into(), arguments: Vec::new() };
    on_master(run, &request, |cx| {
        let (module, function) = name.split_once('.').unwrap_or((name, ""));
        if is_built_in && !cx.index().modules(Kind::Runners, module).any(|file| file.may_define(function)) {
            return Ok(None);
        }
        let Some((mut answer, _)) = cx.call_if_defined(Kind::Runners, name, arguments)? else {
            return cx.why_absent(Kind::Runners, name).filter(|_| !is_built_in).map_or(Ok(None), Err);
        };
        cx.secrets.masker().value(&mut answer);
        Ok(Some(answer))
    })
}

impl Runner for Execute {
    fn run(self, run: &mut Run) -> Result<Value> {
        let mut client = Client::new(&run.settings)?;
        client.timeout = self.timeout.map_or(client.timeout, |time| time.0);
        let named = self.kwarg.into_iter().flatten().map(|(name, value)| Argument::named(&name.to_string(), value));
        let arguments = self.arg.0.into_iter().map(Argument::positional).chain(named).collect();
        let results = client.follow(Job::new(self.tgt, &self.tgt_type).calling(&self.fun, arguments))?;
        run.has_failed |= results.is_empty() || results.iter().any(|result| result.error.is_some());
        Ok(Value::Map(
            results.into_iter().map(|it| (it.id.into(), it.retcode.map_or(false.into(), |_| it.value))).collect(),
        ))
    }
}

impl Runner for UpdateMine {
    fn run(self, run: &mut Run) -> Result<Value> {
        let Self { tgt, tgt_type, clear, mine_functions } = self;
        let kwarg = Some(map! { "clear" => clear, "mine_functions" => mine_functions });
        Execute { tgt, fun: "mine.update".into(), arg: OneOrMany(Vec::new()), timeout: None, tgt_type, kwarg }.run(run)
    }
}

impl Runner for Local {
    fn run(self, run: &mut Run) -> Result<Value> {
        let arguments = self.args.0.into_iter().map(Argument::positional).chain(self.kwargs.0).collect();
        let request = Request { jid: new_jid(), function: self.fun, arguments };
        audit::refuse_if_read_only(&run.settings, "salt.cmd")?;
        on_master(run, &request, |cx| {
            let done = runtime::conclude(cx, cx.call_named(&request.function, request.arguments.clone()))?;
            cx.set_retcode(done.retcode);
            Ok(done.value)
        })
    }
}

impl Runner for SdbGet {
    fn run(self, run: &mut Run) -> Result<Value> {
        on_master(run, &Request::own("sdb.get"), |cx| cx.sdb_get(&self.uri))
    }
}

impl Runner for Sync {
    fn run(self, run: &mut Run) -> Result<Value> {
        on_master(run, &Request::own("saltutil.sync"), |cx| {
            cx.index().fault.clone().map_or(Ok(Value::List(Vec::new())), Err)
        })
    }
}
