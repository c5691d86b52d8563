//! How a change of content is reported.

use crate::base::{Map, Value, diff};

/// What stands for a diff under `show_changes: False`.
pub const HIDDEN: &str = "<show_changes=False>";
pub const OBFUSCATED: &str = "<Obfuscated Template>";
/// Salt tells text from binary data by this many bytes.
pub const SAMPLE_BYTES: usize = 512;

pub fn are_obfuscated(opts: &Map) -> bool {
    opts.get("obfuscate_templates").is_some_and(Value::is_truthy)
}

/// Salt's guess: a zero byte, or over 30% of bytes that text would not have.
pub fn is_binary(sample: &[u8]) -> bool {
    let is_utf8 = std::str::from_utf8(sample).err().is_none_or(|bad| bad.error_len().is_none());
    let is_text = |byte: u8| matches!(byte, 32..127 | b'\n' | b'\r' | b'\t' | 12 | 8) || (is_utf8 && byte > 127);
    sample.contains(&0) || sample.iter().filter(|byte| !is_text(**byte)).count() * 10 > sample.len() * 3
}

/// What is said in place of a diff if either content, of which these are the starts, is binary.
pub fn binary_note(old: &[u8], new: &[u8]) -> Option<&'static str> {
    match [old, new].map(|content| is_binary(&content[..content.len().min(SAMPLE_BYTES)])) {
        [true, true] => Some("Replace binary file"),
        [true, false] => Some("Replace binary file with text file"),
        [false, true] => Some("Replace text file with binary file"),
        [false, false] => None,
    }
}

/// Salt's `file.get_diff` of two contents, without file names. Empty if they are equal.
pub fn describe(old: &[u8], new: &[u8]) -> String {
    if old == new { String::new() } else { binary_note(old, new).map_or_else(|| diff::of_bytes(old, new), Into::into) }
}
