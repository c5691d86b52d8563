//! The flags that make a run undoable.

use clap::Arg;

use super::evidence;
use super::flags::{checked, option, switch, under};
use crate::base::config::{Setting, Settings};
use crate::base::job::Argument;
use crate::base::{Error, Result};
use crate::controller::Confirm;

pub const UNDOABLE: &str = "undoable";
pub const ON_FAILURE: &str = "undo_on_failure";
pub const CONFIRM: &str = "ssh_confirm";
const CHECK: &str = "ssh_check";
const HEADING: &str = "Undo";

pub fn flags() -> Vec<Arg> {
    under(
        HEADING,
        [
            switch(UNDOABLE, "undoable", "Keep a journal on each host, so that `natron undo` can revert the run"),
            switch(ON_FAILURE, "undo-on-failure", "Revert a host whose run fails; with batches, those before it too"),
        ],
    )
}

pub fn confirm_flags() -> Vec<Arg> {
    let help = "Have each host revert the run unless a new login works within this time";
    under(
        HEADING,
        [
            checked(option(CONFIRM, "confirm", "TIME", help), Setting::seconds),
            option(CHECK, "check", "COMMAND", "And unless this command then succeeds on the host").requires(CONFIRM),
        ],
    )
}

pub fn confirm(settings: &Settings) -> Result<Option<Confirm>> {
    let Some(time) = settings.seconds(CONFIRM)? else { return Ok(None) };
    if time.as_secs() == 0 {
        return Err(Error::usage("--confirm needs at least a second"));
    }
    Ok(Some(Confirm { time, check: settings.text(CHECK)? }))
}

/// Whether a failure stops a roll, and undoes the hosts before it.
pub fn rolls_back(settings: &Settings, batch_key: &str) -> Result<bool> {
    Ok(settings.is_on(ON_FAILURE)? && settings.get(batch_key).is_some_and(|size| !size.is_null()))
}

/// Adds what these flags mean to a function's arguments.
pub fn add(arguments: &mut Vec<Argument>, function: &str, settings: &Settings) -> Result<()> {
    if !evidence::applies_states(function) {
        let typed: Vec<_> = [UNDOABLE, ON_FAILURE, CONFIRM].into_iter().filter(|key| settings.was_typed(key)).collect();
        return evidence::refuse(&typed, function, settings);
    }
    let is_rolled = rolls_back(settings, "ssh_batch_size")? || rolls_back(settings, "batch")?;
    let wanted = [
        (settings.was_typed(UNDOABLE) || is_rolled).then(|| Argument::named(UNDOABLE, true)),
        settings.is_on(ON_FAILURE)?.then(|| Argument::named(ON_FAILURE, true)),
        confirm(settings)?.map(|confirm| Argument::named("confirm", confirm.time.as_secs_f64())),
    ];
    for argument in wanted.into_iter().flatten() {
        match arguments.iter().find(|given| given.name == argument.name) {
            None => arguments.push(argument),
            Some(given) if given.value == argument.value => {}
            Some(given) => {
                let name = given.name.as_deref().unwrap_or_default();
                return Err(Error::usage(format!("{name}={} goes against a flag", given.value)));
            }
        }
    }
    Ok(())
}
