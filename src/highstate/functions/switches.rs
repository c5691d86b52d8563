//! Whether states are running, and which of them may not.

use super::{Names, Stop, turn};
use crate::engine::{Ctx, Entry, Function, args};
use crate::highstate::{Chunk, text_list};
use crate::value::pattern::glob_matches;
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] =
    &[Entry::of::<Running>(), Entry::of::<Disable>(), Entry::of::<Enable>(), Entry::of::<ListDisabled>()];

const GRAIN: &str = "state_runs_disabled";

args! {
    /// Describe the state run that is in progress on this host; the list is empty if there is none.
    struct Running as "state.running", Reads {
        /// Answer as if there were none.
        concurrent: bool = false,
    }

    /// Make runs fail until `state.enable`.
    struct Disable as "state.disable" {
        /// `highstate`, SLS names, or state functions such as `pkg.*`.
        states: Names,
    }

    /// Undo `state.disable`.
    struct Enable as "state.enable" {
        /// As they were given to `state.disable`.
        states: Names,
    }

    /// List what `state.disable` has disabled.
    struct ListDisabled as "state.list_disabled", Reads {}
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

impl Function for Running {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        let is_busy = !self.concurrent && cx.host().try_run_lock()?.is_none();
        Ok(is_busy.then(|| turn::describe_other_run(cx)).into_iter().collect())
    }
}

impl Function for Disable {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        switch(cx, &self.states.0, true)
    }
}

impl Function for Enable {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        switch(cx, &self.states.0, false)
    }
}

impl Function for ListDisabled {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        Ok(cx.grains.get(GRAIN)?.unwrap_or("".into()))
    }
}
