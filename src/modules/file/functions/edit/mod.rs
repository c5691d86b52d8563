//! Edits within a text file. Each works out the new text first, so that a state can check before it writes.

pub mod append;
pub mod block;
pub mod comment;
pub mod line;
pub mod replace;

use std::io::Read;
use std::path::{Path, PathBuf};

use super::changes::is_binary;
use super::encoding::Encoding;
use crate::base::{Context, Error, Result, Value, diff};
use crate::engine::{Ctx, FromArgument};
use crate::host::{Follow, Observer, Ownership};

const MAX_BYTES: u64 = 1 << 30;
const BOM: &str = "\u{feff}";
/// In a file that is not UTF-8, each stray byte is held as this private character plus its value.
const STRAY_BYTES: u32 = 0x10_ff00;

/// A file's text as it is, and as it is to be.
pub struct Edit {
    path: PathBuf,
    pub old: String,
    pub new: String,
    has_stray_bytes: bool,
    /// It is not in the texts, so that the first line is like any other.
    has_bom: bool,
    /// `None` is UTF-8, perhaps with stray bytes.
    encoding: Option<Encoding>,
}

impl Edit {
    pub fn open(host: &Observer, path: &Path) -> Result<Self> {
        Self::open_as(host, path, None)
    }

    pub fn open_as(host: &Observer, path: &Path, encoding: Option<&str>) -> Result<Self> {
        if host.info(path, true)?.is_none() {
            return Err(Error::absent(format!("File not found: {}", path.display())));
        }
        host.refuse_planted(path, Follow::Trusted)?;
        let mut bytes = Vec::new();
        let read = host.open_regular(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        if read.context(|| format!("cannot read {}", path.display()))? as u64 > MAX_BYTES {
            return Err(Error::execution(format!("{} is too large to edit: the limit is 1 GiB", path.display())));
        }
        if let Some(name) = encoding {
            let (old, encoding) = Encoding::decode(&bytes, name).map_err(|error| error.at(path.display()))?;
            return Ok(Self { new: old.clone(), old, encoding: Some(encoding), ..Self::create(path) });
        }
        if is_binary(&bytes) {
            return Err(Error::execution(format!(
                "Cannot perform string replacements on a binary file: {}",
                path.display()
            )));
        }
        let has_stray_bytes = str::from_utf8(&bytes).is_err();
        let mut old = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            old += chunk.valid();
            old.extend(chunk.invalid().iter().filter_map(|byte| char::from_u32(STRAY_BYTES + u32::from(*byte))));
        }
        let has_bom = old.starts_with(BOM);
        old.drain(..if has_bom { BOM.len() } else { 0 });
        Ok(Self { new: old.clone(), old, has_stray_bytes, has_bom, ..Self::create(path) })
    }

    /// For a file that does not exist yet.
    pub fn create(path: &Path) -> Self {
        let (old, new) = Default::default();
        Self { path: path.into(), old, new, has_stray_bytes: false, has_bom: false, encoding: None }
    }

    /// What new lines end with: the same as the first.
    pub fn line_ending(&self) -> &'static str {
        if lines(&self.old).next().is_some_and(|first| first.ends_with("\r\n")) { "\r\n" } else { "\n" }
    }

    /// Salt matches the bytes of a file unless it is told their encoding.
    pub fn is_matched_as_bytes(&self) -> bool {
        self.encoding.is_none()
    }

    pub fn changes_text(&self) -> bool {
        self.old != self.new
    }

    pub fn diff(&self) -> String {
        diff::of_bytes(&self.encode(&self.old), &self.encode(&self.new))
    }

    /// The diff, or only whether there is one.
    pub fn report(&self, show_changes: bool) -> Value {
        if show_changes { self.diff().into() } else { self.changes_text().into() }
    }

    /// Writes the new text if it differs.
    pub fn commit(&self, cx: &Ctx, backup: &Backup) -> Result<()> {
        if !self.changes_text() {
            return Ok(());
        }
        if let Some(suffix) = &backup.0 {
            let mut copy = cx.host().resolved(&self.path).into_os_string();
            copy.push(suffix);
            cx.host().copy_file(&self.path, Path::new(&copy), Follow::Folders, Ownership::default())?;
        }
        self.write(cx, Ownership::default())
    }

    pub fn write(&self, cx: &Ctx, wanted: Ownership) -> Result<()> {
        cx.host().rewrite_file(&self.path, Follow::Trusted, wanted, &self.new_bytes()?)
    }

    /// Writes what was added at the end, in place: a program may have the file open, and be adding to it too.
    pub fn append(&self, cx: &Ctx) -> Result<()> {
        let (old, new) = (self.encode(&self.old), self.new_bytes()?);
        match new.strip_prefix(&old[..]).filter(|_| cx.host().exists(&self.path)) {
            Some(added) => cx.host().append_to_file(&self.path, Follow::Trusted, added),
            None => self.write(cx, Ownership::default()),
        }
    }

    pub fn new_bytes(&self) -> Result<Vec<u8>> {
        self.encoding.as_ref().map_or_else(|| Ok(self.encode(&self.new)), |encoding| encoding.encode(&self.new))
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::from(if self.has_bom { BOM } else { "" });
        if !self.has_stray_bytes {
            bytes.extend(text.as_bytes());
            return bytes;
        }
        for c in text.chars() {
            match u32::from(c).checked_sub(STRAY_BYTES) {
                Some(stray) => bytes.push(stray as u8),
                None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
    }
}

/// The ending of the name of a copy of the old file, if one is wanted.
#[derive(Default)]
pub struct Backup(pub Option<String>);

impl FromArgument for Backup {
    const KIND: &'static str = "text or False";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        Ok(Self(value.is_truthy().then(|| value.to_string())))
    }
}

/// The lines with their ends.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n')
}

/// Gives the last line its end, if it has none.
pub fn end_last_line(text: &mut String, ending: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        *text += ending;
    }
}
