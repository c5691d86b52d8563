//! ssh exits 255 both when it fails and when the command does. Its log, which no host can print to, tells which.

use std::path::Path;

use crate::base::{Error, ErrorKind, text};

const KEY_CHANGED: &str = "IDENTIFICATION HAS CHANGED";

/// By the log's last lines; the first that fits wins.
const SIGNS: [(&str, ErrorKind); 16] = [
    ("Host key verification failed", ErrorKind::HostKeyUnknown),
    ("Permission denied (", ErrorKind::LoginRefused),
    ("Too many authentication failures", ErrorKind::LoginRefused),
    ("ssh: connect to host", ErrorKind::Unreachable),
    ("ssh: Could not resolve", ErrorKind::Unreachable),
    ("banner exchange", ErrorKind::Handshake),
    ("_exchange_identification", ErrorKind::Handshake),
    ("Unable to negotiate", ErrorKind::Handshake),
    ("bad configuration options", ErrorKind::Config),
    ("Bad owner or permissions", ErrorKind::Config),
    ("not responding", ErrorKind::ConnectionLost),
    ("closed by", ErrorKind::ConnectionLost),
    ("Connection reset", ErrorKind::ConnectionLost),
    ("Broken pipe", ErrorKind::ConnectionLost),
    ("timed out", ErrorKind::ConnectionLost),
    ("Disconnected from", ErrorKind::ConnectionLost),
];

pub fn failure(log: &str) -> Option<Error> {
    let last_lines: Vec<_> = log.lines().rev().take(2).collect();
    let (_, kind) = SIGNS.iter().find(|(sign, _)| last_lines.iter().any(|line| line.contains(sign)))?;
    let error = Error::new(*kind, log.trim());
    Some(match kind {
        ErrorKind::HostKeyUnknown if log.contains("REVOKED HOST KEY") => error.of_kind(ErrorKind::HostKeyRevoked),
        ErrorKind::HostKeyUnknown | ErrorKind::LoginRefused if log.contains(KEY_CHANGED) => changed_key(log)?,
        ErrorKind::HostKeyUnknown => {
            error.hint("run again with --accept-new-host-keys (or -i) to record the host's key")
        }
        _ => error,
    })
}

pub fn changed_key(log: &str) -> Option<Error> {
    log.contains(KEY_CHANGED).then(|| Error::new(ErrorKind::HostKeyChanged, log.trim()))
}

pub fn read_log(path: &Path) -> String {
    text::read_file(path).unwrap_or_default()
}
