//! Filters that look at the machine where the template is rendered.

use std::io::Read;
use std::path::Path;

use super::call::{fault, text};
use super::digests::hex_digest;
use super::{Table, table};
use crate::base::{Result, Value};
use crate::host::Observer;

pub const FILTERS: Table = table! {
    "which"() => |call| {
        let found = call.value.as_str().and_then(|name| Observer.which(name));
        Ok(found.map(|path| path.display().to_string()).into())
    },
    "get_uid"() => |call| Ok(match call.value {
        Value::Null => Observer.own_ids().0.into(),
        name => Observer.user(text(name)?).map(|user| user.uid).into(),
    }),
    "is_empty"() => |call| Ok(start_of(call.value, 1)?.is_some_and(|start| start.is_empty()).into()),
    "is_text_file"() => |call| Ok(start_of(call.value, 512)?.is_some_and(|start| !is_binary(&start)).into()),
    "is_bin_file"() => |call| Ok(start_of(call.value, 2048)?.is_some_and(|start| is_binary(&start)).into()),
    "file_hashsum"("form", "chunk_size") => |call| {
        let path = text(call.value)?;
        let content = Observer.read(Path::new(path))?.ok_or_else(|| fault(format!("there is no file {path}")))?;
        hex_digest(call.text_or("form", "sha256")?, &content)
    },
    "list_files"() => |call| {
        let mut paths = Vec::new();
        walk(text(call.value)?, &mut Vec::new(), &mut paths);
        Ok(paths.into())
    },
};

/// `None` for what is not a readable, regular file.
fn start_of(path: &Value, length: u64) -> Result<Option<Vec<u8>>> {
    let (path, mut start) = (Path::new(text(path)?), Vec::new());
    let read = path.is_file()
        && Observer.open_regular(path).is_ok_and(|file| file.take(length).read_to_end(&mut start).is_ok());
    Ok(read.then_some(start))
}

/// Salt's guess: a NUL, or more than 30% of bytes that text would not have.
fn is_binary(start: &[u8]) -> bool {
    let is_utf8 = std::str::from_utf8(start).err().is_none_or(|bad| bad.error_len().is_none());
    let is_odd =
        |byte: &&u8| !(matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x0c | 0x08) || is_utf8 && **byte > 127);
    start.contains(&0) || start.iter().filter(is_odd).count() * 10 > start.len() * 3
}

/// Follows links, but not back into a folder that it is inside.
fn walk(path: &str, inside: &mut Vec<std::path::PathBuf>, paths: &mut Vec<String>) {
    paths.push(path.into());
    let Some(real) = Path::new(path).canonicalize().ok().filter(|real| !inside.contains(real)) else { return };
    inside.push(real);
    for name in Observer.list(path) {
        walk(&Path::new(path).join(name).display().to_string(), inside, paths);
    }
    inside.pop();
}
