//! What files of settings have in common: lines, fields and shell assignments.

use std::fmt::Write;

use crate::base::{Error, Result, Value};

/// Refuses text that would become several lines of a file.
pub fn one_line(what: &str, text: &str) -> Result<()> {
    if text.contains(['\n', '\r', '\0']) {
        return Err(Error::execution(format!("{what} must be a single line")).hint("remove its line breaks"));
    }
    Ok(())
}

/// Refuses text that would become no field of a line, several fields, or a comment.
pub fn one_word(what: &str, text: &str) -> Result<()> {
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '#') {
        return Err(Error::execution(format!("{what} must be one word without '#', not {}", Value::from(text).repr())));
    }
    Ok(())
}

/// The value of the last `NAME=value` line in a file of shell variables.
pub fn assigned<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='))?;
    Some(value.trim_matches(['"', '\'']))
}

/// The text with `NAME=value` in place of each line that sets the name, or else at its end.
pub fn with_assignment(text: &str, name: &str, value: &str) -> String {
    let (line, start) = (format!("{name}={value}"), format!("{name}="));
    let sets_it = |old: &str| old.trim_start().starts_with(&start);
    let kept = text.lines().map(|old| if sets_it(old) { line.as_str() } else { old });
    joined(kept.chain((!text.lines().any(sets_it)).then_some(line.as_str())))
}

/// Each line with its end.
pub fn joined(lines: impl IntoIterator<Item: AsRef<str>>) -> String {
    lines.into_iter().fold(String::new(), |text, line| text + line.as_ref() + "\n")
}

/// Undoes the `\040` with which the kernel, fstab and getfacl spell awkward characters.
pub fn unescape(text: &str) -> String {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        rest = match rest {
            [] => return crate::base::text::lossy(bytes),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push(((a - b'0') << 6) | ((b - b'0') << 3) | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        }
    }
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let starts_escape = c == '\\' && text[at + 1..].starts_with(|next: char| next.is_ascii_digit());
        if c.is_ascii_control() || c == ' ' || starts_escape || (c, at) == ('#', 0) {
            let _ = write!(escaped, "\\{:03o}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
