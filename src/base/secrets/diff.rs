//! What a secret replaces in a file is an older secret, which nothing else tells of.

use std::collections::HashMap;

use super::{MASK, Masker, names};

impl Masker {
    /// Any text. If it holds a diff, what the secrets replace is hidden too.
    pub fn text(&self, text: String) -> String {
        if self.is_empty() {
            return text;
        }
        self.plain(start(&text).map(|at| masked(self, &text, at)).unwrap_or(text))
    }
}

/// Where a diff begins in the text: a unified one, or that in the comment of `file.keyvalue`.
pub fn start(text: &str) -> Option<usize> {
    ["\n@@ -", "\nPredicted diff:"].iter().find_map(|mark| memchr::memmem::find(text.as_bytes(), mark.as_bytes()))
}

/// A line's mark, with what precedes it, and the rest.
fn split(line: &str) -> Option<(char, &str, &str)> {
    let bare = line.trim_start_matches(['\r', '\t']);
    let mark = bare.chars().next().filter(|mark| "+- ".contains(*mark))?;
    let (lead, rest) = line.split_at(line.len() - bare.len() + 1);
    Some((mark, lead, rest))
}

/// The start of a setting's line, up to its value.
fn label(line: &str) -> Option<&str> {
    let indent = line.len() - line.trim_start().len();
    let end = indent + line[indent..].find(['=', ':', ' ', '\t'])?;
    Some(&line[..line.len() - line[end..].trim_start_matches(['=', ':', ' ', '\t']).len()])
}

/// In a diff that shows a secret, a removed line stays readable only if the same setting is added without one.
pub fn masked(masker: &Masker, text: &str, start: usize) -> String {
    let (head, diff) = text.split_at(start);
    let holds_secret = |line: &str| !masker.spans(line.as_bytes()).is_empty();
    let lines = || diff.lines().filter_map(split);
    let added = || lines().filter(|(mark, _, line)| *mark == '+' && !line.trim().is_empty()).map(|(.., line)| line);
    // The whole content is a secret, though its lines may be too short to be found elsewhere.
    let is_all_secret = added().next().is_some() && added().all(|line| masker.is_line(line));
    let is_secret = is_all_secret || lines().any(|(.., line)| holds_secret(line));
    let mut labels = HashMap::new();
    for line in added() {
        let is_ordinary = !holds_secret(line) && !masker.is_line(line);
        if let Some(label) = label(line).filter(|label| !holds_secret(label) && !masker.is_line(line)) {
            *labels.entry(label).or_insert(true) &= is_ordinary;
        }
    }
    let mut shown = head.to_owned();
    for whole in diff.split_inclusive('\n') {
        let bare = whole.trim_end_matches(['\n', '\r']);
        let hidden = split(bare).filter(|(.., line)| !line.trim().is_empty()).and_then(|(mark, lead, line)| {
            let by_name = || names::labelled(line).map(|value| &line[..value.start]);
            let kept = match (mark, label(line).and_then(|label| labels.get_key_value(label))) {
                _ if is_secret && masker.is_line(line) => "",
                ('-', Some((label, false))) if is_secret => label,
                ('-', None) if is_secret => "",
                ('-', _) => by_name()?,
                _ => return None,
            };
            Some([lead, kept, MASK, &whole[bare.len()..]].concat())
        });
        shown += hidden.as_deref().unwrap_or(whole);
    }
    shown
}
