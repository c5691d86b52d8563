//! PEM, and the forms in which a user may give a document.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::pattern::Regex;
use crate::base::{Error, Result, Value};
use crate::host::Observer;

#[derive(Debug, PartialEq)]
pub struct Block {
    pub label: String,
    /// Those of a key that is encrypted in OpenSSL's old way.
    pub headers: Vec<String>,
    pub der: Vec<u8>,
}

impl Block {
    pub fn text(&self) -> String {
        let (body, label) = (STANDARD.encode(&self.der), &self.label);
        let lines: String =
            body.as_bytes().chunks(64).map(|line| format!("{}\n", String::from_utf8_lossy(line))).collect();
        let headers = if self.headers.is_empty() { String::new() } else { self.headers.join("\n") + "\n\n" };
        format!("-----BEGIN {label}-----\n{headers}{lines}-----END {label}-----\n")
    }
}

pub fn encode(label: &str, der: &[u8]) -> String {
    Block { label: label.into(), headers: Vec::new(), der: der.into() }.text()
}

pub fn is_pem(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"-----BEGIN").is_some()
}

/// Line breaks may be missing, or be written as `\n`, as they are after a template.
pub fn blocks(bytes: &[u8]) -> Vec<Block> {
    let block = |text: &str| {
        let (label, rest) = text.split_once("-----")?;
        let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
        let (mut words, mut headers) = (body.split_whitespace().peekable(), Vec::new());
        while let Some(name) = words.next_if(|word| word.ends_with(':')) {
            headers.push(format!("{name} {}", words.next()?));
        }
        Some(Block { label: label.into(), headers, der: STANDARD.decode(words.collect::<String>()).ok()? })
    };
    String::from_utf8_lossy(bytes).replace("\\n", "\n").split("-----BEGIN ").skip(1).filter_map(block).collect()
}

/// The first block whose label ends so, or else the bytes themselves if they are not PEM.
pub fn der_of(bytes: &[u8], label: &str) -> Option<Vec<u8>> {
    if is_pem(bytes) {
        blocks(bytes).into_iter().find(|it| it.label.ends_with(label)).map(|it| it.der)
    } else {
        Some(bytes.into())
    }
}

/// The first block whose label matches the pattern, as tidy text.
pub fn entry(given: &Value, label: Option<&str>) -> Result<String> {
    let pattern = Regex::new(&format!("(?:{})$", label.unwrap_or(".*")))?;
    let found = blocks(&source(given)?).into_iter().find(|block| pattern.matches_start(&block.label) == Ok(true));
    found.map(|block| block.text()).ok_or_else(|| match label {
        Some(label) => Error::execution(format!("PEM does not contain a single entry of type {label}")),
        None => Error::execution("PEM text not valid"),
    })
}

/// A file's path, PEM, hex digits, base64, or bytes.
pub fn source(given: &Value) -> Result<Vec<u8>> {
    let text = match given {
        Value::Bytes(bytes) => return Ok(bytes.clone()),
        Value::Str(text) if is_pem(text.as_bytes()) => return Ok(text.as_bytes().into()),
        Value::Str(text) if Observer.is_file(text.as_ref()) => {
            return Ok(Observer.read(text.as_ref())?.unwrap_or_default());
        }
        Value::Str(text) if text.starts_with('/') && !text.contains('\n') => {
            return Err(Error::execution(format!("Could not load provided source: there is no file {text}")));
        }
        Value::Str(text) => text.trim_start_matches("b64:").split_whitespace().collect(),
        _ => String::new(),
    };
    hex::decode(&text).ok().or_else(|| STANDARD.decode(&text).ok()).filter(|bytes| !bytes.is_empty()).ok_or_else(|| {
        Error::execution("Could not load provided source").hint("give a file that exists, or PEM, hex or base64 text")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_block_comes_back_whatever_its_line_breaks(der: Vec<u8>, end in "\n|\r\n|\\\\n| ", has_header: bool) {
            let headers = Vec::from_iter(has_header.then(|| "Proc-Type: 4,ENCRYPTED".to_string()));
            let block = Block { label: "A KEY".into(), headers, der };
            prop_assert_eq!(blocks(format!("\u{feff}a\n{}", block.text().replace('\n', &end)).as_bytes()), [block]);
        }
    }
}
