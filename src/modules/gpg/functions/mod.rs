//! `gpg.*`

mod keys;
mod messages;

use super::system::{Keyring, Place};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Ctx, Probe};

fn open(place: &Place, cx: &Ctx) -> Result<Keyring> {
    place.open(&Probe::new(cx))
}

/// A failure fails the job too.
fn report(cx: &Ctx, is_good: bool, message: impl Into<crate::base::Value>) -> Map {
    let report = map! { "res" => is_good, "message" => message.into() };
    if is_good || !cx.is_called_directly() { report } else { cx.failing(report) }
}

fn passphrase(cx: &Ctx, is_wanted: bool) -> Result<Option<String>> {
    let read = || {
        let found = cx.pillar()?.get("gpg_passphrase").filter(|it| it.is_truthy()).map(ToString::to_string);
        found.ok_or_else(|| Error::execution("gpg_passphrase not available in pillar."))
    };
    is_wanted.then(read).transpose()
}

/// The text, or else the file's content.
fn content(cx: &Ctx, text: Option<String>, file: Option<&std::path::Path>) -> Result<Vec<u8>> {
    match (text, file) {
        (Some(text), None) => Ok(text.into()),
        (None, Some(file)) => {
            cx.host().read(file)?.ok_or_else(|| Error::execution(format!("{} does not exist.", file.display())))
        }
        _ => Err(Error::invocation("Either a file or text must be passed.")),
    }
}
