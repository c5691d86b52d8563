//! Small text tools that every layer shares.

use std::io::Read;
use std::path::Path;

pub use super::error::os_error;
use super::{Context, Error, Result};

/// The largest roster, configuration or similar file that is read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a file that a person wrote: a byte order mark is dropped and CRLF becomes LF.
pub fn read_file(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::config(format!(
            "{}: larger than the limit of {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        )));
    }
    decode(bytes, &path.display().to_string())
}

/// The same for a file that has been read already.
pub fn decode(bytes: Vec<u8>, origin: &str) -> Result<String> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(Error::config(format!("{origin}: saved as UTF-16")).hint("save it as UTF-8"));
    }
    let text = String::from_utf8(bytes).map_err(|bad| {
        let line = 1 + bad.as_bytes()[..bad.utf8_error().valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        Error::config(format!("{origin}:{line}: not UTF-8 text")).hint("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Bytes as text, with U+FFFD for what is not UTF-8. Valid text is not copied.
pub fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned())
}

/// The known name that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = (typed.chars().count() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= allowed)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// `2 * bytes` hex digits from the system's random source.
pub fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|cause| Error::execution(format!("no random numbers: {cause}")))?;
    Ok(hex::encode(random))
}
