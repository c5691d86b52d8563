//! Rendered text that can tell which line of which template wrote a part of it.

use std::rc::Rc;

use crate::base::{Cause, Result, Value, yaml};
use crate::render::jinja::fault::{Fault, Outcome, Source};
use crate::render::jinja::limits::{Charge, MAX_ITEMS};

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// `None` for text that only the template will see.
    marks: Option<Vec<Mark>>,
    charge: Charge,
}

struct Mark {
    offset: usize,
    source: Rc<Source>,
    line: usize,
    /// Whether the text is the template's own, whose lines go along with the output's.
    is_literal: bool,
}

impl Output {
    pub(super) fn traced() -> Self {
        Self { marks: Some(Vec::new()), ..Self::default() }
    }

    /// Says where the next text comes from.
    pub(super) fn mark(&mut self, source: &Rc<Source>, line: usize, is_literal: bool) {
        self.charge.set(self.text.capacity());
        self.marks.take_if(|marks| marks.len() == MAX_ITEMS);
        if let Some(marks) = &mut self.marks {
            marks.push(Mark { offset: self.text.len(), source: source.clone(), line, is_literal });
        }
    }

    pub(super) fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        self.marks.iter_mut().for_each(|marks| marks.retain(|mark| mark.offset < length));
    }

    /// Text that no message may quote.
    pub fn untraced(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// Text that no template wrote.
    pub fn verbatim(origin: &str, text: &str) -> Self {
        let mut output = Self::traced();
        output.mark(&Rc::new(Source { origin: origin.into(), text: text.into(), header: None }), 1, true);
        output.text.push_str(text);
        output
    }

    /// The template and line that wrote the first word of this line.
    fn writer_of(&self, line: usize) -> Option<(&Rc<Source>, usize)> {
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let offset = self.text.len() - self.text[start..].trim_start_matches(' ').len();
        let mark = self.marks.as_ref()?.iter().rfind(|mark| mark.offset <= offset)?;
        let below = if mark.is_literal { self.text[mark.offset..offset].matches('\n').count() } else { 0 };
        let header = mark.source.header.filter(|header| (mark.line + 1..=mark.line + below).contains(header));
        Some((&mark.source, (mark.line + below + usize::from(header.is_some())).min(mark.source.text.lines().count())))
    }

    /// For each line, the latest line of one template that had begun to write by its first word.
    pub fn lines_in(&self, origin: &str) -> Vec<usize> {
        let mut marks = self.marks.iter().flatten().peekable();
        let (mut end, mut written, mut counted_to) = (0, 1, None);
        let trace = |line: &str| {
            end += line.len();
            let offset = end - line.trim_start_matches(' ').len();
            while let Some(mark) = marks.next_if(|mark| mark.offset <= offset) {
                let is_own = mark.source.origin == origin;
                written = if is_own { mark.line } else { written };
                counted_to = (is_own && mark.is_literal).then_some(mark.offset);
            }
            if let Some(from) = &mut counted_to {
                written += self.text[std::mem::replace(from, offset)..offset].matches('\n').count();
            }
            written
        };
        self.text.split_inclusive('\n').map(trace).collect()
    }

    /// A fault shows the template's line, not the rendered one, which may hold a password.
    pub(in crate::render::jinja) fn load_yaml(&self, lead: &str) -> Outcome<Value> {
        yaml::load(&self.text, "").map_err(|mut error| {
            let Some(Cause::YamlLine(line)) = error.cause.take() else { return Fault::led_by(lead, error) };
            let problem = error.message.trim_start_matches(&format!(":{line}: "));
            let writer = self.writer_of(line);
            error.message = match writer {
                Some((_, written)) if written == line => problem.into(),
                _ => format!("{problem} (line {line} of the rendered text)"),
            };
            let fault = Fault::led_by(lead, error);
            match writer {
                Some((source, line)) => fault.at(source, line),
                None => fault,
            }
        })
    }

    pub fn to_yaml(&self) -> Result<Value> {
        self.load_yaml("").map_err(Fault::into_error)
    }
}
