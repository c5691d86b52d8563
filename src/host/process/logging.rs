//! What `-l debug` says of each command.

use std::cell::Cell;

use super::Command;
use crate::base::secrets::hide_labelled;

thread_local!(static IS_DISCREET: Cell<bool> = const { Cell::new(false) });

/// The log does not name the commands that `work` runs on this thread.
pub fn discreetly<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_DISCREET.replace(true);
    let result = work();
    IS_DISCREET.set(before);
    result
}

pub fn is_discreet() -> bool {
    IS_DISCREET.get()
}

pub(super) fn ended(command: &Command, status: Option<i32>) {
    if log::log_enabled!(log::Level::Debug) {
        let words: Vec<_> = command.argv.iter().map(|word| word.to_string_lossy()).collect();
        let line: Vec<_> = words.join(" ").lines().map(hide_labelled).collect();
        let line = if is_discreet() { "(not shown)".into() } else { line.join("\n") };
        log::debug!("Command {}: {line}", status.map_or("timed out".into(), |status| format!("gave status {status}")));
    }
}
