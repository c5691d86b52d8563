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

/// One slip, or two in a long word. Another first letter makes another word, as `node` is to `mode`.
pub fn is_near(typed: &str, meant: &str) -> bool {
    let typed = typed.to_lowercase().replace('-', "_");
    let starts_alike = typed.chars().take(2).any(|c| meant.starts_with(c));
    starts_alike && strsim::osa_distance(&typed, meant) <= if meant.len() < 8 { 1 } else { 2 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_other_words() {
        for (typed, meant) in [("contnets", "contents"), ("mdoe", "mode"), ("omde", "mode"), ("Watch-In", "watch_in")] {
            assert!(is_near(typed, meant), "{typed}");
        }
        for (typed, meant) in [("node", "mode"), ("match", "watch"), ("port", "order"), ("username", "user")] {
            assert!(!is_near(typed, meant), "{typed}");
        }
    }
}
