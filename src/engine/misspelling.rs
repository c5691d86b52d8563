//! An argument that looks like a slip of the pen is harmless only as a variable that the state's template reads.

use super::{Ctx, Scope};
use crate::base::Result;

impl Ctx<'_> {
    /// Clears the running state's suspects that this template's text names.
    pub(super) fn note_template(&self, text: &[u8]) {
        let scope = self.scope();
        if scope.suspects.is_empty() {
            return;
        }
        let text = String::from_utf8_lossy(text);
        let words = || text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut suspects = scope.suspects.clone();
        suspects.retain(|suspect| !words().any(|word| word == suspect.typed));
        self.set_scope(Scope { suspects, has_rendered: true, ..scope });
    }

    /// A template that was not rendered, as under `replace: False`, may yet read them.
    pub(super) fn refuse_unread_suspects(&self) -> Result<()> {
        let scope = self.scope();
        scope.suspects.first().filter(|_| scope.has_rendered).map_or(Ok(()), |suspect| Err(suspect.error()))
    }
}
