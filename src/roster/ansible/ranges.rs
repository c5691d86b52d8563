//! Host patterns such as `web[01:20].example.com:2222`.

use crate::base::{Error, Result};

pub const MAX_HOSTS: usize = 100_000;
const MAX_PATTERN_BYTES: usize = 1024;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The names, of which there may be `room`, and the port.
pub fn expand(pattern: &str, room: usize) -> Result<(Vec<String>, Option<&str>)> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::config(format!("a host's name is longer than {MAX_PATTERN_BYTES} bytes")));
    }
    let (mut rest, port) = split_port(pattern);
    let too_many = || Error::config(format!("the inventory has more than {MAX_HOSTS} hosts"));
    let mut names = vec![String::new()];
    while let Some((head, after)) = rest.split_once('[') {
        let (range, tail) = after.split_once(']').ok_or_else(|| bad_range(after, "lacks its ']'"))?;
        let steps: Vec<_> = steps(range)?.take(room + 1).collect();
        if names.len().saturating_mul(steps.len()) > room {
            return Err(too_many());
        }
        names = names.iter().flat_map(|name| steps.iter().map(move |step| format!("{name}{head}{step}"))).collect();
        rest = tail;
    }
    if names.len() > room {
        return Err(too_many());
    }
    Ok((names.into_iter().map(|name| name + rest).collect(), port))
}

/// An IPv6 address has a port only when it is in brackets.
fn split_port(pattern: &str) -> (&str, Option<&str>) {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let Some((host, port)) = pattern.rsplit_once(':').filter(|(_, port)| is_number(port)) else {
        return (pattern, None);
    };
    // The outer brackets of `[1:3]` and of `[a:b]x[1:2]` belong to ranges.
    let is_whole = |inner: &&str| {
        if inner.contains('[') { inner.find('[') < inner.find(']') } else { inner.matches(':').count() != 1 }
    };
    if let Some(inner) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).filter(is_whole) {
        return (inner, Some(port));
    }
    let has_bare_colon = host.split(']').any(|part| part.split('[').next().unwrap_or_default().contains(':'));
    if has_bare_colon { (pattern, None) } else { (host, Some(port)) }
}

fn steps(range: &str) -> Result<impl Iterator<Item = String>> {
    let malformed = || bad_range(range, "is not a range");
    let (first, last, stride) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, stride] => (first, last, stride.parse().ok().filter(|n| *n > 0).ok_or_else(malformed)?),
        _ => return Err(malformed()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let width = if first.starts_with('0') && first.len() > 1 { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err(bad_range(range, "has a leading zero, so both ends need the same length"));
    }
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    let letters = letter(first).zip(letter(last));
    let (from, to) = letters.or_else(|| first.parse().ok().zip(last.parse().ok())).ok_or_else(malformed)?;
    if from > to {
        return Err(bad_range(range, "ends before it begins"));
    }
    let spell = move |at: usize| if letters.is_some() { LETTERS[at..=at].to_owned() } else { format!("{at:0width$}") };
    Ok((from..=to).step_by(stride).map(spell))
}

fn bad_range(range: &str, fault: &str) -> Error {
    Error::config(format!("'[{}]' {fault}", range.escape_debug())).hint("write it like web[01:20] or db-[a:f]")
}
