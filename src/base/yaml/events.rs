//! A safe wrapper around libyaml's parser.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use libyaml_rs as sys;

use super::Fault;

pub struct Event {
    pub line: usize,
    pub anchor: Option<String>,
    pub tag: Option<String>,
    pub kind: Kind,
}

pub enum Kind {
    DocumentStart,
    StreamEnd,
    Alias(String),
    /// `plain` says that the text decides the type: it has neither quotes nor a tag.
    Scalar {
        text: String,
        plain: bool,
    },
    ListStart,
    MapStart,
    /// Of a list, map or document.
    End,
}

pub struct Parser<'a> {
    /// Points into itself and into `text`, so it must stay where it is.
    raw: NonNull<sys::yaml_parser_t>,
    text: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let raw = NonNull::from(Box::leak(Box::<sys::yaml_parser_t>::new_uninit())).cast();
        // SAFETY: `raw` has room for a parser, which the first call fills; it cannot fail, since a failed allocation
        // aborts. `text` outlives the parser.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw.as_ptr());
            sys::yaml_parser_set_encoding(raw.as_ptr(), sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(raw.as_ptr(), text.as_ptr(), text.len() as u64);
        }
        Self { raw, text }
    }

    pub fn next_event(&mut self) -> Result<Event, Fault> {
        loop {
            let mut raw = MaybeUninit::uninit();
            // SAFETY: the parser is initialised. A successful call fills `raw`, which is copied and then freed once.
            let event = unsafe {
                if !sys::yaml_parser_parse(self.raw.as_ptr(), raw.as_mut_ptr()).ok {
                    return Err(self.fault());
                }
                let event = copy_event(raw.assume_init_ref());
                sys::yaml_event_delete(raw.as_mut_ptr());
                event
            };
            if let Some(event) = event {
                return Ok(event);
            }
        }
    }

    fn fault(&self) -> Fault {
        // SAFETY: the parser is initialised, and its two messages are null or static C strings.
        let (parser, problem, context) = unsafe {
            let parser = self.raw.as_ref();
            (parser, copy_text(parser.problem.cast()).unwrap_or_default(), copy_text(parser.context.cast()))
        };
        if parser.error == sys::YAML_READER_ERROR {
            let before = self.text.bytes().take(parser.problem_offset as usize);
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            return Fault::new(line, problem, "remove the invisible character, and save the file as UTF-8");
        }
        let (line, began) = (parser.problem_mark.line as usize + 1, parser.context_mark.line as usize + 1);
        if problem.contains("tab character")
            || self.text.as_bytes().get(parser.problem_mark.index as usize) == Some(&b'\t')
        {
            return Fault::new(line, "a tab where YAML allows only spaces", "replace the tab with spaces");
        }
        let cure = cure(&problem, context.as_deref().unwrap_or_default());
        match context {
            // libyaml notices these only further down, but the mistake is where the key or the quote began.
            Some(context) if context.ends_with("simple key") || problem.ends_with("end of stream") => {
                Fault::new(began, format!("{problem} {context}"), cure)
            }
            Some(context) if began != line => Fault::new(line, format!("{problem} {context} from line {began}"), cure),
            Some(context) => Fault::new(line, format!("{problem} {context}"), cure),
            None => Fault::new(line, problem, cure),
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised the parser in a leaked box, and nothing uses it after this.
        unsafe {
            sys::yaml_parser_delete(self.raw.as_ptr());
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<sys::yaml_parser_t>>().as_ptr()));
        }
    }
}

fn cure(problem: &str, context: &str) -> &'static str {
    const CURES: [(&str, &str); 7] = [
        ("mapping values", "check the indentation and the colon on the line above, and quote a value that holds ': '"),
        ("simple key", "write 'key: value', with a space after the colon"),
        ("escape", "use single quotes around text with backslashes"),
        ("quoted scalar", "close the quote"),
        ("flow", "close the bracket or brace, or quote a value that starts with one"),
        ("block mapping", "line up the keys of one map, and quote a value as a whole or not at all"),
        ("block collection", "line up the dashes of one list"),
    ];
    let known = CURES.iter().find(|(sign, _)| problem.contains(sign) || context.contains(sign));
    known.map_or("check the indentation, and quote a value that starts with punctuation", |(_, cure)| cure)
}

/// `None` for the start of the stream, which says nothing.
///
/// # Safety
/// `raw` must be as the parser filled it.
unsafe fn copy_event(raw: &sys::yaml_event_t) -> Option<Event> {
    let (data, none) = (&raw.data, std::ptr::null_mut());
    // SAFETY: `type_` says which member of the union is set. Its pointers are null or end in NUL, and a scalar's value
    // has `length` bytes.
    unsafe {
        let (kind, anchor, tag) = match raw.type_ {
            sys::YAML_STREAM_START_EVENT => return None,
            sys::YAML_DOCUMENT_START_EVENT => (Kind::DocumentStart, none, none),
            sys::YAML_ALIAS_EVENT => (Kind::Alias(copy_text(data.alias.anchor.cast()).unwrap_or_default()), none, none),
            sys::YAML_SCALAR_EVENT => {
                let bytes = std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                let text = String::from_utf8_lossy(bytes).into_owned();
                (Kind::Scalar { text, plain: data.scalar.plain_implicit }, data.scalar.anchor, data.scalar.tag)
            }
            sys::YAML_SEQUENCE_START_EVENT => (Kind::ListStart, data.sequence_start.anchor, data.sequence_start.tag),
            sys::YAML_MAPPING_START_EVENT => (Kind::MapStart, data.mapping_start.anchor, data.mapping_start.tag),
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT | sys::YAML_DOCUMENT_END_EVENT => {
                (Kind::End, none, none)
            }
            _ => (Kind::StreamEnd, none, none),
        };
        let line = raw.start_mark.line as usize + 1;
        Some(Event { line, anchor: copy_text(anchor.cast()), tag: copy_text(tag.cast()), kind })
    }
}

/// # Safety
/// `text` must be null or end in NUL.
unsafe fn copy_text(text: *const c_char) -> Option<String> {
    // SAFETY: promised by the caller.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
