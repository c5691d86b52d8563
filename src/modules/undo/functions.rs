//! The functions, and the choice of a journal.

use std::path::PathBuf;

use super::reports::has_failure;
use super::revert::revert;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::undo::{self, verdict};
use crate::engine::{Ctx, Seconds, functions};
use crate::host::journal::confirmation::is_awaited;
use crate::host::journal::{Contents, Journal};
use crate::modules::state::functions::{is_dry_run, lock};

const STATE_FAILED: i32 = 2;

type Found = (PathBuf, Contents);

functions! {
    /// Revert an undoable run, from its last change to its first. It fails if anything of the run stays.
    ///
    /// Example:
    ///
    ///     natron ssh web1 state.undo test=True
    struct Undo as "state.undo", RunsStates => undo {
        /// The run's. By default, the newest that has changed something and is not undone.
        jid: Option<String> = None,
        /// Report what would be reverted, with diffs, and change nothing.
        test: Value = None,
        /// Also overwrite what has changed since. Such a file is kept in `file_backup` below the cache directory.
        force: bool = false,
        /// Only if the run still awaits its confirmation, and then by force.
        unconfirmed: bool = false,
        /// While another run is in progress: `True` waits for it, `False` fails. The default waits up to a minute.
        queue: Value = None,
    }

    /// Keep a run that was made with `confirm`. If it is too late, this returns the reports of its undo, and fails.
    struct Confirm as "state.confirm" => confirm {
        /// The run's. By default, the newest that awaits this.
        jid: Option<String> = None,
        /// A command. If it fails, the run is reverted at once.
        check: Option<String> = None,
        /// How long that may take.
        timeout: Option<Seconds> = None,
    }

    /// List the runs that have a journal here, the newest first.
    struct List as "state.undo_list", Reads => list {}
}

fn is_undone(contents: &Contents) -> bool {
    contents.undone.as_ref().is_some_and(|(_, is_final)| *is_final)
}

fn journals(cx: &Ctx) -> Result<Vec<Found>> {
    let read = |path: PathBuf| Journal::read(&path).map(|journal| (path, journal.contents));
    let mut all = undo::store(cx)?.paths().into_iter().map(read).collect::<Result<Vec<_>>>()?;
    all.retain(|(_, contents)| !contents.jid.is_empty());
    all.sort_by_key(|(_, contents)| std::cmp::Reverse(contents.started));
    Ok(all)
}

fn choose(cx: &Ctx, jid: Option<&str>, (fits, lack): (fn(&Found) -> bool, &str)) -> Result<PathBuf> {
    let Some(jid) = jid else {
        return journals(cx)?.into_iter().find(fits).map(|(path, _)| path).ok_or_else(|| Error::execution(lack));
    };
    undo::store(cx)?.find(jid)?.ok_or_else(|| {
        Error::execution(format!("there is no journal of {jid} here"))
            .hint("the run was not undoable or did not reach this host, or its journal has expired or was wiped")
    })
}

fn concluded(cx: &Ctx, reports: Map) -> Value {
    cx.set_retcode(if has_failure(&reports) { STATE_FAILED } else { 0 });
    reports.into()
}

fn undo(args: Undo, cx: &Ctx) -> Result<Value> {
    let (host, is_dry_run) = (cx.host(), is_dry_run(cx, &args.test)?);
    if !is_dry_run {
        cx.withhold("an undo without test=True")?;
    }
    let is_due = |(_, run): &Found| run.has_changes() && !is_undone(run);
    let path = choose(cx, args.jid.as_deref(), (is_due, "no undoable run is left that has changed something here"))?;
    let _lock = match lock::wait(cx, &args.queue)? {
        // A run that hangs must not keep the host locked out.
        Err(other_run) if !args.unconfirmed => return Err(Error::execution(other_run.join("\n"))),
        lock => lock.ok(),
    };
    let mut journal = if is_dry_run { Journal::read(&path)? } else { Journal::open(host, &path)? };
    let jid = journal.contents.jid.clone();
    let mut reports = match (&journal.contents.undone, args.unconfirmed && !is_awaited(&path)) {
        (Some((reports, _)), true) => reports.clone(),
        (None, true) => return Err(Error::execution(format!("{jid} awaits no confirmation"))),
        (_, false) => revert(cx, &mut journal, is_dry_run, args.force || args.unconfirmed)?,
    };
    if reports.is_empty() {
        reports = verdict("undo", Ok(format!("Nothing of {jid} is left to revert")));
    }
    // What an undo without force has left is still the watchdog's.
    if !is_dry_run && (args.unconfirmed || is_undone(&journal.contents)) {
        host.stop_awaiting_confirmation(&path)?;
        journal.release();
    }
    Ok(concluded(cx, reports))
}

fn confirm(args: Confirm, cx: &Ctx) -> Result<Value> {
    let is_due = |(path, _): &Found| is_awaited(path);
    let (host, path) = (cx.host(), choose(cx, args.jid.as_deref(), (is_due, "no run awaits its confirmation here"))?);
    let check = args.check.filter(|_| is_awaited(&path)).map(|command| check(cx, command, args.timeout));
    let journal = Journal::open(host, &path)?;
    let why = match check {
        _ if journal.contents.has_begun_undoing() => Error::execution("it was not confirmed in time"),
        Some(Err(error)) => error,
        _ => {
            host.stop_awaiting_confirmation(&path)?;
            journal.release();
            return Ok(concluded(cx, verdict("confirm", Ok(format!("{} is confirmed", journal.contents.jid)))));
        }
    };
    let jid = Some(journal.contents.jid.clone());
    drop(journal);
    let mut reports = verdict("confirm", Err(why.at("The run is not kept")));
    let order = Undo { jid, test: false.into(), force: true, unconfirmed: true, queue: Value::Null };
    undo::append(&mut reports, undo(order, cx).unwrap_or_else(|error| verdict("undo", Err(error)).into()));
    Ok(concluded(cx, reports))
}

fn check(cx: &Ctx, command: String, timeout: Option<Seconds>) -> Result<()> {
    let mut arguments = vec![Argument::positional(command), Argument::named("python_shell", true)];
    arguments.extend(timeout.map(|time| Argument::named("timeout", time.0.as_secs_f64())));
    let ran = cx.call("cmd.run_all", arguments)?;
    let text = |key| ran.get(key).map(Value::to_string).unwrap_or_default();
    match ran.get("retcode") {
        Some(Value::Int(0)) => Ok(()),
        _ => Err(Error::execution(
            format!("the check exited with {}\n{}\n{}", text("retcode"), text("stdout"), text("stderr")).trim_end(),
        )),
    }
}

fn list(_: List, cx: &Ctx) -> Result<Value> {
    let describe = |(path, run): Found| {
        let status = match () {
            () if is_awaited(&path) => "unconfirmed",
            () if is_undone(&run) => "undone",
            () if run.has_begun_undoing() => "partly undone",
            () if run.has_changes() => "undoable",
            () => "no changes",
        };
        let started = jiff::Timestamp::from_microsecond(run.started).unwrap_or_default();
        let states = run.steps.iter().filter(|step| step.has_changes()).count();
        map! {
            "jid" => run.jid, "function" => run.function, "started" => started.strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string(),
            "changed_states" => states, "status" => status,
        }
    };
    Ok(journals(cx)?.into_iter().map(describe).collect())
}
