//! OpenSSH's patterns: `*`, `?`, and lists in which `!` vetoes.

use crate::base::pattern::glob_matches;

pub fn is_literal(pattern: &str) -> bool {
    !pattern.starts_with('!') && !pattern.bytes().any(|byte| byte == b'*' || byte == b'?')
}

pub fn matches(pattern: &str, text: &str) -> bool {
    // Brackets are plain text here, as in `[host]:port`.
    if is_literal(pattern) { pattern == text } else { glob_matches(&pattern.replace('[', "[[]"), text) }
}

pub fn list_matches<'a>(patterns: impl IntoIterator<Item = &'a str>, text: &str) -> bool {
    let mut found = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(veto) if matches(veto, text) => return false,
            Some(_) => {}
            None => found = found || matches(pattern, text),
        }
    }
    found
}
