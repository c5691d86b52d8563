//! Salt's test flag, as functions find it. A state has only a `Probe`, and never sees it.

use std::path::Path;

use super::scope::Unmade;
use super::{Ctx, Effect, Signature};
use crate::base::job::Argument;
use crate::base::{Result, Value};
use crate::host::Host;

/// The functions that heed the flag. `docs/states.md` says how.
const HEEDING: [&str; 8] = [
    "file.check_perms",
    "file.manage_file",
    "file.mkdir",
    "file.makedirs",
    "file.copy",
    "file.line",
    "file.mknod",
    "state.",
];

fn mentions(value: &Value, path: &str) -> bool {
    match value {
        Value::Str(text) => text
            .match_indices(path)
            .any(|(at, _)| !text[at + path.len()..].starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c))),
        Value::List(items) => items.iter().any(|item| mentions(item, path)),
        _ => false,
    }
}

impl Ctx<'_> {
    /// From the running state, or else its run, or else the configuration.
    pub fn is_dry_run(&self) -> bool {
        self.scope().is_dry_run
    }

    /// Returns the one before.
    pub fn set_dry_run(&self, is_dry_run: bool) -> bool {
        self.set_scope(super::Scope { is_dry_run, ..self.scope() }).is_dry_run
    }

    /// Salt's dry run makes folders and copies, but without their owner and mode. Ours leaves them unmade, unless a
    /// function that acts in any dry run then needs them.
    pub fn make_unless_dry(&self, path: &Path, make: impl FnOnce(&Host) -> Result<()> + 'static) -> Result<()> {
        if !self.is_dry_run() {
            return make(self.host());
        }
        let is_missing = |above: &&Path| *above != Path::new("") && !self.host().exists(above);
        let top = path.ancestors().take_while(is_missing).last().unwrap_or(path);
        let [path, top] = [path, top].map(|path| path.display().to_string());
        self.unmade.borrow_mut().push(Unmade { path, top, make: Box::new(make) });
        Ok(())
    }

    /// Whether the path would exist by now in a real run.
    pub fn is_unmade(&self, path: &Path) -> bool {
        self.is_dry_run() && self.unmade.borrow().iter().any(|it| Path::new(&it.path).starts_with(path))
    }

    /// Makes what a call is about to write into.
    pub(super) fn make_for(&self, signature: &Signature, arguments: &[Argument]) -> Result<()> {
        let heeds = || HEEDING.iter().any(|it| signature.names[0].starts_with(it));
        if self.unmade.borrow().is_empty() || signature.effect != Effect::Changes || heeds() || !self.is_dry_run() {
            return Ok(());
        }
        let is_needed = |it: &mut Unmade| arguments.iter().any(|given| mentions(&given.value, &it.top));
        let due: Vec<_> = self.unmade.borrow_mut().extract_if(.., is_needed).collect();
        due.into_iter().try_for_each(|it| (it.make)(self.host()))
    }
}
