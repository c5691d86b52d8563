//! One line of the log. Its `hash` comes last, and is the SHA-256 of the bytes before `, "hash"`.

use sha2::{Digest, Sha256};

use crate::base::{Map, Value, json, map};

pub const VERSION: u32 = 1;
pub const MAX_BYTES: u64 = 16 << 20;
/// The event that accounts for the unfinished lines before it.
pub const TORN: &str = "torn";
const START: &[u8] = br#"{"v": "#;
const HASH_KEY: &str = r#", "hash": ""#;
const DIGITS: usize = 64;

/// A line's place in the chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub seq: u64,
    pub hash: String,
}

impl Link {
    /// What the first line follows.
    pub fn origin() -> Self {
        Self { seq: 0, hash: "0".repeat(DIGITS) }
    }

    /// The line that follows this one, with its newline. This becomes its link.
    pub fn extend(&mut self, fields: Map) -> String {
        self.seq += 1;
        let mut all = map! { "v" => VERSION, "seq" => self.seq, "time" => format!("{:.3}", jiff::Timestamp::now()) };
        all.extend(fields.with("prev", (&self.hash).into()));
        // ASCII survives any editor, and drives no terminal.
        let style = json::Style { finite_only: true, escape: Some(|_| true), ..Default::default() };
        let mut text = json::to_string(&all.into(), &style);
        text.pop();
        self.hash = digest(text.as_bytes());
        format!("{text}{HASH_KEY}{}\"}}\n", self.hash)
    }
}

pub enum Line {
    Blank,
    Record {
        link: Link,
        prev: String,
        fields: Value,
    },
    /// The start of a record, or the zeros that a crash may leave.
    Torn,
    Edited,
    Newer(i128),
    Foreign,
}

/// Without what an editor may add.
pub fn trimmed(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii()
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn read(bytes: &[u8]) -> Line {
    let bytes = trimmed(bytes);
    let Some(fields) = str::from_utf8(bytes).ok().and_then(|text| json::parse(text).ok()) else {
        let written = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        return match bytes {
            [] => Line::Blank,
            _ if sealed(bytes).is_some() => Line::Edited,
            _ if written.starts_with(START) || START.starts_with(written) => Line::Torn,
            _ => Line::Foreign,
        };
    };
    match (fields.get("v"), fields.get("hash")) {
        (Some(Value::Int(version)), Some(_)) if *version > VERSION.into() => return Line::Newer(*version),
        (None, None) => return Line::Foreign,
        _ => {}
    }
    let hash = sealed(bytes).map(|(body, hash)| (digest(body), hash)).filter(|(ours, its)| ours.as_bytes() == *its);
    let seq = fields.get("seq").and_then(Value::as_int).filter(|seq| (1..u64::MAX / 2).contains(seq));
    match (hash, seq, fields.get("prev").and_then(Value::as_str).map(str::to_owned)) {
        (Some((hash, _)), Some(seq), Some(prev)) => Line::Record { link: Link { seq, hash }, prev, fields },
        _ => Line::Edited,
    }
}

/// What is hashed, and the hash that the line gives.
fn sealed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, hash) = bytes.strip_suffix(b"\"}")?.split_last_chunk::<DIGITS>()?;
    Some((rest.strip_suffix(HASH_KEY.as_bytes())?, hash))
}
