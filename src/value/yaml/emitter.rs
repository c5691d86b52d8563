//! A safe wrapper around libyaml's emitter, which decides on quoting and folding as it does for Salt.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null, null_mut};

use libyaml_rs as sys;

pub enum Event<'a> {
    StreamStart,
    DocumentStart,
    DocumentEnd,
    StreamEnd,
    ListStart {
        flow: bool,
    },
    ListEnd,
    MapStart {
        flow: bool,
    },
    MapEnd,
    /// `plain` says that the text would read back as the same value without quotes.
    Scalar {
        text: &'a str,
        plain: bool,
    },
    /// In base 64.
    Binary(&'a str),
}

/// Receives the document in pieces, each of whole characters.
pub type Sink<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

struct State<'a> {
    emitter: MaybeUninit<sys::yaml_emitter_t>,
    sink: Sink<'a>,
    failure: Option<io::Error>,
}

/// libyaml keeps a pointer to the state, so that must stay where it is.
pub struct Emitter<'a>(NonNull<State<'a>>);

impl<'a> Emitter<'a> {
    pub fn new(sink: Sink<'a>, indent: usize, ascii: bool) -> Self {
        let state = Box::new(State { emitter: MaybeUninit::uninit(), sink, failure: None });
        let this = Self(NonNull::from(Box::leak(state)));
        // SAFETY: the first call fills the emitter; it cannot fail, since a failed allocation aborts. The state
        // outlives the emitter, which is part of it.
        unsafe {
            let _ = sys::yaml_emitter_initialize(this.raw());
            sys::yaml_emitter_set_output(this.raw(), deliver, this.0.as_ptr().cast());
            sys::yaml_emitter_set_indent(this.raw(), c_int::try_from(indent).unwrap_or_default());
            sys::yaml_emitter_set_unicode(this.raw(), !ascii);
        }
        this
    }

    fn raw(&self) -> *mut sys::yaml_emitter_t {
        // SAFETY: the state lives as long as `self`.
        unsafe { (&raw mut (*self.0.as_ptr()).emitter).cast() }
    }

    pub fn emit(&mut self, event: Event<'_>) -> io::Result<()> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the emitter is initialised, and takes over the event once `fill` has made it.
        unsafe {
            if fill(raw.as_mut_ptr(), event) && sys::yaml_emitter_emit(self.raw(), raw.as_mut_ptr()).ok {
                return Ok(());
            }
            Err((*self.0.as_ptr()).failure.take().unwrap_or_else(|| io::Error::other("a value is too large for YAML")))
        }
    }
}

impl Drop for Emitter<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised the emitter in a leaked box, and nothing uses it after this.
        unsafe {
            sys::yaml_emitter_delete(self.raw());
            drop(Box::from_raw(self.0.as_ptr()));
        }
    }
}

/// # Safety
/// `raw` must have room for an event.
unsafe fn fill(raw: *mut sys::yaml_event_t, event: Event<'_>) -> bool {
    let scalar = |text: &str, tag: &CStr, plain, quoted, style| {
        // SAFETY: libyaml copies the tag up to its NUL, and `length` bytes of the text.
        c_int::try_from(text.len()).is_ok_and(|length| unsafe {
            sys::yaml_scalar_event_initialize(
                raw,
                null(),
                tag.as_ptr().cast(),
                text.as_ptr(),
                length,
                plain,
                quoted,
                style,
            )
            .ok
        })
    };
    // SAFETY: promised by the caller; anchors, tags and directives may be null.
    unsafe {
        match event {
            Event::StreamStart => sys::yaml_stream_start_event_initialize(raw, sys::YAML_UTF8_ENCODING).ok,
            Event::DocumentStart => {
                sys::yaml_document_start_event_initialize(raw, null_mut(), null_mut(), null_mut(), true).ok
            }
            Event::DocumentEnd => sys::yaml_document_end_event_initialize(raw, true).ok,
            Event::StreamEnd => sys::yaml_stream_end_event_initialize(raw).ok,
            Event::ListStart { flow } => {
                let style = if flow { sys::YAML_FLOW_SEQUENCE_STYLE } else { sys::YAML_BLOCK_SEQUENCE_STYLE };
                sys::yaml_sequence_start_event_initialize(raw, null(), null(), true, style).ok
            }
            Event::ListEnd => sys::yaml_sequence_end_event_initialize(raw).ok,
            Event::MapStart { flow } => {
                let style = if flow { sys::YAML_FLOW_MAPPING_STYLE } else { sys::YAML_BLOCK_MAPPING_STYLE };
                sys::yaml_mapping_start_event_initialize(raw, null(), null(), true, style).ok
            }
            Event::MapEnd => sys::yaml_mapping_end_event_initialize(raw).ok,
            Event::Scalar { text, plain } => {
                scalar(text, c"tag:yaml.org,2002:str", plain, true, sys::YAML_PLAIN_SCALAR_STYLE)
            }
            Event::Binary(text) => {
                scalar(text, c"tag:yaml.org,2002:binary", false, false, sys::YAML_LITERAL_SCALAR_STYLE)
            }
        }
    }
}

/// # Safety
/// `state` must be the pointer given to libyaml, and `bytes` must have `length` bytes.
unsafe fn deliver(state: *mut c_void, bytes: *mut u8, length: u64) -> c_int {
    let state = state.cast::<State<'_>>();
    // SAFETY: promised by the caller. The emitter, which libyaml is using, is not touched.
    unsafe {
        let text = String::from_utf8_lossy(std::slice::from_raw_parts(bytes, length as usize));
        (*state).failure = ((*state).sink)(&text).err();
        c_int::from((*state).failure.is_none())
    }
}
