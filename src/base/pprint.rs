//! Python's `pprint`: literals with sorted keys, broken where they pass 80 columns.

use super::Value;
use super::value::python;

const WIDTH: usize = 80;

pub fn to_string(mut value: Value, step: usize) -> String {
    sort_keys(&mut value);
    let mut layout = Layout { out: String::new(), step };
    layout.value(&value, Place { column: 0, closers: 0, outermost: true });
    layout.out
}

fn sort_keys(value: &mut Value) {
    match value {
        Value::List(items) => items.iter_mut().for_each(sort_keys),
        Value::Map(map) => {
            map.sort_by(|a, _, b, _| python::order(a, b));
            map.values_mut().for_each(sort_keys);
        }
        _ => {}
    }
}

#[derive(Clone, Copy)]
struct Place {
    column: usize,
    /// Columns to leave for the brackets or comma after the value.
    closers: usize,
    outermost: bool,
}

impl Place {
    fn fits(self, literal: &str, last: bool) -> bool {
        self.column + literal.chars().count() + if last { self.closers } else { 0 } <= WIDTH
    }
}

struct Layout {
    out: String,
    step: usize,
}

impl Layout {
    fn value(&mut self, value: &Value, place: Place) {
        let literal = value.repr();
        // Text on its own is broken inside parentheses.
        let parentheses = usize::from(place.outermost);
        let inside = Place { column: place.column + parentheses, closers: place.closers + parentheses, ..place };
        match value {
            _ if place.fits(&literal, true) => self.out += &literal,
            Value::List(items) => self.items(['[', ']'], items.iter().map(|item| (String::new(), item)), place),
            Value::Map(map) => self.items(['{', '}'], map.iter().map(|(key, item)| (key.repr() + ": ", item)), place),
            Value::Str(text) if !text.is_empty() => self.pieces(&text_pieces(text, inside), inside),
            Value::Bytes(bytes) if bytes.len() > 4 => {
                let ends = (1..=bytes.len().div_ceil(4)).map(|group| bytes.len().min(group * 4));
                let literal = |from, to| Value::Bytes(bytes[from..to].to_vec()).repr();
                self.pieces(&fill(ends, literal, inside, bytes.len() % 4 != 0), inside);
            }
            _ => self.out += &literal,
        }
    }

    fn items<'v>(
        &mut self,
        [open, close]: [char; 2],
        items: impl ExactSizeIterator<Item = (String, &'v Value)>,
        place: Place,
    ) {
        let (count, column) = (items.len(), place.column + self.step);
        self.out.push(open);
        self.out += &" ".repeat(self.step.saturating_sub(1));
        for (index, (lead, item)) in items.enumerate() {
            if index > 0 {
                self.out += ",\n";
                self.out += &" ".repeat(column);
            }
            self.out += &lead;
            let closers = if index + 1 == count { place.closers + 1 } else { 1 };
            self.value(item, Place { column: column + lead.chars().count(), closers, outermost: false });
        }
        self.out.push(close);
    }

    fn pieces(&mut self, pieces: &[String], place: Place) {
        let joined = pieces.join(&format!("\n{}", " ".repeat(place.column)));
        self.out += &if place.outermost && pieces.len() > 1 { format!("({joined})") } else { joined };
    }
}

/// A literal for each line, or several where a line must be broken between words.
fn text_pieces(mut text: &str, place: Place) -> Vec<String> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let end = text
            .match_indices(python::is_line_break)
            .next()
            .map_or(text.len(), |(at, found)| at + if text[at..].starts_with("\r\n") { 2 } else { found.len() });
        let line;
        (line, text) = text.split_at(end);
        let whole = Value::from(line).repr();
        if place.fits(&whole, text.is_empty()) {
            pieces.push(whole);
            continue;
        }
        let starts_word = |&(at, c): &(usize, char)| !python::is_space(c) && line[..at].ends_with(python::is_space);
        let ends = line.char_indices().filter(starts_word).map(|(at, _)| at).chain([line.len()]);
        pieces.extend(fill(ends, |from, to| Value::from(&line[from..to]).repr(), place, text.is_empty()));
    }
    pieces
}

/// Puts as many parts into each literal as fit. `ends` says where each part ends; `last`, that closers follow.
fn fill(
    ends: impl Iterator<Item = usize>,
    literal: impl Fn(usize, usize) -> String,
    place: Place,
    last: bool,
) -> Vec<String> {
    let (mut pieces, mut from, mut to) = (Vec::new(), 0, 0);
    let mut ends = ends.peekable();
    while let Some(end) = ends.next() {
        if from < to && !place.fits(&literal(from, end), last && ends.peek().is_none()) {
            pieces.push(literal(from, to));
            from = to;
        }
        to = end;
    }
    pieces.push(literal(from, to));
    pieces
}
