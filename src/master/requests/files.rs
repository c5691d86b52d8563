//! A minion's requests for `salt://` files, and its uploads.

use std::fs::{DirBuilder, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};

use super::text;
use crate::base::{Context, Map, Result, Value, map};
use crate::engine::fileserver::{Listing, Need, normalize};
use crate::master::sessions::SignedIn;
use crate::master::{Master, sources};
use crate::transport::as_bytes;

const CHUNK_BYTES: u64 = 1 << 20;

fn saltenv(load: &Map) -> String {
    text(load, "saltenv").unwrap_or_else(|| "base".into())
}

/// `None` if it leads outside. Salt puts a bar before a name that has a question mark.
fn path(load: &Map) -> Option<String> {
    let path = text(load, "path")?;
    normalize(path.strip_prefix('|').unwrap_or(&path)).ok()
}

fn prefix(load: &Map) -> String {
    text(load, "prefix").unwrap_or_default().trim_matches('/').into()
}

fn list(master: &Master, minion: &SignedIn, load: &Map, choose: fn(Listing) -> Vec<String>) -> Result<Value> {
    let (paths, prefix) = (choose(master.sources.listing(Some(&minion.id), &saltenv(load))?), prefix(load));
    Ok(paths.into_iter().filter(|path| path.starts_with(&prefix)).collect())
}

pub fn file_list(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    list(master, minion, &load, |listing| listing.files)
}

pub fn folder_list(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    list(master, minion, &load, |listing| listing.dirs)
}

pub fn empty_folder_list(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    list(master, minion, &load, |listing| sources::empty_folders(&listing))
}

pub fn link_list(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let (mut links, prefix) = (master.sources.listing(Some(&minion.id), &saltenv(&load))?.symlinks, prefix(&load));
    links.retain(|path, _| path.as_str().is_some_and(|path| path.starts_with(&prefix)));
    Ok(links.into())
}

fn open(master: &Master, minion: &SignedIn, load: &Map) -> Result<Option<(String, File)>> {
    let Some(path) = path(load) else { return Ok(None) };
    Ok(master.sources.files_for(Some(&minion.id))?.open(&saltenv(load), &path)?.map(|file| (path, file)))
}

/// Python's `stat_result`.
fn stat(file: &File) -> Result<Value> {
    let info = file.metadata().context(|| "cannot look at the file")?;
    let numbers =
        [info.mode().into(), info.ino(), info.dev(), info.nlink(), info.uid().into(), info.gid().into(), info.size()];
    Ok(numbers
        .map(Value::from)
        .into_iter()
        .chain([info.atime(), info.mtime(), info.ctime()].map(Value::from))
        .collect())
}

pub fn hash(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let Some(path) = path(&load) else { return Ok("".into()) };
    let bundle = master.sources.files_for(Some(&minion.id))?.answer(&saltenv(&load), &Need::Info { path })?;
    let info = bundle.bundled_files.into_iter().find_map(|bundled| bundled.info);
    Ok(info.map_or("".into(), |info| map! { "hsum" => info.sha256, "hash_type" => "sha256" }.into()))
}

pub fn hash_and_stat(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let stat = open(master, minion, &load)?.map(|(_, file)| stat(&file)).transpose()?;
    Ok(vec![hash(master, minion, load)?, stat.into()].into())
}

/// Where the file lies on the master is none of a minion's business, so `path` is the relative one too.
pub fn find(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    Ok(Value::Map(match open(master, minion, &load)? {
        Some((path, file)) => map! { "path" => &path, "rel" => &path, "back" => "roots", "stat" => stat(&file)? },
        None => map! { "path" => "", "rel" => "" },
    }))
}

pub fn chunk(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let (Some((path, mut file)), Some(offset)) =
        (open(master, minion, &load)?, load.get("loc").and_then(Value::as_int))
    else {
        return Ok(map! { "data" => "", "dest" => "" }.into());
    };
    let mut data = Vec::new();
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(CHUNK_BYTES).read_to_end(&mut data));
    read.context(|| format!("cannot read salt://{path}"))?;
    Ok(map! { "data" => Value::Bytes(data), "dest" => path }.into())
}

/// `cp.push`. Nothing that a minion can do puts a link below its folder.
pub fn receive(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let refuse = |why: &str| {
        master.warnings.note(format_args!("Refused an upload from {}: {why}", minion.id));
        Ok(false.into())
    };
    let Some(most) = master.config.max_upload else { return refuse("`file_recv` is off") };
    let parts =
        load.get("path").and_then(Value::as_list).map(|parts| parts.iter().map(Value::to_string).collect::<Vec<_>>());
    let Some(path) = parts.and_then(|parts| normalize(&parts.join("/")).ok()).filter(|path| !path.is_empty()) else {
        return refuse("its path leads outside its folder");
    };
    let (data, offset) = (load.get("data").and_then(as_bytes), load.get("loc").and_then(Value::as_int::<u64>));
    let Some((data, offset)) =
        data.zip(offset).filter(|(data, offset)| offset.saturating_add(data.len() as u64) <= most)
    else {
        return refuse("it is larger than `file_recv_max_size`");
    };
    let path = master.config.cache_dir.join("minions").join(&minion.id).join("files").join(path);
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
        let mut options = File::options();
        options.write(true).create(true).truncate(offset == 0).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        options.open(&path)?.write_all_at(data, offset)
    };
    write().context(|| format!("cannot write {}", path.display())).map(|()| true.into())
}
