//! `--stream`: sends a running command's output upstream, without the job's secrets.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Ctx, EventSink, OUTPUT};
use crate::base::secrets::Masker;
use crate::base::{Value, text};
use crate::host::process::{Show, is_discreet};

/// A longer line is sent in parts, unless the job has secrets.
const LONGEST_LINE: usize = 64 << 10;

struct Stream {
    sink: EventSink,
    masker: Arc<Masker>,
    /// On a minion, what the tags start with. A master's bus carries text.
    on_bus: Option<String>,
    /// Of standard output and error, the last line so far: the rest of a secret may yet come.
    held: [Vec<u8>; 2],
}

impl Ctx<'_> {
    /// `None` unless the user follows this function. A command that a template runs may print what its result would not.
    pub fn stream(&self) -> Option<Show> {
        let is_followed = self.policy.streams_output && self.is_called_directly() && !is_discreet();
        let stream = Mutex::new(Stream {
            sink: is_followed.then(|| self.upstream.event_sink())??,
            masker: self.secrets.masker(),
            on_bus: self
                .upstream
                .controller()
                .is_none()
                .then(|| format!("salt/job/{}/out/{}/", self.request.jid, self.id)),
            held: Default::default(),
        });
        Some(Arc::new(move |bytes, is_stderr| {
            stream.lock().unwrap_or_else(PoisonError::into_inner).push(bytes, usize::from(is_stderr));
        }))
    }
}

impl Stream {
    fn push(&mut self, bytes: &[u8], source: usize) {
        let is_long = self.masker.is_empty() && self.held[source].len() > LONGEST_LINE;
        let end = memchr::memrchr2(b'\n', b'\r', bytes).map_or(if is_long { bytes.len() } else { 0 }, |at| at + 1);
        if end > 0 {
            self.held[source].extend(&bytes[..end]);
            self.send(source);
        }
        self.held[source].extend(&bytes[end..]);
    }

    fn send(&mut self, source: usize) {
        let bytes = std::mem::take(&mut self.held[source]);
        let bytes = self.masker.bytes(&bytes).unwrap_or(bytes);
        match &self.on_bus {
            Some(start) => (self.sink)(&format!("{start}{}", OUTPUT[source]), text::lossy(bytes).into()),
            None => (self.sink)(OUTPUT[source], Value::Bytes(bytes)),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        for source in 0..OUTPUT.len() {
            if !self.held[source].is_empty() {
                self.held[source].push(b'\n');
                self.send(source);
            }
        }
    }
}
