//! Starts POSIX shell scripts through whatever login shell a host has, and reads their marked lines.

use std::time::Duration;

use bytes::Bytes;

use crate::base::{Error, ErrorKind, Result, text};
use crate::ssh::{Channel, Event};

/// How much of a login's noise is kept for error messages.
const NOISE_KEPT: usize = 4096;

/// Quotes a word so that sh, csh and fish all read it back. csh cannot take a newline in any form.
pub fn quote(word: &str) -> String {
    let mut quoted = String::from("'");
    for character in word.chars() {
        match character {
            // Inside quotes, csh expands `!` and fish reads `\`.
            '\'' | '!' | '\\' => quoted.extend(['\'', '\\', character, '\'']),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// The command line that makes a login shell run the one-line `script` in `sh`, with `arguments` as `$1` onwards.
pub fn command_line(script: &str, arguments: &[&str]) -> String {
    let words: Vec<String> = [script, "natron"].iter().chain(arguments).map(|word| quote(word)).collect();
    format!("exec /bin/sh -c {}", words.join(" "))
}

/// What a script said, in a line `NONCE:word rest`, or how it ended.
#[derive(Debug, PartialEq)]
pub enum ScriptEvent {
    Mark { word: String, rest: String },
    Exit(i32),
}

/// A running script, before its output becomes data.
pub struct Script {
    pub channel: Channel,
    marker: String,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// That of the payload, once it has become one.
    pub arch: String,
    pub is_small: bool,
}

impl Script {
    pub fn new(channel: Channel, nonce: &str) -> Self {
        let (stdout, stderr, arch) = Default::default();
        Self { channel, marker: format!("{nonce}:"), stdout, stderr, arch, is_small: false }
    }

    /// A payload that an earlier command started.
    pub fn resumed(channel: Channel, arch: String) -> Self {
        Self { arch, ..Self::new(channel, "") }
    }

    pub async fn send_line(&mut self, line: &str) -> Result<()> {
        self.channel.send(Bytes::from(format!("{line}\n"))).await
    }

    /// Skips noise up to the next marked line. What follows that line stays in `stdout` or `stderr`.
    pub async fn listen(&mut self, time_limit: Duration) -> Result<ScriptEvent> {
        tokio::time::timeout(time_limit, self.next_mark()).await.unwrap_or_else(|_| {
            Err(Error::new(
                ErrorKind::Deploy,
                self.with_noise(format!("the host's shell did not answer in {time_limit:?}")),
            )
            .hint("check that the login scripts ask no questions, and that the account may run commands"))
        })
    }

    async fn next_mark(&mut self) -> Result<ScriptEvent> {
        loop {
            for stream in [&mut self.stderr, &mut self.stdout] {
                if let Some(mark) = take_mark(stream, &self.marker) {
                    return Ok(mark);
                }
                stream.drain(..stream.len().saturating_sub(NOISE_KEPT));
            }
            match self.channel.recv().await? {
                Event::Stdout(bytes) => self.stdout.extend_from_slice(&bytes),
                Event::Stderr(bytes) => self.stderr.extend_from_slice(&bytes),
                Event::Exit(status) => return Ok(ScriptEvent::Exit(status)),
            }
        }
    }

    /// What the host has printed since the last marked line.
    pub fn noise(&self) -> String {
        let streams = [&self.stdout, &self.stderr].map(|stream| text::lossy(stream.clone()));
        let lines: Vec<&str> = streams.iter().flat_map(|stream| stream.lines()).map(str::trim).collect();
        lines.join("\n").trim().to_owned()
    }

    pub fn with_noise(&self, message: String) -> String {
        match self.noise() {
            noise if noise.is_empty() => message,
            noise => format!("{message}: {noise}"),
        }
    }
}

/// Discards output until the command has ended, and gives its status.
pub async fn await_exit(channel: &mut Channel) -> Result<i32> {
    loop {
        if let Event::Exit(status) = channel.recv().await? {
            return Ok(status);
        }
    }
}

/// Removes everything through the first complete marked line. A mark ends with a newline, or with `;` where it is
/// a prompt.
fn take_mark(stream: &mut Vec<u8>, marker: &str) -> Option<ScriptEvent> {
    let start = memchr::memmem::find(stream, marker.as_bytes())? + marker.len();
    let end = start + memchr::memchr2(b'\n', b';', &stream[start..])?;
    let line = text::lossy(stream.drain(..=end).skip(start).take(end - start).collect());
    let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
    Some(ScriptEvent::Mark { word: word.trim().to_owned(), rest: rest.trim().to_owned() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing;

    proptest! {
        #![proptest_config(testing::seeded(256))]

        #[test]
        fn a_shell_reads_quoted_words_back(word in "[ -~é\n]{0,20}") {
            prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }

        #[test]
        fn a_mark_occurs_in_any_noise_once_it_is_complete(before: Vec<u8>, after: Vec<u8>, cut in 0..28usize) {
            let line = b"f00dcafe:absent Linux arm64\n";
            let mut stream = [&before[..], &line[..cut]].concat();
            prop_assert_eq!(take_mark(&mut stream, "f00dcafe:"), None);
            stream.extend([&line[cut..], &after[..]].concat());
            let mark = ScriptEvent::Mark { word: "absent".into(), rest: "Linux arm64".into() };
            prop_assert_eq!(take_mark(&mut stream, "f00dcafe:"), Some(mark));
            prop_assert_eq!(stream, after);
        }
    }
}
