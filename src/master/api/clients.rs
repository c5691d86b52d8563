//! Carries out a user's commands, and answers in the shapes of Salt's clients.

use std::sync::Arc;

use super::Api;
use super::lowstate::{Command, Work};
use super::reply::Failure;
use crate::base::job::{Argument, HostResult, Request};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::orchestrator::{Family, MasterCall};
use crate::master::acl;
use crate::master::batches::{Batches, Progress};
use crate::master::client::{Client, has_returned};
use crate::master::order::{ExternalUser, Purpose};
use crate::master::runners::{Run, call_from_daemon};

/// What the API must decide itself is decided before anything runs. The master decides on each job for minions.
pub fn run_all(api: &Arc<Api>, commands: Vec<(ExternalUser, Command)>) -> Result<Vec<Value>, Failure> {
    for (user, command) in &commands {
        authorize(api, user, &command.work).inspect_err(|error| log::warn!("{}", error.message))?;
    }
    let mut answers = Vec::new();
    for (user, command) in commands {
        if let Err(mut failure) = run(api, user, command, &mut answers) {
            failure.completed = answers;
            return Err(failure);
        }
    }
    Ok(answers)
}

fn authorize(api: &Api, user: &ExternalUser, work: &Work) -> Result<()> {
    match work {
        Work::OnMaster(call) => user.authorize(call),
        Work::OverSsh { call, .. } if !api.auth.allows_everywhere(user, call)? => {
            let what = format!("run {} over SSH", call.function);
            Err(acl::refusal(&user.name, &what).hint("that needs a rule for all hosts in `external_auth`"))
        }
        _ => Ok(()),
    }
}

fn run(api: &Arc<Api>, user: ExternalUser, command: Command, answers: &mut Vec<Value>) -> Result<(), Failure> {
    let Command { work, is_async, full_return, timeout } = command;
    let client = || {
        let mut client = Client::new(&api.settings)?.on_behalf_of(user.clone());
        client.timeout = timeout.filter(|it| !it.is_zero()).unwrap_or(client.timeout);
        Ok::<_, Error>(client)
    };
    let mut run = Run::new(api.settings.clone());
    run.user.clone_from(&user.name);
    match work {
        Work::Job(job) if is_async => {
            let started = client()?.submit(job, Purpose::Start)?;
            let facts = started.jid.map(|jid| map! { "jid" => jid, "minions" => started.minions });
            answers.push(facts.unwrap_or_default().into());
        }
        Work::Job(job) => {
            let submitted = client()?.submit(job, Purpose::Follow)?;
            let jid = submitted.jid.clone();
            let entries = submitted.map(|result| Ok(entry(result?, jid.as_deref(), full_return)));
            answers.push(entries.collect::<Result<Map>>()?.into());
        }
        Work::Batches { job, size, wait } => {
            let client = client()?;
            let (up, down) = client.roll_call(&job)?;
            let mut add = |result| answers.push(Map::from_iter([entry(result, None, full_return)]).into());
            down.into_iter().for_each(&mut add);
            Batches { size: size.of(up.len()), wait, max_failures: None }.run(&client, &job, up, &mut |it| {
                if let Progress::Finished(result) = it {
                    add(result);
                }
            })?;
        }
        Work::OnMaster(call) if is_async => answers.push(start_on_master(api, call, run)?),
        Work::OnMaster(call) => answers.push(call_on_master(call, run, full_return)?),
        Work::OverSsh { target, target_type, call } => {
            answers.push(call_on_master(ssh_call(target, target_type, call), run, false)?);
        }
    }
    Ok(())
}

/// As in Salt, a minion that did not return is `false`.
fn entry(result: HostResult, jid: Option<&str>, full_return: bool) -> (Value, Value) {
    let value = match (has_returned(&result), full_return) {
        (false, _) => false.into(),
        (true, false) => result.value,
        (true, true) => map! { "ret" => result.value, "retcode" => result.retcode, "jid" => jid }.into(),
    };
    (result.id.into(), value)
}

fn tag(family: Family, jid: &str) -> String {
    format!("salt/{}/{jid}", if family == Family::Runner { "run" } else { "wheel" })
}

fn call_on_master(call: MasterCall, mut run: Run, full_return: bool) -> Result<Value> {
    let (family, function) = (call.family, format!("{}.{}", call.family.name(), call.function));
    log::info!("The user {} calls {function}", run.user);
    let answer = call_from_daemon(call, &mut run)?;
    if family == Family::Runner && !full_return {
        return Ok(answer.value);
    }
    let facts = map! {
        "fun" => function, "jid" => &answer.jid, "user" => run.user, "return" => answer.value,
        "success" => answer.is_success, "retcode" => i32::from(!answer.is_success),
    };
    let tag = tag(family, &answer.jid) + if family == Family::Runner { "/ret" } else { "" };
    Ok(map! { "tag" => tag, "data" => facts }.into())
}

/// Its outcome is an event.
fn start_on_master(api: &Api, call: MasterCall, run: Run) -> Result<Value, Failure> {
    let permit = api.workers.clone().try_acquire_owned().map_err(|_| Failure::busy())?;
    let facts = map! { "tag" => tag(call.family, &run.jid), "jid" => &run.jid };
    tokio::task::spawn_blocking(move || {
        let (_permit, jid) = (permit, run.jid.clone());
        if let Err(error) = call_on_master(call, run, false) {
            log::warn!("The call {jid} failed: {}", error.kind.name());
        }
    });
    Ok(facts.into())
}

fn ssh_call(target: Value, target_type: String, call: Request) -> MasterCall {
    let (mut positional, mut keywords) = (Vec::new(), Map::new());
    for Argument { name, value, .. } in call.arguments {
        match name {
            Some(name) => drop(keywords.insert(name.into(), value)),
            None => positional.push(value),
        }
    }
    let arguments = vec![
        Argument::named("tgt", target),
        Argument::named("tgt_type", target_type),
        Argument::named("fun", call.function),
        Argument::named("arg", positional),
        Argument::named("kwarg", keywords),
    ];
    MasterCall { family: Family::Runner, function: "ssh.cmd".into(), arguments }
}
