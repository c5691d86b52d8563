//! `augeas.change`

use super::system::Session;
use crate::base::{Map, Result, diff, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, states};
use crate::modules::common::not_yet_known;

states! {
    /// Edit a file by Augeas commands.
    struct Change as "augeas.change", Reads {
        /// Any name for the state.
        name: String,
        /// The path that the commands' are below, such as `/files/etc/ssh/sshd_config`.
        context: Option<String> = None,
        /// Each is `set`, `setm`, `mv`, `ins` or `rm`, with its words.
        changes: OneOrMany<String>,
        /// The lens of the `context`'s file. Naming one is much faster.
        lens: Option<String> = None,
        /// Folders of further lenses.
        load_path: OneOrMany<String> = None,
    }
}

impl Change {
    fn session(&self) -> Session<'_> {
        Session { context: self.context.as_deref(), lens: self.lens.as_deref(), load_path: self.load_path.0.clone() }
    }
}

impl State for Change {
    /// The commands, and the files that they change.
    type Plan = [Vec<String>; 2];

    fn check(&self, _: &Probe) -> Result<Check<Self::Plan>> {
        let session = self.session();
        let commands = self.changes.0.iter().map(|command| session.translate(command)).collect::<Result<Vec<_>>>()?;
        Ok(match session.rehearse(&commands) {
            Err(error) => not_yet_known(&error.at(&self.name)),
            Ok(files) if files.is_empty() => Check::Satisfied("No changes made".into()),
            Ok(files) => {
                let place = self.context.as_ref().map_or(":".into(), |context| format!(" in file \"{context}\":"));
                Check::Change(
                    [commands, files],
                    Outcome::pending(format!("Executing commands{place}\n{}", self.changes.0.join("\n")), Map::new()),
                )
            }
        })
    }

    fn apply(&self, [commands, files]: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let read = || {
            files.iter().map(|file| Ok(cx.host().read(file.as_ref())?.unwrap_or_default())).collect::<Result<Vec<_>>>()
        };
        let old = read()?;
        self.session().perform(cx.host(), &commands)?;
        let new = read()?;
        let diff: String = old.iter().zip(&new).map(|(old, new)| diff::of_bytes(old, new)).collect();
        *changes = map! { "diff" => diff };
        Ok("Changes have been saved".into())
    }
}
