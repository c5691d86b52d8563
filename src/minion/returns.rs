//! A job's outcome in the form that a minion of Salt's gives it.

use crate::base::job::Return;
use crate::base::secrets::{MASKED_RETURN, Secrets};
use crate::base::{Cause, Error, ErrorKind, Map, Result, Value, map};
use crate::engine::runtime;
use crate::transport::publish;

/// The functions for which Salt names an outputter.
const NESTED: [&str; 3] = ["grains.item", "grains.items", "grains.setval"];
/// What a return repeats of its job, where the job has it.
const ECHOED: [(&str, &str); 8] = [
    ("jid", "jid"),
    ("fun", "fun"),
    ("arg", "fun_args"),
    ("user", "user"),
    ("master_id", "master_id"),
    ("metadata", "metadata"),
    ("schedule", "schedule"),
    ("return_job", "return_job"),
];

#[derive(Clone)]
pub struct Outcome {
    pub value: Value,
    retcode: i32,
    is_nested: bool,
    masked: Option<Value>,
}

fn failure(value: impl Into<Value>, retcode: i32) -> Outcome {
    Outcome { value: value.into(), retcode, is_nested: true, masked: None }
}

pub fn of_function(function: &str, result: Result<Return>) -> Outcome {
    let mut error = match result {
        Ok(Return { value, retcode, masked }) => {
            return Outcome { value, retcode, masked, is_nested: NESTED.contains(&function) };
        }
        Err(error) => error,
    };
    if let Some(cause) = error.message.strip_prefix(&format!("Error running '{function}': ")) {
        error.message = cause.into();
    }
    let text = match (error.kind, error.cause) {
        (ErrorKind::UnknownFunction, _) => return unknown(function, error.into_details().message),
        (ErrorKind::InvalidArguments, Some(Cause::WrongArguments)) => {
            let cause = error.message.trim_start_matches("Passed invalid arguments: ");
            let (cause, doc) = (cause.trim_end_matches('.'), runtime::doc(function).unwrap_or_default());
            format!("Passed invalid arguments to {function}: {cause}\n\n{doc}")
        }
        (ErrorKind::InvalidArguments, _) => format!("ERROR executing '{function}': {error}"),
        _ => format!("ERROR: {error}"),
    };
    failure(text, 1)
}

/// Scripts compare the message, so it goes without our hint. As in Salt, the start of a name lists what it starts.
fn unknown(function: &str, message: String) -> Outcome {
    let started = runtime::function_names().into_iter().filter(|name| name.starts_with(function));
    let mut docs: Map = started.map(|name| (name.into(), runtime::doc(name).into())).collect();
    // One that natron has is withheld by a setting.
    if docs.is_empty() || docs.contains_key(function) {
        return failure(message, 1);
    }
    docs.insert(function.into(), message.into());
    failure(docs, 1)
}

/// `status` is as a shell gives it, if it is known.
pub fn cut_short(status: Option<i32>) -> Outcome {
    let how = match status {
        Some(status @ 129..) => format!("was stopped by signal {}", status - 128),
        Some(status) => format!("ended with status {status}"),
        None => "was killed, or the machine went down,".into(),
    };
    failure(
        format!("ERROR: The job's process {how} before it had a result; it may have run in part"),
        status.unwrap_or(1),
    )
}

pub fn of_error(error: &Error) -> Outcome {
    failure(format!("ERROR: {error}"), 1)
}

pub fn in_place_of_oversized(load: &Map) -> Map {
    let message = "ERROR: The job has run, but its return is too large for the master";
    let echoed = ECHOED.iter().filter_map(|(_, name)| Some(((*name).into(), load.get(*name)?.clone())));
    echoed.chain(map! { "success" => false, "return" => message, "retcode" => 1 }).collect()
}

/// Gives each of the job's functions the same outcome.
pub fn for_whole_job(job: &Map, outcome: &Outcome, is_ordered: bool) -> Map {
    let count = job.get("fun").and_then(Value::as_list).map_or(1, <[_]>::len);
    build(job, vec![outcome.clone(); count], is_ordered)
}

/// The load of `_return`. For a list of functions its fields are maps by function, or lists if `is_ordered`.
pub fn build(job: &Map, outcomes: Vec<Outcome>, is_ordered: bool) -> Map {
    let functions = job.get("fun").and_then(Value::as_list);
    let gather = |mut values: Vec<Value>| match functions {
        None => values.pop().unwrap_or_default(),
        Some(_) if is_ordered => values.into(),
        Some(functions) => Value::Map(functions.iter().cloned().zip(values).collect()),
    };
    let is_nested = functions.is_none() && outcomes.iter().any(|outcome| outcome.is_nested);
    let success = gather(outcomes.iter().map(|outcome| (outcome.retcode == 0).into()).collect());
    let retcode = gather(outcomes.iter().map(|outcome| outcome.retcode.into()).collect());
    let to_keep = |outcome: &Outcome| outcome.masked.as_ref().unwrap_or(&outcome.value).clone();
    let masked = outcomes.iter().any(|it| it.masked.is_some()).then(|| gather(outcomes.iter().map(to_keep).collect()));
    let value = gather(outcomes.into_iter().map(|outcome| outcome.value).collect());
    let mut load = map! { "success" => success, "return" => value, "retcode" => retcode };
    load.extend(masked.map(|masked| (MASKED_RETURN.into(), masked)));
    let job = without_secrets(job);
    load.extend(ECHOED.iter().filter_map(|(given, name)| Some(((*name).into(), job.get(*given)?.clone()))));
    if is_nested {
        load.insert("out".into(), "nested".into());
    }
    load
}

/// The job as it may be written to the disk, or repeated in a return.
pub fn without_secrets(job: &Map) -> Map {
    let mut job = job.clone();
    let secrets = Secrets::default();
    for request in publish::requests("", &job).unwrap_or_default() {
        runtime::note_arguments(&request, &secrets);
    }
    if let Some(arguments) = job.get_mut("arg") {
        secrets.masker().value(arguments);
    }
    job
}

/// What a returner gets of a return. It is a store, so it gets no secret.
pub fn for_returners(id: &str, job: &Map, mut load: Map) -> Map {
    let masked = load.shift_remove(MASKED_RETURN).map(|masked| ("return".into(), masked));
    let options = ["ret_config", "ret_kwargs"].into_iter().filter_map(|key| Some((key.into(), job.get(key)?.clone())));
    load.extend(masked.into_iter().chain(options));
    crate::engine::notes::remove_from_return(job.get("fun"), &mut load);
    load.with("id", id.into())
}
