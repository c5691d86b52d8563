//! `onlyif`, `unless` and `creates`, which decide whether a state runs, and `check_cmd`, which judges it afterwards.

use std::time::Instant;

use super::{items, slots};
use crate::base::job::Argument;
use crate::base::secrets::hide_labelled;
use crate::base::{Error, Map, Result, Value};
use crate::engine::compile::Chunk;
use crate::engine::{Ctx, Notes, Outcome};
use crate::host::files::ScratchFolder;
use crate::host::{Follow, Ownership};

/// The arguments of a state that also shape the commands of its conditions.
fn option_names() -> impl Iterator<Item = &'static str> {
    CONDITION_OPTIONS.into_iter().chain(["root", "runas", "success_retcodes"])
}

/// Whether the argument has an effect through a condition.
pub fn uses(low: &Map, argument: &str) -> bool {
    option_names().any(|name| name == argument) && (low.contains_key("onlyif") || low.contains_key("unless"))
}

/// The comment of a state that is not to run. As in Salt, every condition is tried.
pub fn reason_to_skip(cx: &Ctx, chunk: &Chunk) -> Result<Option<String>> {
    let low = &chunk.low;
    // No command's answer could change this one, so read-only mode need not withhold any.
    if let Some((true, comment)) = creates(cx, low).filter(|_| cx.is_read_only()) {
        return Ok(Some(comment));
    }
    let mut findings = Vec::new();
    if let Some(tests) = low.get("onlyif") {
        findings.push(match all_hold(cx, chunk, "onlyif", tests)? {
            Some(true) => (false, "onlyif condition is true".to_owned()),
            Some(false) => (true, "onlyif condition is false".into()),
            None => (false, "onlyif execution failed, bad type passed".into()),
        });
    }
    if let Some(tests) = low.get("unless") {
        findings.push(match all_hold(cx, chunk, "unless", tests)? {
            Some(true) => (true, "unless condition is true".into()),
            Some(false) => (false, "unless condition is false".into()),
            None => (false, "unless condition is false, bad type passed".into()),
        });
    }
    findings.extend(creates(cx, low));
    let (skips, comments): (Vec<_>, Vec<_>) = findings.into_iter().unzip();
    Ok(skips.contains(&true).then(|| comments.join("\n")))
}

/// Whether it skips the state, and the comment.
fn creates(cx: &Ctx, low: &Map) -> Option<(bool, String)> {
    let paths = low.get("creates")?;
    let all_exist = !items(paths).is_empty()
        && items(paths).iter().all(|path| path.as_str().is_some_and(|path| cx.host().exists(path)));
    Some(match paths {
        _ if !all_exist => (false, "Creates files not found".into()),
        Value::List(_) => (true, "All files in creates exist".into()),
        path => (true, format!("{path} exists")),
    })
}

/// `None` if there is no test at all, as when a template has left the value empty.
fn all_hold(cx: &Ctx, chunk: &Chunk, condition: &str, tests: &Value) -> Result<Option<bool>> {
    if items(tests).is_empty() {
        return Err(Error::invocation(format!("{condition} is an empty list")));
    }
    let mut verdict = None;
    for test in items(tests).iter().filter(|test| !test.is_null() && test.as_map().is_none_or(|call| !call.is_empty()))
    {
        let holds = match test {
            Value::Str(line) if line.trim().is_empty() => Err(Error::invocation("its command is empty")),
            Value::Str(line) => command_holds(cx, chunk, condition, line),
            // YAML reads the commands `true` and `false` so, and a template may have decided already.
            Value::Bool(holds) => Ok(*holds),
            Value::Map(call) if call.contains_key("fun") => is_true(cx, call.clone()).inspect(|holds| {
                cx.note(Notes::All, || Some(format!("{condition}: {} counts as {holds}", call["fun"])));
            }),
            other => Err(Error::invocation(format!("it takes commands, or maps with `fun`, not {}", other.repr()))
                .hint("quote a command that has a colon and a space in it")),
        };
        if !holds.map_err(|error| error.at(condition))? {
            return Ok(Some(false));
        }
        verdict = Some(true);
    }
    Ok(verdict)
}

fn command_holds(cx: &Ctx, chunk: &Chunk, condition: &str, line: &str) -> Result<bool> {
    cx.withhold(&format!("the command of `{condition}`"))?;
    let mut options = command_options(chunk)?;
    let is_missing = |option: &&mut Argument| {
        let is_absent = |folder: &str| folder.starts_with('/') && !cx.host().exists(folder);
        option.name.as_deref() == Some("cwd") && option.value.as_str().is_some_and(is_absent)
    };
    let Some(cwd) = options.iter_mut().find(is_missing) else { return succeeds(cx, condition, line, options) };
    // A folder that does not exist holds nothing, so the command gives its true answer in an empty one.
    let empty = ScratchFolder::new(false)?;
    cx.host().set_ownership(empty.path(), Follow::Folders, Ownership { mode: Some(0o555), ..Ownership::default() })?;
    cwd.value = empty.path().display().to_string().into();
    succeeds(cx, condition, line, options)
}

fn command_options(Chunk { state, low, .. }: &Chunk) -> Result<Vec<Argument>> {
    let excluded = low.get("cmd_opts_exclude").map(items).unwrap_or_default();
    // A user's `shell` is for logging in, and is often `nologin`.
    let wanted =
        option_names().filter(|name| !excluded.contains(&(*name).into()) && (*name, &**state) != ("shell", "user"));
    let given = wanted.filter_map(|name| Some((name, low.get(name).filter(|value| value.is_truthy())?)));
    given
        .map(|(name, value)| match name {
            "root" => Err(Error::unsupported("natron does not support the argument 'root'")),
            _ => Ok(Argument::named(name, value.clone())),
        })
        .collect()
}

/// A command that was cut short, or that the shell cannot read, has given no answer.
fn succeeds(cx: &Ctx, condition: &str, line: &str, options: Vec<Argument>) -> Result<bool> {
    /// What a shell exits with after ABRT, KILL, SEGV or TERM has ended its last command.
    const SIGNALLED: [i32; 4] = [134, 137, 139, 143];
    cx.withhold(&format!("the command of `{condition}`"))?;
    let status_of = |line: &str| {
        let arguments = [&options[..], &[Argument::named("cmd", line), Argument::named("python_shell", true)]].concat();
        call_in_time(cx, "cmd.retcode", arguments).map(|status| status.as_int::<i32>())
    };
    let ended_by = |signal| Err(Error::execution(format!("its command was ended by signal {signal}")));
    let status = status_of(line)?;
    cx.note(Notes::All, || {
        let shown: Vec<_> = line.trim().lines().map(hide_labelled).collect();
        Some(format!("{condition} gave status {}: {}", status?, shown.join("\n")))
    });
    match status {
        Some(signal @ ..0) => ended_by(-signal),
        Some(status) if SIGNALLED.contains(&status) => ended_by(status - 128),
        // With `set -n` a shell only reads; one that has no such option stops at the `exit`.
        Some(2) if status_of(&format!("set -n\nexit 0\n{line}"))? == Some(2) => {
            Err(Error::execution("the shell cannot read its command").hint("mend its syntax, or name another `shell`"))
        }
        status => Ok(status == Some(0)),
    }
}

/// A function whose `timeout` ends its command answers as if that had failed.
fn call_in_time(cx: &Ctx, function: &str, arguments: Vec<Argument>) -> Result<Value> {
    let timeout =
        arguments.iter().find(|it| it.name.as_deref() == Some("timeout")).filter(|_| function.starts_with("cmd."));
    let (limit, start) = (timeout.and_then(|it| it.value.to_string().parse::<f64>().ok()), Instant::now());
    cx.set_retcode(0);
    let answer = cx.call_named(function, arguments)?;
    if answer != 0.into() && limit.is_some_and(|limit| limit > 0.0 && start.elapsed().as_secs_f64() >= limit) {
        return Err(Error::execution("its command did not finish within `timeout`"));
    }
    Ok(answer)
}

/// The functions that its conditions call.
pub fn calls(low: &Map) -> Vec<(String, Vec<Argument>)> {
    let tests = ["onlyif", "unless"].into_iter().filter_map(|condition| low.get(condition)).flat_map(items);
    tests.filter_map(Value::as_map).filter(|test| test.contains_key("fun")).cloned().map(read_call).collect()
}

/// The form `{fun: file.search, args: [...], get_return: path, KEYWORD: ...}`.
fn read_call(mut call: Map) -> (String, Vec<Argument>) {
    let [function, positional, _] = ["fun", "args", "get_return"].map(|key| call.shift_remove(key));
    let positional = positional.iter().filter(|given| !given.is_null()).flat_map(items).cloned();
    let by_name = call.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value));
    (function.unwrap_or_default().to_string(), positional.map(Argument::positional).chain(by_name).collect())
}

fn is_true(cx: &Ctx, call: Map) -> Result<bool> {
    let path = call.get("get_return").cloned();
    let (function, mut arguments) = read_call(call);
    arguments.iter_mut().try_for_each(|argument| slots::fill(cx, &mut argument.value))?;
    let answer = call_in_time(cx, &function, arguments)?;
    let answer = match path.filter(Value::is_truthy) {
        Some(path) => answer.traverse(&path.to_string(), ":"),
        None => Some(&answer),
    };
    Ok(cx.retcode() == 0 && answer.is_some_and(Value::is_truthy))
}

pub fn check_afterwards(cx: &Ctx, commands: &Value, outcome: &mut Outcome) {
    if !commands.is_truthy() {
        return;
    }
    let mut answers = items(commands).iter().map(|line| succeeds(cx, "check_cmd", &line.to_string(), Vec::new()));
    let (result, comment) = match answers.find(|answer| *answer != Ok(true)) {
        None => (true, "check_cmd determined the state succeeded".into()),
        Some(Ok(_)) => (false, "check_cmd determined the state failed".into()),
        Some(Err(error)) => (false, error.at("check_cmd").to_string()),
    };
    (outcome.result, outcome.comment) = (Some(result), comment);
}

/// The setting `global_state_conditions`: of the compound targets listed for this state, one must match the host.
pub fn meets_global_conditions(cx: &Ctx, chunk: &Chunk) -> Result<bool> {
    let Some(Value::Map(conditions)) = cx.opts.get("global_state_conditions") else { return Ok(true) };
    let keys = ["*", &chunk.state, &chunk.function()].map(Value::from);
    let mut is_met = true;
    for target in keys.iter().filter_map(|key| conditions.get(key)).flat_map(items) {
        is_met = cx.call("match.compound", vec![Argument::positional(target.clone())])?.is_truthy();
        if is_met {
            break;
        }
    }
    Ok(is_met)
}

/// The options that any state may be given for the commands of its `onlyif` and `unless`.
pub const CONDITION_OPTIONS: [&str; 5] = ["cwd", "env", "prepend_path", "timeout", "shell"];
