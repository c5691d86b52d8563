//! The system's settings, a file for each: how they are read, and how they are changed.

pub mod acl;
pub mod crontab;
pub mod fstab;
pub mod hosts;
pub mod ini;
pub mod iptables;
pub mod kmod;
pub mod locale;
pub mod machine;
pub mod mounts;
pub mod nftables;
pub mod sysctl;
mod text_file;
pub mod timezone;

use std::path::Path;

pub use text_file::TextFile;

use super::Observer;
use crate::value::{Error, Result, Value};

/// Refuses text that would become several lines of a file.
pub fn one_line(what: &str, text: &str) -> Result<()> {
    if text.contains(['\n', '\r', '\0']) {
        return Err(Error::execution(format!("{what} must be a single line")).hint("remove its line breaks"));
    }
    Ok(())
}

/// Refuses text that would become no field of a line, several fields, or a comment.
pub fn one_word(what: &str, text: &str) -> Result<()> {
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '#') {
        return Err(Error::execution(format!("{what} must be one word without '#', not {}", Value::from(text).repr())));
    }
    Ok(())
}

fn runs_systemd(host: &Observer) -> bool {
    host.is_dir(Path::new("/run/systemd/system"))
}

/// The value of the last `NAME=value` line in a file of shell variables.
pub fn assigned<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='))?;
    Some(value.trim_matches(['"', '\'']))
}

/// The text with `NAME=value` in place of each line that sets the name, or else at its end.
pub fn with_assignment(text: &str, name: &str, value: &str) -> String {
    let (line, start) = (format!("{name}={value}"), format!("{name}="));
    let sets_it = |old: &str| old.trim_start().starts_with(&start);
    let kept = text.lines().map(|old| if sets_it(old) { line.as_str() } else { old });
    joined(kept.chain((!text.lines().any(sets_it)).then_some(line.as_str())))
}

/// Each line with its end.
fn joined(lines: impl IntoIterator<Item: AsRef<str>>) -> String {
    lines.into_iter().fold(String::new(), |text, line| text + line.as_ref() + "\n")
}

/// Undoes the `\040` with which the kernel, fstab and getfacl spell awkward characters.
pub fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        rest = match rest {
            [] => return crate::value::text::lossy(bytes),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push(((a - b'0') << 6) | ((b - b'0') << 3) | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        }
    }
}
