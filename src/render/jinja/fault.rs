//! What went wrong in a template, and where. Messages begin as Salt's do.

use crate::base::Cause;
use std::fmt::{Display, Write};
use std::rc::Rc;

use crate::base::Error;

pub type Outcome<T> = Result<T, Fault>;

pub const YAML_LEAD: &str = "Jinja syntax error: Encountered error loading yaml: ";
const UNDEFINED: &str = "Jinja variable ";
/// Lines shown on each side of the offending one.
const EXCERPT_LINES: usize = 5;
const EXCERPT_WIDTH: usize = 300;
const CHAIN_LINKS: usize = 12;

/// A template's text, with LF for line ends.
pub struct Source {
    pub origin: String,
    pub text: String,
    /// The number of its `#jinja2:` line, which is not rendered.
    pub header: Option<usize>,
}

pub struct Fault(Box<Inner>);

struct Inner {
    error: Error,
    /// From the offending line outwards, each with the word that leads to it.
    places: Vec<(&'static str, Rc<Source>, usize)>,
    /// Set until the template that is being left has named its line.
    awaited: Option<&'static str>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(Box::new(Inner { error, places: Vec::new(), awaited: Some("in") }))
    }
}

/// Ends with what Python would raise as an exception.
macro_rules! fail {
    ($($words:tt)*) => { return Err($crate::render::jinja::fault::Fault::general(&format_args!($($words)*))) };
}
pub(super) use fail;

impl Fault {
    pub fn general(problem: &dyn Display) -> Self {
        Error::config(format!("Jinja error: {problem}")).into()
    }

    pub fn syntax(problem: &dyn Display) -> Self {
        Error::config(format!("Jinja syntax error: {problem}")).into()
    }

    pub fn undefined(problem: &str) -> Self {
        Error::config(format!("{UNDEFINED}{problem}")).because(Cause::Undefined).into()
    }

    pub fn unsupported(what: &dyn Display) -> Self {
        Error::unsupported(format!("Jinja error: {what} is not supported")).into()
    }

    pub fn led_by(lead: &str, error: Error) -> Self {
        error.reworded(|message| format!("{lead}{message}")).into()
    }

    pub fn hint(mut self, cure: impl Into<String>) -> Self {
        self.0.error.hint = Some(cure.into());
        self
    }

    /// What was undefined, if that is the fault.
    pub fn as_undefined(&self) -> Option<&str> {
        let error = &self.0.error;
        (error.cause == Some(Cause::Undefined)).then(|| error.message.trim_start_matches(UNDEFINED))
    }

    /// Only the innermost line of each template counts.
    pub fn at(mut self, source: &Rc<Source>, line: usize) -> Self {
        if let Some(word) = self.0.awaited.take() {
            self.0.places.push((word, source.clone(), line));
        }
        self
    }

    /// Passes from a macro or template to its user, whose line comes next in the chain.
    pub fn through(mut self, word: &'static str) -> Self {
        self.0.awaited.get_or_insert(word);
        self
    }

    /// Without the excerpt.
    pub fn into_line_and_error(self) -> (usize, Error) {
        (self.0.places.first().map_or(0, |(.., line)| *line), self.0.error)
    }

    pub fn into_error(self) -> Error {
        let Inner { mut error, mut places, .. } = *self.0;
        places.dedup_by(|a, b| Rc::ptr_eq(&a.1, &b.1) && a.2 == b.2);
        let Some((_, source, line)) = places.first() else { return error };
        let _ = write!(error.message, "; line {line}\n\n{}", excerpt(&source.text, *line));
        for (index, (word, source, line)) in places.iter().enumerate() {
            if index < CHAIN_LINKS || index + 1 == places.len() {
                let _ = write!(error.message, "\n{word} {}:{line}", source.origin);
            } else if index == CHAIN_LINKS {
                error.message.push_str("\n[...]");
            }
        }
        error
    }
}

fn excerpt(text: &str, line: usize) -> String {
    let first = line.saturating_sub(EXCERPT_LINES).max(1);
    let mut out = String::from(if first > 1 { "---\n[...]\n" } else { "---\n" });
    for (number, text) in (1..).zip(text.lines()).skip(first - 1) {
        if number > line + EXCERPT_LINES {
            out.push_str("[...]\n");
            break;
        }
        let text = &*crate::base::secrets::hide_labelled(text);
        // It is cut between words, since half of a secret would not be recognised.
        let cut = |(at, _)| text[..at].trim_end_matches(|c: char| !" \t,;(){}[]".contains(c));
        let shown = text.char_indices().nth(EXCERPT_WIDTH).map_or(text, cut);
        out.push_str(shown);
        out.push_str(if shown.len() < text.len() { "[...]" } else { "" });
        out.push_str(if number == line { "    <======================\n" } else { "\n" });
    }
    out + "---"
}
