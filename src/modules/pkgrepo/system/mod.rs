//! The files that say where packages come from. A change is worked out as a list of edits, which touch only the
//! entries concerned, and is then written.

pub mod apt;
pub mod apt_keys;
pub mod apt_source;
pub mod repo_file;

use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::host::{Follow, Host, Observer, Ownership};

#[derive(Debug)]
pub struct Edit {
    pub path: PathBuf,
    /// `None` removes the file.
    pub content: Option<Vec<u8>>,
}

impl Host {
    /// Removals come last, so that an entry on the move is never in no file.
    pub fn commit_edits(&self, edits: &[Edit]) -> Result<()> {
        for Edit { path, content } in edits {
            if let Some(content) = content {
                self.write_file(path, Follow::Trusted, Ownership::default(), content)?;
            }
        }
        edits.iter().filter(|edit| edit.content.is_none()).try_for_each(|edit| self.remove(&edit.path).map(drop))
    }
}

/// A folder's files that have one of the endings, sorted.
fn files_in(folder: &str, endings: &[&str]) -> Vec<PathBuf> {
    let names = Observer.list(folder).into_iter().filter(|name| endings.iter().any(|end| name.ends_with(end)));
    names.map(|name| Path::new(folder).join(name)).filter(|path| Observer.is_file(path)).collect()
}

/// A line for reading: without a byte order mark or trailing space.
fn readable(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim_end().into()
}

fn lines(content: &[u8]) -> Vec<Vec<u8>> {
    content.split_inclusive(|byte| *byte == b'\n').map(Vec::from).collect()
}

/// Joins pieces of a file. One that lacks its line break gets one, unless it is the last.
fn joined<'a>(pieces: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    let mut content = Vec::new();
    for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
        if content.last().is_some_and(|byte| *byte != b'\n') {
            content.push(b'\n');
        }
        content.extend(piece);
    }
    content
}
