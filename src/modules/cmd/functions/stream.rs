//! Sends a running command's output upstream, without the job's secrets.

use std::sync::Arc;

use crate::base::Value;
use crate::base::secrets::Masker;
use crate::engine::{Ctx, OUTPUT};

pub struct Stream<'c, 'a> {
    cx: &'c Ctx<'a>,
    masker: Arc<Masker>,
    /// Of standard output and error, the last line so far: the rest of a secret may yet come.
    held: [Vec<u8>; 2],
}

impl<'c, 'a> Stream<'c, 'a> {
    pub fn new(cx: &'c Ctx<'a>) -> Self {
        Self { cx, masker: cx.secrets.masker(), held: Default::default() }
    }

    pub fn push(&mut self, bytes: &[u8], is_stderr: bool) {
        let source = usize::from(is_stderr);
        let line_end = || memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1);
        let (whole, rest) = bytes.split_at(if self.masker.is_empty() { bytes.len() } else { line_end() });
        if !whole.is_empty() {
            self.held[source].extend(whole);
            self.send(source);
        }
        self.held[source].extend(rest);
    }

    pub fn end(mut self) {
        (0..OUTPUT.len()).for_each(|source| self.send(source));
    }

    fn send(&mut self, source: usize) {
        let bytes = std::mem::take(&mut self.held[source]);
        if !bytes.is_empty() {
            self.cx.upstream.event(OUTPUT[source], Value::Bytes(self.masker.bytes(&bytes).unwrap_or(bytes)));
        }
    }
}
