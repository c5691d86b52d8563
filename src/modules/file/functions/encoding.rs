//! Text in the Unicode encodings, Latin-1 and ASCII, under Python's names for them.

use crate::base::{Error, Result};

const MARK: char = '\u{feff}';

fn plain_name(encoding: &str) -> String {
    encoding.to_lowercase().replace(['-', '_', ' '], "")
}

fn unknown(encoding: &str) -> Error {
    Error::unsupported(format!("natron does not support the encoding '{encoding}'"))
}

/// Python's `str.encode`.
pub fn encode(text: String, encoding: Option<&str>, errors: &str) -> Result<Vec<u8>> {
    let Some(encoding) = encoding.filter(|name| !name.is_empty()) else { return Ok(text.into()) };
    let name = plain_name(encoding);
    let text = if matches!(&*name, "utf8sig" | "utf16" | "utf32") { format!("{MARK}{text}") } else { text };
    let highest = match &*name {
        "utf8" | "utf8sig" => return Ok(text.into()),
        "utf16" | "utf16le" => return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        "utf16be" => return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        "utf32" | "utf32le" => return Ok(text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect()),
        "utf32be" => return Ok(text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect()),
        "latin1" | "iso88591" => '\u{ff}',
        "ascii" | "usascii" => '\x7f',
        _ => return Err(unknown(encoding)),
    };
    let mut bytes = Vec::new();
    for (position, c) in text.chars().enumerate() {
        match errors {
            _ if c <= highest => bytes.push(c as u8),
            "ignore" => {}
            "replace" => bytes.push(b'?'),
            "xmlcharrefreplace" => bytes.extend(format!("&#{};", u32::from(c)).bytes()),
            "strict" => {
                return Err(Error::execution(format!(
                    "Unable to manage file: {encoding} has no code for the character in position {position}"
                )));
            }
            _ => return Err(Error::unsupported(format!("natron does not support encoding_errors '{errors}'"))),
        }
    }
    Ok(bytes)
}

/// How a file was encoded, so that it can be written back in the same byte order and with the same mark.
pub struct Encoding {
    name: String,
    has_mark: bool,
}

impl Encoding {
    pub fn decode(bytes: &[u8], encoding: &str) -> Result<(String, Self)> {
        let name = match &*plain_name(encoding) {
            "utf16" if bytes.starts_with(b"\xfe\xff") => "utf16be".into(),
            "utf32" if bytes.starts_with(b"\0\0\xfe\xff") => "utf32be".into(),
            wide @ ("utf16" | "utf32") => format!("{wide}le"),
            "utf8sig" => "utf8".into(),
            other => other.to_owned(),
        };
        let ((pairs, odd), (fours, spare)) = (bytes.as_chunks(), bytes.as_chunks());
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            char::decode_utf16(pairs.iter().copied().map(unit))
                .collect::<Result<String, _>>()
                .ok()
                .filter(|_| odd.is_empty())
        };
        let utf32 = |unit: fn([u8; 4]) -> u32| {
            fours.iter().copied().map(unit).map(char::from_u32).collect::<Option<String>>().filter(|_| spare.is_empty())
        };
        let text = match &*name {
            "utf8" => String::from_utf8(bytes.into()).ok(),
            "utf16le" => utf16(u16::from_le_bytes),
            "utf16be" => utf16(u16::from_be_bytes),
            "utf32le" => utf32(u32::from_le_bytes),
            "utf32be" => utf32(u32::from_be_bytes),
            "latin1" | "iso88591" => Some(bytes.iter().copied().map(char::from).collect()),
            "ascii" | "usascii" => String::from_utf8(bytes.into()).ok().filter(|text| text.is_ascii()),
            _ => return Err(unknown(encoding)),
        };
        let text = text.ok_or_else(|| Error::execution(format!("it is not {encoding} text")))?;
        Ok((text.strip_prefix(MARK).unwrap_or(&text).into(), Self { name, has_mark: text.starts_with(MARK) }))
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u8>> {
        encode(self.has_mark.then_some(MARK).into_iter().chain(text.chars()).collect(), Some(&self.name), "strict")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    const NAMES: [&str; 8] = ["utf-8", "utf-8-sig", "utf-16", "UTF-16-BE", "utf_32", "utf-32-be", "latin-1", "ascii"];

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn what_can_be_read_is_written_back_the_same(
            text in any_text(), written in prop::sample::select(&NAMES[..]), read in prop::sample::select(&NAMES[..]),
        ) {
            let bytes = encode(text, Some(written), "replace").unwrap();
            prop_assert!(Encoding::decode(&bytes, written).is_ok());
            if let Ok((text, encoding)) = Encoding::decode(&bytes, read) {
                prop_assert_eq!(encoding.encode(&text).unwrap(), bytes);
            }
        }
    }
}
