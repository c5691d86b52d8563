//! Writes text bare, in single quotes or in double quotes: the plainest form that reads back the same.

use std::io;

use super::page::Page;
use super::scalar::Type;

#[derive(Clone, Copy)]
pub struct Place {
    /// Where folded lines go on; `None` for text that must stay on one line.
    pub indent: Option<usize>,
    pub in_brackets: bool,
    /// More characters to escape than YAML demands.
    pub escape: Option<fn(char) -> bool>,
}

impl Place {
    fn must_escape(self, c: char) -> bool {
        // Salt's emitter also escapes all that lies beyond 16 bits, such as emoji.
        !matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
            || (c > '~' && self.escape.is_some_and(|escape| escape(c)))
    }
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn write(page: &mut Page<'_>, text: &str, place: Place) -> io::Result<()> {
    let (mut previous, mut has_break) = ('x', false);
    for c in text.chars() {
        // A space beside a line break would be lost in folding.
        if place.must_escape(c) || (c == ' ' && is_break(previous)) || (previous == ' ' && is_break(c)) {
            return double_quoted(page, text, place);
        }
        (previous, has_break) = (c, has_break || is_break(c));
    }
    if !has_break && can_be_bare(text, place.in_brackets) {
        page.token("")?;
        return folded(page, text, place, false);
    }
    page.token("'")?;
    folded(page, text, place, true)?;
    page.put('\'')
}

fn can_be_bare(text: &str, in_brackets: bool) -> bool {
    let is_syntax = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || text.ends_with([' ', ':'])
        || matches!(text, "-" | "?")
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || text.contains(": ")
        || text.contains(" #")
        || (in_brackets && text.contains([',', '?', '[', ']', '{', '}', ':']));
    !is_syntax && Type::of_plain(text) == Type::Str
}

/// Where the line should go on instead of the space at `at`, if it is the first of a run inside the text.
fn fold_at(page: &Page<'_>, text: &str, at: usize, place: Place) -> Option<usize> {
    place.indent.filter(|_| page.is_past_width() && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' '))
}

fn folded(page: &mut Page<'_>, text: &str, place: Place, in_quotes: bool) -> io::Result<()> {
    let mut after_break = false;
    for (at, c) in text.char_indices() {
        if is_break(c) {
            // A single newline would be read as a space.
            if c == '\n' && !after_break {
                page.line_break('\n')?;
            }
            page.line_break(c)?;
            after_break = true;
            continue;
        }
        if std::mem::take(&mut after_break) {
            page.move_to(place.indent.unwrap_or_default())?;
        }
        match c {
            ' ' => match fold_at(page, text, at, place) {
                Some(indent) if !text[at + 1..].starts_with(' ') => page.move_to(indent)?,
                _ => page.put(c)?,
            },
            '\'' if in_quotes => page.put_all("''")?,
            _ => page.put(c)?,
        }
    }
    if after_break { page.move_to(place.indent.unwrap_or_default()) } else { Ok(()) }
}

fn double_quoted(page: &mut Page<'_>, text: &str, place: Place) -> io::Result<()> {
    page.token("\"")?;
    for (at, c) in text.char_indices() {
        if c == ' '
            && let Some(indent) = fold_at(page, text, at, place)
        {
            page.move_to(indent)?;
            if text[at + 1..].starts_with(' ') {
                page.put('\\')?;
            }
        } else if matches!(c, '"' | '\\') || is_break(c) || place.must_escape(c) {
            escape(page, c)?;
        } else {
            page.put(c)?;
        }
    }
    page.put('"')
}

fn escape(page: &mut Page<'_>, c: char) -> io::Result<()> {
    page.put('\\')?;
    match u32::from(c) {
        0 => page.put('0'),
        code @ 0x07..=0x0d => page.put(b"abtnvfr"[code as usize - 0x07].into()),
        0x1b => page.put('e'),
        0x22 | 0x5c => page.put(c),
        0x85 => page.put('N'),
        0xa0 => page.put('_'),
        0x2028 => page.put('L'),
        0x2029 => page.put('P'),
        code @ ..=0xff => page.put_all(&format!("x{code:02X}")),
        code @ ..=0xffff => page.put_all(&format!("u{code:04X}")),
        code => page.put_all(&format!("U{code:08X}")),
    }
}
