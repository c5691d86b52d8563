//! `natron undo`: chooses the hosts and the run, and has `state.undo` revert it.

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::flags::{self, switch, under};
use super::{call, evidence, exec, hosts, login, prompt, screen, ssh};
use crate::base::config::{Role, Settings};
use crate::base::job::{self, HostResult, Request};
use crate::base::{Error, Result, Value};
use crate::engine::{undo, verdict};
use crate::master::client::Client;
use crate::roster;

const EXAMPLES: &str = "Examples:
  natron undo 'web*' test=True
  natron undo 'web*'
  natron undo web1 20270101120000123456 --force
  natron undo --minions '*' --runs
  natron undo --local";

pub fn define() -> Command {
    let own = [
        switch("undo_force", "force", "Also overwrite what has changed since the run"),
        switch("undo_list", "runs", "List the runs that have a journal").conflicts_with("undo_force"),
        switch("undo_minions", "minions", "Target this master's minions, not the roster's hosts"),
        switch("local", "local", "Undo a run on this machine; give no target").conflicts_with("undo_minions"),
        evidence::dry_run_flag(),
    ];
    Command::new("undo")
        .about("Revert a run that was made with --undoable")
        .after_help(EXAMPLES)
        .arg(Arg::new("TARGET").required_unless_present("local").help("The hosts"))
        .arg(Arg::new("JID").help("The run. By default, the newest that has changed any of them and is not undone"))
        .arg(Arg::new("ARGUMENT").action(ArgAction::Append).help("test=True or force=True"))
        .args(under("Undo", own))
        .args(hosts::target_flags())
        .args([hosts::roster_flags(), hosts::login_flags(), ssh::definition::pace(), evidence::flags()].concat())
        .args(flags::output())
        .args(ssh::definition::output())
        .args(flags::configuration())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let mut words = exec::words(matches, &["TARGET", "JID", "ARGUMENT"]);
    words.extend(matches.get_flag("undo_force").then(|| "force=True".into()));
    let function = if matches.get_flag("undo_list") { undo::LIST } else { undo::UNDO };
    if matches.get_flag("local") {
        let mut settings = flags::settings(matches, "salt-call", Role::Minion)?;
        settings.set("retcode_passthrough", "true");
        return call::run_function(Some(function), &words, settings);
    }
    let (target, mut settings) = (words.remove(0), flags::settings(matches, "salt-ssh", Role::Master)?);
    let is_for_minions = matches.get_flag("undo_minions") || has_only_minions(&settings)?;
    if !is_for_minions {
        prompt::gather_passwords(&mut settings)?;
    }
    let mut only = None;
    if function == undo::UNDO && words.iter().all(|word| word.contains('=') && !word.starts_with("jid=")) {
        let lists = match is_for_minions {
            true => login::client(&settings)?.ask(undo::LIST, exec::job::target(&target, &settings)?)?,
            false => ssh::ask(&target, undo::LIST, &settings)?,
        };
        let (jid, ids) = newest_run(&lists)?;
        screen::say(&format!("The newest run that is not undone is {jid}, on {} of {} hosts.", ids.len(), lists.len()));
        words.insert(0, jid);
        only = Some(ids);
    }
    if is_for_minions {
        let job = exec::job::read([vec![target, function.into()], words].concat(), &settings)?;
        return exec::run_job(only.map(|ids| job.narrowed(&ids)).unwrap_or(job), &settings);
    }
    let arguments = evidence::arguments(function, &words, &settings)?;
    let request = Request { jid: job::new_jid(), function: function.into(), arguments };
    ssh::run_function(&target, request, only.as_deref(), &settings)
}

fn has_only_minions(settings: &Settings) -> Result<bool> {
    let is_named = ["roster", "roster_file"].iter().any(|key| settings.get(key).is_some());
    Ok(!is_named && !roster::file_path(settings)?.exists() && Client::new(settings)?.has_socket())
}

/// One run for all: left to itself, a host that had no part in it would undo an older one.
fn newest_run(lists: &[HostResult]) -> Result<(String, Vec<String>)> {
    let text = |run: &Value, key| run.get(key).map(Value::to_string).unwrap_or_default();
    let mut open = Vec::new();
    for result in lists {
        let runs = result.value.as_list().filter(|_| result.error.is_none()).unwrap_or_default().iter();
        let runs = runs.filter(|run| !["undone", "no changes"].contains(&&*text(run, "status")));
        open.extend(runs.map(|run| (text(run, "started"), text(run, "jid"), &result.id)));
    }
    let newest = open.iter().max().map(|(_, jid, _)| jid.clone());
    if let Some(silent) = lists.iter().find(|result| result.error.is_some()) {
        let why =
            format!("{} cannot say which run is its newest: {}", silent.id, verdict::cause(silent).unwrap_or_default());
        let known = newest.map(|jid| format!("; the others' is {jid}")).unwrap_or_default();
        return Err(Error::execution(why).hint(format!("name the run after the target{known}")));
    }
    let lack = || {
        Error::execution("these hosts have no run that is left to undo")
            .hint("only a run with --undoable has a journal")
    };
    let jid = newest.ok_or_else(lack)?;
    let mut ids: Vec<_> = open.into_iter().filter(|(_, own, _)| *own == jid).map(|(.., id)| id.clone()).collect();
    ids.dedup();
    Ok((jid, ids))
}
