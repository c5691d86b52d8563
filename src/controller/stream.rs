//! `--stream`: turns a command's output into lines while it runs.
//!
//! A slow reader never holds the command up, nor the heartbeats on its connection. What it has not yet taken waits
//! here, within the limit on a host's output, and the host is not finished until all is shown.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::cancel::too_large;
use crate::base::{Result, text};

/// A longer line is shown in parts.
const LONGEST_LINE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Stdout,
    Stderr,
}

/// Takes a host's id and some of its lines. It may block.
pub type ShowLines = dyn Fn(&str, Source, &mut dyn Iterator<Item = String>) + Send + Sync;

/// Where a run's lines go. Hosts take turns, so that a blocked reader ties up only one thread.
#[derive(Clone)]
pub struct Stream(Arc<tokio::sync::Mutex<Box<ShowLines>>>);

impl Stream {
    pub fn new(show: Box<ShowLines>) -> Self {
        Self(Arc::new(show.into()))
    }

    /// The task ends once the tap is closed, and all is shown.
    pub(super) fn sink(&self, id: &str, limit: u64) -> (OutputSink, JoinHandle<()>) {
        let sink = OutputSink(Arc::new(Shared { backlog: Mutex::default(), arrival: Notify::new(), limit }));
        (sink.clone(), tokio::spawn(self.clone().follow(id.to_owned(), sink)))
    }

    async fn follow(self, id: String, sink: OutputSink) {
        let mut lines = [Source::Stdout, Source::Stderr].map(|source| (source, Lines::default()));
        let mut is_closed = false;
        while !is_closed {
            sink.0.arrival.notified().await;
            let show = self.0.clone().lock_owned().await;
            let arrived = {
                let mut backlog = sink.backlog();
                is_closed = backlog.is_closed;
                std::mem::take(&mut backlog.bytes)
            };
            let id = id.clone();
            let showing = tokio::task::spawn_blocking(move || {
                for ((source, lines), bytes) in lines.iter_mut().zip(arrived) {
                    show(&id, *source, &mut lines.complete(&bytes, is_closed));
                }
                lines
            });
            let Ok(rest) = showing.await else { return };
            lines = rest;
        }
    }
}

/// Takes one host's output.
#[derive(Clone)]
pub struct OutputSink(Arc<Shared>);

struct Shared {
    backlog: Mutex<Backlog>,
    arrival: Notify,
    limit: u64,
}

#[derive(Default)]
struct Backlog {
    bytes: [Vec<u8>; 2],
    total: u64,
    is_closed: bool,
}

impl OutputSink {
    pub fn push(&self, source: Source, bytes: &[u8]) -> Result<()> {
        let mut backlog = self.backlog();
        backlog.total += bytes.len() as u64;
        if backlog.total > self.0.limit {
            return Err(too_large(self.0.limit));
        }
        backlog.bytes[source as usize].extend_from_slice(bytes);
        self.0.arrival.notify_one();
        Ok(())
    }

    pub fn close(&self) {
        self.backlog().is_closed = true;
        self.0.arrival.notify_one();
    }

    fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.0.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A line ends with LF, CRLF, or the lone CR with which a progress meter starts again.
#[derive(Default)]
struct Lines {
    begun: Vec<u8>,
    follows_cr: bool,
}

impl Lines {
    /// The lines that `bytes` completes; if they are the last, also what is left.
    fn complete(&mut self, bytes: &[u8], are_last: bool) -> impl Iterator<Item = String> {
        let mut bytes = bytes.iter().copied();
        std::iter::from_fn(move || {
            for byte in bytes.by_ref() {
                let follows_cr = std::mem::replace(&mut self.follows_cr, byte == b'\r');
                let starts_character = byte & 0xc0 != 0x80;
                match byte {
                    b'\n' if follows_cr => {}
                    b'\n' | b'\r' => return Some(std::mem::take(&mut self.begun)),
                    _ if self.begun.len() >= LONGEST_LINE + if starts_character { 0 } else { 3 } => {
                        return Some(std::mem::replace(&mut self.begun, vec![byte]));
                    }
                    _ => self.begun.push(byte),
                }
            }
            (are_last && !self.begun.is_empty()).then(|| std::mem::take(&mut self.begun))
        })
        .map(text::lossy)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing;

    fn lines_of<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
        let (mut lines, mut all) = (Lines::default(), Vec::new());
        pieces.for_each(|piece| all.extend(lines.complete(piece, false)));
        all.extend(lines.complete(b"", true));
        all
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let line = format!("a{}", "é".repeat(LONGEST_LINE));
        let parts = lines_of(line.as_bytes().chunks(1000));
        assert_eq!((parts.len(), parts.concat()), (2, line));
    }

    proptest! {
        #![proptest_config(testing::seeded(256))]

        #[test]
        fn lines_are_the_same_however_the_output_arrives(text in "[aé€ \r\n]{0,40}", size in 1..9usize) {
            let plain = text.replace("\r\n", "\n").replace('\r', "\n");
            prop_assert_eq!(lines_of(text.as_bytes().chunks(size)), plain.lines().collect::<Vec<_>>());
        }
    }
}
