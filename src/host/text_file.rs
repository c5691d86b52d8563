//! A configuration file as plain text. Writing it back restores what reading set aside.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::text::MAX_FILE_BYTES;
use crate::base::{Context, Error, Result};
use crate::host::{Follow, Host, Observer, Ownership};

const BOM: &str = "\u{feff}";
/// A byte that is not UTF-8 is held as this private character plus its value.
const STRAY_BYTES: u32 = 0x10_ff00;

#[derive(Default)]
pub struct TextFile {
    pub path: PathBuf,
    pub exists: bool,
    /// Without a byte order mark, and with LF for CRLF. Empty if there is no such file.
    pub text: String,
    has_bom: bool,
    has_crlf: bool,
    has_stray_bytes: bool,
    is_latin1: bool,
}

impl TextFile {
    pub fn open(host: &Observer, path: impl AsRef<Path>) -> Result<Self> {
        Self::open_as(host, path.as_ref(), None)
    }

    /// `encoding` is a name of Python's for UTF-8 or Latin-1.
    pub fn open_as(host: &Observer, path: &Path, encoding: Option<&str>) -> Result<Self> {
        let is_latin1 = match encoding.unwrap_or_default().to_lowercase().replace(['-', '_'], "").as_str() {
            "" | "utf8" | "utf8sig" | "ascii" => false,
            "latin1" | "iso88591" => true,
            other => return Err(Error::unsupported(format!("natron does not support the encoding '{other}' here"))),
        };
        let (exists, mut bytes) = (host.info(path, true)?.is_some(), Vec::new());
        if exists {
            host.refuse_planted(path, Follow::Trusted)?;
            let read = host.open_regular(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
            if read.context(|| format!("cannot read {}", path.display()))? as u64 > MAX_FILE_BYTES {
                return Err(Error::execution(format!("{} is too large for a configuration file", path.display())));
            }
        }
        if bytes.contains(&0) {
            return Err(Error::execution(format!("{} is not a text file", path.display())).hint("save it as UTF-8"));
        }
        if is_latin1 {
            bytes = bytes.into_iter().map(char::from).collect::<String>().into();
        }
        Ok(Self { path: path.into(), exists, is_latin1, ..Self::decode(&bytes) })
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().iter().filter_map(|byte| char::from_u32(STRAY_BYTES + u32::from(*byte))));
        }
        let has_crlf = text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count();
        let body = text.strip_prefix(BOM).unwrap_or(&text);
        Self {
            has_bom: text.starts_with(BOM),
            has_crlf,
            has_stray_bytes: str::from_utf8(bytes).is_err(),
            text: if has_crlf { body.replace("\r\n", "\n") } else { body.into() },
            ..Self::default()
        }
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::from(if self.has_bom { BOM } else { "" });
        for c in text.chars() {
            match u32::from(c).checked_sub(STRAY_BYTES).filter(|_| self.has_stray_bytes) {
                Some(stray) => bytes.push(stray as u8),
                None if c == '\n' && self.has_crlf => bytes.extend(b"\r\n"),
                None if self.is_latin1 => {
                    bytes.push(u8::try_from(c).map_err(|_| Error::execution(format!("Latin-1 has no '{c}'")))?);
                }
                None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        Ok(bytes)
    }

    /// Replaces the file in one step, unless it has this text already.
    pub fn save(&self, host: &Host, text: &str) -> Result<()> {
        if self.exists && text == self.text {
            return Ok(());
        }
        host.rewrite_file(&self.path, Follow::Trusted, Ownership::default(), &self.encode(text)?)
    }

    pub fn save_making_folders(&self, host: &Host, text: &str) -> Result<()> {
        host.make_folders(self.path.parent().unwrap_or(Path::new("/")), Follow::Trusted, Ownership::default())?;
        self.save(host, text)
    }

    /// Leaves the old text in `NAME.bak`.
    pub fn save_with_backup(&self, host: &Host, text: &str) -> Result<()> {
        if self.exists && text != self.text {
            let backup = host.resolved(&self.path).with_added_extension("bak");
            host.copy_file(&self.path, &backup, Follow::Folders, Ownership::default())?;
        }
        self.save(host, text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    const PARTS: &[&[u8]] = &[b"a", b"\r", b"\n", b"\r\n", b"\xe9", b"\xc3\xa9", b"\xef\xbb\xbf"];

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_bytes_come_back(parts in prop::collection::vec(prop::sample::select(PARTS), 0..8)) {
            let file = TextFile::decode(&parts.concat());
            prop_assert_eq!(file.encode(&file.text).unwrap(), parts.concat());
        }
    }
}
