//! `rsync.synchronized`

use super::system::{self, Transfer};
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};

states! {
    /// Have a folder hold what a source does.
    struct Synchronized as "rsync.synchronized", Reads {
        /// The folder.
        name: String,
        /// A path, a remote one, or a `salt://` one.
        source: String,
        transfer: Transfer,
        /// Make the folder if it is missing.
        prepare: bool = false,
    }
}

impl Synchronized {
    fn run(&self, cx: &Ctx, is_dry_run: bool, changes: &mut Map) -> Result<String> {
        let reply = self.transfer.run(cx, &self.source, &self.name, is_dry_run)?;
        *changes = system::changes(&reply.stdout);
        if reply.succeeded() { Ok(system::summary(&reply.stdout)) } else { Err(Error::execution(reply.complaint())) }
    }
}

impl State for Synchronized {
    /// Whether the folder exists.
    type Plan = bool;

    fn check(&self, probe: &Probe) -> Result<Check<bool>> {
        let (name, exists) = (&self.name, probe.host().exists(&self.name));
        let preview = Outcome::pending(format!("{name} is set to be made"), Map::new());
        Ok(match exists || self.prepare || self.transfer.force {
            true => Check::Change(exists, preview),
            false => Check::Unmet { why: format!("Destination directory {name} was not found."), preview },
        })
    }

    fn dry_run(&self, exists: &bool, cx: &Ctx) -> Option<Outcome> {
        let mut changes = Map::new();
        let outcome = Outcome::of(exists.then(|| self.run(cx, true, &mut changes))?, changes);
        Some(Outcome { result: outcome.result.filter(|is_good| !is_good || outcome.changes.is_empty()), ..outcome })
    }

    fn apply(&self, _: bool, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if self.transfer.dryrun {
            return self.run(cx, true, &mut Map::new());
        }
        if self.prepare {
            cx.host().make_folders(self.name.as_ref(), Follow::Trusted, Ownership::default())?;
        }
        self.run(cx, false, changes)
    }

    fn calls(&self) -> Vec<(String, Vec<crate::base::job::Argument>)> {
        let arguments = || [&self.source, &self.name].map(crate::base::job::Argument::positional).into();
        ["cp.get_dir", "cp.get_file"]
            .into_iter()
            .filter(|_| self.source.starts_with("salt://"))
            .map(|it| (it.into(), arguments()))
            .collect()
    }
}
