//! What a managed file is to hold.

use std::io::{Read, Write};
use std::path::Path;
use std::rc::Rc;

use super::fail;
use crate::base::secrets::hide_labelled;
use crate::base::value::python::is_line_break;
use crate::base::{Context, Result, Value};
use crate::engine::fileserver::{FileInfo, Hashing};
use crate::engine::{Files, Probe, Url};
use crate::host::Observer;
use crate::modules::file::functions::changes::{self, SAMPLE_BYTES};
use crate::modules::file::functions::checksum;

/// Larger files are compared by checksum and streamed, and get no diff.
const MAX_DIFF_BYTES: u64 = 8 << 20;

const MAX_EXCERPT_BYTES: u64 = 64 << 10;
const MAX_EXCERPT_LINES: usize = 40;

#[derive(Clone)]
pub enum Content {
    Bytes(Rc<[u8]>),
    /// Not transferred until it is needed.
    Source(Url, FileInfo),
}

impl Content {
    pub fn of(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Bytes(bytes.into().into())
    }

    fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Source(_, info) => info.size,
        }
    }

    pub fn sha256(&self) -> String {
        match self {
            Self::Bytes(bytes) => FileInfo::of_bytes(bytes, 0).sha256,
            Self::Source(_, info) => info.sha256.clone(),
        }
    }

    pub fn is_in(&self, host: &Observer, path: &Path, size: u64) -> Result<bool> {
        Ok(match self {
            // The kernel's files give no true size.
            _ if size != self.size() && size != 0 => false,
            Self::Bytes(bytes) => start_of(host, path, bytes.len() as u64 + 1)? == **bytes,
            Self::Source(_, info) => checksum::of_file(host, path, "sha256")? == info.sha256,
        })
    }

    /// How it differs from the file `old`. What had to be transferred for that is kept.
    pub fn describe(&mut self, probe: &Probe, old: Option<(&Path, u64)>) -> Result<String> {
        let read_old = |limit| old.map_or(Ok(Vec::new()), |(path, _)| start_of(probe.host(), path, limit));
        if self.size().max(old.map_or(0, |(_, size)| size)) > MAX_DIFF_BYTES {
            let is_binary = changes::is_binary(&read_old(SAMPLE_BYTES as u64)?);
            return Ok(if is_binary { "Replace binary file" } else { "Replace large file" }.into());
        }
        let mut new = Vec::new();
        self.write_to(probe.files(), &mut new)?;
        let description = changes::describe(&read_old(MAX_DIFF_BYTES)?, &new);
        *self = Self::of(new);
        Ok(description)
    }

    /// The text of the file `old` and our own, unless one is too large or not UTF-8.
    pub fn texts(&self, probe: &Probe, old: &Path, size: u64) -> Result<Option<[String; 2]>> {
        if self.size().max(size) > MAX_DIFF_BYTES {
            return Ok(None);
        }
        let mut new = Vec::new();
        self.write_to(probe.files(), &mut new)?;
        let [old, new] = [start_of(probe.host(), old, MAX_DIFF_BYTES)?, new].map(|bytes| String::from_utf8(bytes).ok());
        Ok(old.zip(new).map(Into::into))
    }

    /// Its first lines, as a diff from nothing. `None` unless it is a short text without a private key.
    pub fn excerpt(&self, files: &Files) -> Option<String> {
        let mut bytes = Vec::new();
        (self.size() <= MAX_EXCERPT_BYTES).then(|| self.write_to(files, &mut bytes).ok())??;
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0') && !text.contains("PRIVATE KEY"))?;
        let count = Some(text.lines().count()).filter(|count| *count > 0)?;
        let shown = text.lines().take(MAX_EXCERPT_LINES).map(|line| format!("+{}", hide_labelled(line)));
        let rest = (count > MAX_EXCERPT_LINES).then(|| format!("... and {} more lines", count - MAX_EXCERPT_LINES));
        Some(format!("new file:\n@@ -0,0 +1,{count} @@\n{}", Vec::from_iter(shown.chain(rest)).join("\n")))
    }

    pub fn write_to(&self, files: &Files, sink: &mut dyn Write) -> Result<()> {
        let (url, info) = match self {
            Self::Bytes(bytes) => return sink.write_all(bytes).context(|| "cannot write the content"),
            Self::Source(url, info) => (url, info),
        };
        // `Files` itself holds a `salt://` file to the checksum that it gave.
        let is_as_checked = if let Url::Salt { .. } = url {
            files.copy_to(url, sink)?
        } else {
            let mut hashing = Hashing::new(sink);
            files.copy_to(url, &mut hashing)? && hashing.finish(0).sha256 == info.sha256
        };
        if is_as_checked { Ok(()) } else { fail(format!("The source {url} changed during the run")) }
    }
}

fn start_of(host: &Observer, path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    host.open_regular(path)?
        .take(limit)
        .read_to_end(&mut bytes)
        .context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// `contents` as text in which every line ends with LF; `None` for binary data.
pub fn as_lines(contents: &Value) -> Option<String> {
    let parts = match contents {
        Value::Bytes(bytes) => vec![String::from_utf8(bytes.clone()).ok()?],
        Value::List(items) => items.iter().map(Value::to_string).collect(),
        other => vec![other.to_string()],
    };
    let mut text = String::new();
    for part in parts {
        part.replace("\r\n", "\n").split_terminator(is_line_break).for_each(|line| text.extend([line, "\n"]));
    }
    Some(text)
}
