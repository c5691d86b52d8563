//! `--retry-failed`, and the line that suggests it.

use clap::Arg;

use super::flags::switch;
use crate::base::config::Settings;
use crate::base::job::Request;
use crate::controller;
use crate::master::audit::secrets;

pub fn flag() -> Arg {
    switch("retry_failed", "retry-failed", "Only the hosts where the job failed or was skipped")
}

/// The command as it was typed, unless that may hold a secret.
pub fn line(request: &Request, has_input: bool, settings: &Settings) -> String {
    let mut words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    let has_secret = ["ssh_passwd", "ssh_priv_passwd"].iter().any(|key| settings.was_typed(key))
        || secrets::describe(request).contains(secrets::HIDDEN)
        || words.iter().any(|word| secrets::hide_in_text(word) != *word);
    if has_input {
        return "To retry them, give the same input and add --retry-failed.".into();
    } else if settings.was_typed("retry_failed") {
        return "To retry them, run this command again.".into();
    } else if has_secret || words.iter().any(|word| word.contains(char::is_control)) {
        return "To retry them, add --retry-failed.".into();
    }
    words.insert(words.iter().position(|word| word == "--").unwrap_or(words.len()), "--retry-failed".into());
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c));
    let quoted = words.iter().map(|word| if is_plain(word) { word.clone() } else { controller::quote(word) });
    format!("To retry them: {}", Vec::from_iter(quoted).join(" "))
}
