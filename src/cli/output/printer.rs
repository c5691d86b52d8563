//! The buffer behind every text format. Like Salt, it cuts the white space from a document's end and adds a newline.

use std::fmt::{self, Display};
use std::io::{self, Write};

use super::Options;
use crate::base::value::python;
use crate::base::{Value, terminal};

const BUFFER_BYTES: usize = 128 << 10;
/// Text is checked for unusual characters in pieces of this size.
const PIECE_BYTES: usize = 4 << 10;
/// A separator up to this long is copied in one fixed-size move.
const SHORT_SEPARATOR: usize = 32;

pub const RED: &str = "\x1b[0;31m";
pub const GREEN: &str = "\x1b[0;32m";
pub const CYAN: &str = "\x1b[0;36m";
pub const LIGHT_RED: &str = "\x1b[0;1;31m";
pub const LIGHT_YELLOW: &str = "\x1b[0;1;33m";
pub const END_COLOR: &str = "\x1b[0;0m";

pub struct Printer<'a> {
    pub options: &'a Options,
    out: &'a mut dyn Write,
    /// Whole characters only.
    buffer: Vec<u8>,
    /// How much of the buffer's start is white space that waits for something to follow it.
    held: usize,
    started: bool,
    scratch: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub fn run(
        out: &'a mut dyn Write,
        options: &'a Options,
        body: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut printer = Self { options, out, buffer: Vec::new(), held: 0, started: false, scratch: Vec::new() };
        body(&mut printer)?;
        printer.drain()?;
        if printer.started {
            printer.out.write_all(b"\n")?;
        }
        printer.out.flush()
    }

    pub fn color(&self, code: &'static str) -> &'static str {
        if self.options.color { code } else { "" }
    }

    /// For text that is known to be safe.
    pub fn push(&mut self, text: &str) -> io::Result<()> {
        self.buffer.extend_from_slice(text.as_bytes());
        self.drain_if_full()
    }

    /// For what is known to be safe, such as a `repr`.
    pub fn display(&mut self, shown: impl Display) -> io::Result<()> {
        struct Adapter<'p, 'a>(&'p mut Printer<'a>, io::Result<()>);
        impl fmt::Write for Adapter<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.1 = self.0.push(text);
                if self.1.is_ok() { Ok(()) } else { Err(fmt::Error) }
            }
        }
        let mut adapter = Adapter(self, Ok(()));
        // The adapter holds the cause of any failure.
        let _ = fmt::write(&mut adapter, format_args!("{shown}"));
        adapter.1
    }

    /// For a host's text.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        if self.options.terminal { self.push(&terminal::printable(text)) } else { self.push(text) }
    }

    /// Drops the white space at the end of what was pushed.
    pub fn trim_end(&mut self) {
        self.buffer.truncate(trim_end(&self.buffer).len());
        self.held = self.held.min(self.buffer.len());
    }

    /// A key or id, ready to be pushed.
    pub fn label(&self, key: &Value) -> String {
        let label = key.to_string();
        if self.options.terminal { terminal::printable_line(&label).into_owned() } else { label }
    }

    /// Python's `separator.join(text.splitlines())`, with each ESC replaced by `escape`.
    pub fn lines(&mut self, text: &str, separator: &str, escape: char) -> io::Result<()> {
        let mut rest = text.strip_suffix("\r\n").or_else(|| text.strip_suffix(python::is_line_break)).unwrap_or(text);
        while !rest.is_empty() {
            let end = rest.floor_char_boundary(PIECE_BYTES);
            let splits_crlf = rest[..end].ends_with('\r') && rest[end..].starts_with('\n');
            let piece;
            (piece, rest) = rest.split_at(end + usize::from(splits_crlf));
            let ordinary = piece.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
            if ordinary && separator.len() <= SHORT_SEPARATOR {
                self.ordinary_lines(piece.as_bytes(), separator.as_bytes());
                self.drain_if_full()?;
            } else {
                self.any_lines(piece, separator, escape)?;
            }
        }
        Ok(())
    }

    /// The path that bulk output takes: no call and no allocation for a line.
    fn ordinary_lines(&mut self, piece: &[u8], separator: &[u8]) {
        let mut padded = [0; SHORT_SEPARATOR];
        padded[..separator.len()].copy_from_slice(separator);
        self.scratch.resize(self.scratch.len().max(piece.len() * SHORT_SEPARATOR), 0);
        let (scratch, mut length) = (self.scratch.as_mut_slice(), 0);
        for &byte in piece {
            if byte == b'\n' {
                scratch[length..length + SHORT_SEPARATOR].copy_from_slice(&padded);
                length += separator.len();
            } else {
                scratch[length] = byte;
                length += 1;
            }
        }
        self.buffer.extend_from_slice(&scratch[..length]);
    }

    fn any_lines(&mut self, mut piece: &str, separator: &str, escape: char) -> io::Result<()> {
        let on_terminal = self.options.terminal;
        let is_special = |c| python::is_line_break(c) || c == '\x1b' || (on_terminal && terminal::is_unsafe(c));
        while let Some((at, c)) = piece.char_indices().find(|&(_, c)| is_special(c)) {
            self.push(&piece[..at])?;
            if python::is_line_break(c) {
                self.push(separator)?;
            } else {
                self.text(if c == '\x1b' { escape } else { c }.encode_utf8(&mut [0; 4]))?;
            }
            piece = piece[at..].strip_prefix("\r\n").unwrap_or(&piece[at + c.len_utf8()..]);
        }
        self.push(piece)
    }

    fn drain_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() - self.held < BUFFER_BYTES { Ok(()) } else { self.drain() }
    }

    /// Writes all but the white space at the end.
    fn drain(&mut self) -> io::Result<()> {
        let fresh = trim_end(&self.buffer[self.held..]).len();
        if fresh > 0 {
            self.out.write_all(&self.buffer[..self.held + fresh])?;
            self.buffer.drain(..self.held + fresh);
            self.started = true;
        }
        self.held = self.buffer.len();
        Ok(())
    }
}

/// Python's `rstrip`, without decoding more than the end.
fn trim_end(mut text: &[u8]) -> &[u8] {
    while let Some(last) = text.iter().rposition(|byte| byte & 0xc0 != 0x80)
        && str::from_utf8(&text[last..]).is_ok_and(|last| last.starts_with(python::is_space))
    {
        text = &text[..last];
    }
    text
}
