//! The text of a YAML document as it grows, and where its line stands.

use std::io;

/// A line is folded at the first chance past this column.
const WIDTH: usize = 80;
const BUFFER_BYTES: usize = 64 << 10;

/// Receives the document in pieces, each of whole characters.
pub type Sink<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

pub struct Page<'a> {
    sink: Sink<'a>,
    buffer: String,
    column: usize,
    /// Whether the next token needs no space before it.
    is_separated: bool,
    /// Whether the line holds only indentation and the marks that count as such: `-`, `?` and `:`.
    pub in_margin: bool,
}

impl<'a> Page<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sink, buffer: String::new(), column: 0, is_separated: true, in_margin: true }
    }

    pub fn is_past_width(&self) -> bool {
        self.column > WIDTH
    }

    /// Directly after what is there.
    pub fn put(&mut self, c: char) -> io::Result<()> {
        self.buffer.push(c);
        self.column += 1;
        (self.is_separated, self.in_margin) = (false, false);
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn put_all(&mut self, text: &str) -> io::Result<()> {
        text.chars().try_for_each(|c| self.put(c))
    }

    /// After a space, if one is needed.
    pub fn token(&mut self, text: &str) -> io::Result<()> {
        if !self.is_separated {
            self.put(' ')?;
        }
        self.put_all(text)
    }

    pub fn open_bracket(&mut self, bracket: &str) -> io::Result<()> {
        self.token(bracket)?;
        self.is_separated = true;
        Ok(())
    }

    /// Starts an item of a block, so that a nested block can go on in the same line.
    pub fn mark(&mut self, indent: usize, mark: char) -> io::Result<()> {
        self.move_to(indent)?;
        self.put(mark)?;
        self.in_margin = true;
        Ok(())
    }

    pub fn line_break(&mut self, c: char) -> io::Result<()> {
        self.put(c)?;
        (self.column, self.is_separated, self.in_margin) = (0, true, true);
        Ok(())
    }

    /// Goes to that column: in this line if only its margin comes before, or else in a new one.
    pub fn move_to(&mut self, indent: usize) -> io::Result<()> {
        if !self.in_margin || self.column > indent || (self.column == indent && !self.is_separated) {
            self.line_break('\n')?;
        }
        self.buffer.extend(std::iter::repeat_n(' ', indent - self.column));
        (self.column, self.is_separated) = (indent, true);
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        (self.sink)(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}
