//! Keeps a host's text from driving the user's terminal.

use std::borrow::Cow;

use crate::base::value::python;

/// Control characters other than newline and tab, and the marks that reorder or break a line.
pub fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with whatever could drive a terminal spelled out, as in `\x1b`. Newlines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

/// Like [`printable`], for a key or id, where a newline could forge another host's lines.
pub fn printable_line(text: &str) -> Cow<'_, str> {
    escape(text, |c| c == '\n' || is_unsafe(c))
}

fn escape(text: &str, hidden: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if hidden(c) {
            let _ = python::write_escape(&mut shown, c);
        } else {
            shown.push(c);
        }
    }
    shown.into()
}
