//! Whether states are running, and which of them may not.

use super::{Names, Stop, lock};
use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::engine::compile::{Chunk, text_list};
use crate::engine::{Ctx, functions};

const GRAIN: &str = "state_runs_disabled";

functions! {
    /// Describe the state run that is in progress on this host; the list is empty if there is none.
    struct Running as "state.running", Reads => running {
        /// Answer as if there were none.
        concurrent: bool = false,
    }

    /// Make runs fail until `state.enable`.
    struct Disable as "state.disable" => disable {
        /// `highstate`, SLS names, or state functions such as `pkg.*`.
        states: Names,
    }

    /// Undo `state.disable`.
    struct Enable as "state.enable" => enable {
        /// As they were given to `state.disable`.
        states: Names,
    }

    /// List what `state.disable` has disabled.
    struct ListDisabled as "state.list_disabled", Reads => list_disabled {}
}

fn disabled(cx: &Ctx) -> Result<Vec<String>> {
    Ok(text_list(cx.grains.get(GRAIN)?.as_ref()))
}

pub fn refuse_disabled_files(cx: &Ctx, names: &[String]) -> Result<(), Stop> {
    let mut errors = Vec::new();
    for rule in disabled(cx)? {
        let folder = rule.contains(".*").then(|| format!("{}.", rule.split('.').next().unwrap_or_default()));
        let reason = if folder.is_some() { format!(" by \"{rule}\"") } else { String::new() };
        for name in
            names.iter().filter(|name| folder.as_ref().map_or(**name == rule, |folder| name.starts_with(folder)))
        {
            errors.push(format!(
                "The state file \"{name}\" is currently disabled{reason}, to re-enable, run state.enable {rule}."
            ));
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

pub fn refuse_disabled_functions(cx: &Ctx, chunks: &[Chunk]) -> Result<(), Stop> {
    for rule in disabled(cx)? {
        if let Some(function) = chunks.iter().map(Chunk::function).find(|function| glob_matches(&rule, function)) {
            return Err(Stop::Compile(vec![format!(
                "The state function \"{function}\" is currently disabled by \"{rule}\", to re-enable, run state.enable {rule}."
            )]));
        }
    }
    Ok(())
}

fn switch(cx: &Ctx, names: &[String], off: bool) -> Result<Map> {
    let mut lines = Vec::new();
    cx.grains.store(cx.host(), &mut || {
        let before = disabled(cx)?;
        let mut after = before.clone();
        lines.clear();
        for name in names {
            let already = after.contains(name) == off;
            let word = if off { "disabled" } else { "enabled" };
            lines.push(format!("Info: {name} state {}{word}.", if already { "already " } else { "" }));
            after.retain(|other| off || other != name);
            after.extend((off && !already).then(|| name.clone()));
        }
        Ok((after != before).then(|| (GRAIN.into(), Some(after.into()))).into_iter().collect())
    })?;
    Ok(map! { "res" => true, "msg" => lines.join("\n") })
}

fn running(args: Running, cx: &Ctx) -> Result<Vec<String>> {
    let is_busy = !args.concurrent && cx.host().try_run_lock()?.is_none();
    Ok(is_busy.then(|| lock::describe_other_run(cx)).into_iter().collect())
}

fn disable(args: Disable, cx: &Ctx) -> Result<Map> {
    switch(cx, &args.states.0, true)
}

fn enable(args: Enable, cx: &Ctx) -> Result<Map> {
    switch(cx, &args.states.0, false)
}

fn list_disabled(_: ListDisabled, cx: &Ctx) -> Result<Value> {
    Ok(cx.grains.get(GRAIN)?.unwrap_or("".into()))
}
