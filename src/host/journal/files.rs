//! How a file, link or folder stands, and putting that back.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FileType, OFlags};
use sha2::{Digest, Sha256};

use super::record::{HINTS, Subject};
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::host::place::{Aspect, Follow, Place};
use crate::host::{Host, Observer, Ownership, attributes};

const TYPES: [(&str, FileType); 7] = [
    ("file", FileType::RegularFile),
    ("directory", FileType::Directory),
    ("link", FileType::Symlink),
    ("pipe", FileType::Fifo),
    ("socket", FileType::Socket),
    ("character device", FileType::CharacterDevice),
    ("block device", FileType::BlockDevice),
];

impl Aspect {
    pub const ALL: [Self; 3] = [Self::Whole, Self::Attributes, Self::Times];

    pub fn subject(self, path: &Path) -> Subject {
        Subject::new(["file", "attributes", "times"][self as usize], path.as_os_str().as_bytes())
    }

    pub fn of(subject: &Subject) -> Option<(Self, &Path)> {
        let path = Path::new(OsStr::from_bytes(&subject.name));
        Self::ALL.into_iter().find(|aspect| aspect.subject(path) == *subject).map(|aspect| (aspect, path))
    }
}

fn type_of(state: &Value) -> Option<FileType> {
    TYPES.iter().find(|(name, _)| state.get("type").and_then(Value::as_str) == Some(name)).map(|(_, kind)| *kind)
}

fn copy_and_hash(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<String> {
    let (mut hasher, mut block) = (Sha256::new(), [0; 32 << 10]);
    loop {
        match from.read(&mut block)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => to.write_all(&block[..count]).map(|()| hasher.update(&block[..count]))?,
        }
    }
}

/// `path` has no links among its folders; if it has gained one, nothing is there. `content` gets a regular file's.
pub(super) fn read(path: &Path, aspect: Aspect, content: &mut dyn Write) -> io::Result<Value> {
    let Some(place) = Place::find_without_links(path)? else { return Ok(Value::Null) };
    let Some(kind) = place.stat()?.as_ref().map(crate::host::place::kind) else { return Ok(Value::Null) };
    let can_be_opened = aspect != Aspect::Times && matches!(kind, FileType::RegularFile | FileType::Directory);
    let file = can_be_opened.then(|| place.open(OFlags::RDONLY).map(File::from)).transpose()?;
    let info = file.as_ref().map_or_else(|| path.symlink_metadata(), File::metadata)?;
    let modified = vec![info.mtime(), info.mtime_nsec()];
    if aspect == Aspect::Times {
        let accessed = vec![info.atime(), info.atime_nsec()];
        // A folder's time is that of its entries.
        let modified = (!info.is_dir()).then_some(modified);
        return Ok(map! { "modified" => modified, HINTS => map! { "accessed" => accessed } }.into());
    }
    let name = TYPES.iter().find(|known| known.1 == kind).map(|known| known.0);
    let mut state = map! { "type" => name, "mode" => info.mode() & 0o7777, "uid" => info.uid(), "gid" => info.gid() };
    if let Some(file) = &file {
        let mut extended = attributes::extended(file)?;
        extended.sort();
        let extended: Map =
            extended.into_iter().map(|(name, value)| (Value::Bytes(name), Value::Bytes(value))).collect();
        state.extend(map! { "extended" => extended, "flags" => attributes::own_flags(file) });
    }
    if aspect == Aspect::Whole {
        let substance = match (kind, file) {
            (FileType::RegularFile, Some(mut file)) => copy_and_hash(&mut file, content)?.into(),
            (FileType::Symlink, _) => {
                Value::Bytes(rustix::fs::readlinkat(&place.folder, &place.name, [])?.into_bytes())
            }
            _ => info.rdev().into(),
        };
        let names = if info.is_dir() { 1 } else { info.nlink() };
        let hints = map! { "modified" => modified, "inode" => info.ino(), "names" => names };
        state.extend(map! { "content" => substance, HINTS => hints });
    }
    Ok(state.into())
}

impl Observer {
    pub fn file_state(&self, path: &Path, aspect: Aspect) -> Result<Value> {
        read(path, aspect, &mut io::sink()).context(|| format!("cannot examine {}", path.display()))
    }
}

fn time(state: &Value, path: &str) -> Option<(i64, i64)> {
    let [seconds, nanoseconds] = state.traverse(path, ":")?.as_list()? else { return None };
    seconds.as_int().zip(nanoseconds.as_int())
}

fn ownership(state: &Value) -> Ownership {
    let number = |key| state.get(key).and_then(Value::as_int);
    Ownership { uid: number("uid"), gid: number("gid"), mode: number("mode") }
}

impl Host {
    /// A folder that is in the way is removed only if it is empty.
    pub fn restore_file(&self, path: &Path, aspect: Aspect, wanted: &Value, content: &mut dyn Read) -> Result<()> {
        if aspect == Aspect::Times {
            return self.set_times(path, Follow::Folders, [time(wanted, "hints:accessed"), time(wanted, "modified")]);
        }
        let (now, failure) = (self.file_state(path, aspect)?, || format!("cannot restore {}", path.display()));
        let place = Place::find_without_links(path).context(failure)?;
        let place = place.ok_or_else(|| Error::absent(format!("the directory of {} is gone", path.display())))?;
        if let Some(flags) = now.get("flags").and_then(Value::as_str).filter(|flags| flags.contains(['i', 'a'])) {
            self.set_file_flags(path, Follow::Folders, &flags.replace(['i', 'a'], ""))?;
        }
        let is_same_type = type_of(&now) == type_of(wanted);
        let hint = |state: &Value, key| state.get(HINTS).and_then(|hints| hints.get(key)).cloned();
        let is_anothers = hint(&now, "names") != Some(1.into()) && hint(&now, "inode") != hint(wanted, "inode");
        if aspect == Aspect::Whole && (!is_same_type || is_anothers || now.get("content") != wanted.get("content")) {
            self.replace(path, [&now, wanted], content)?;
        } else if !is_same_type {
            return Err(Error::execution(format!("{} is no longer of the same type", path.display())));
        }
        let Some(kind) = type_of(wanted) else { return Ok(()) };
        self.set_ownership(path, Follow::Folders, ownership(wanted))?;
        if let Some(Value::Map(extended)) = wanted.get("extended") {
            let bytes = |value: &Value| if let Value::Bytes(bytes) = value { bytes.clone() } else { Vec::new() };
            let extended = extended.iter().map(|(name, value)| (bytes(name), bytes(value))).collect();
            let file = place.open(OFlags::RDONLY).map_err(io::Error::from);
            file.and_then(|file| attributes::replace_extended(&file, &extended)).context(failure)?;
        }
        if let Some(modified) = time(wanted, "hints:modified").filter(|_| kind != FileType::Directory) {
            self.set_times(path, Follow::Folders, [None, Some(modified)])?;
        }
        match wanted.get("flags").filter(|flags| flags.is_truthy() || now.get("flags").is_some_and(Value::is_truthy)) {
            Some(flags) => self.set_file_flags(path, Follow::Folders, &flags.to_string()),
            None => Ok(()),
        }
    }

    fn replace(&self, path: &Path, [now, wanted]: [&Value; 2], content: &mut dyn Read) -> Result<()> {
        use FileType::{Directory, RegularFile, Symlink};
        match (type_of(now), type_of(wanted)) {
            (None, _) | (Some(RegularFile | Symlink), Some(RegularFile | Symlink)) => {}
            (Some(Directory), _) => self.remove_empty_folder(path).or_else(|cause| match cause.kind() {
                io::ErrorKind::DirectoryNotEmpty => {
                    Err(Error::execution("it holds files that are not in the journal")
                        .hint("remove them if they may go"))
                }
                _ => Err(cause).context(|| format!("cannot remove {}", path.display())),
            })?,
            _ => drop(self.remove(path)?),
        }
        match (type_of(wanted), wanted.get("content")) {
            (Some(Directory), _) => self.make_folders(path, Follow::Folders, ownership(wanted)),
            (Some(Symlink), Some(Value::Bytes(target))) => {
                self.make_link(path, OsStr::from_bytes(target).as_ref(), ownership(wanted))
            }
            (Some(RegularFile), Some(sha256)) => {
                let mut draft = self.draft(path, Follow::Folders, ownership(wanted))?;
                if copy_and_hash(content, &mut draft).context(|| format!("cannot write {}", path.display()))?
                    != sha256.to_string()
                {
                    return Err(Error::execution("its copy in the journal is damaged"));
                }
                // What was changed in place has changed under its other names too.
                let inode = |state: &Value| state.traverse("hints:inode", ":").cloned();
                if inode(now) == inode(wanted) { draft.commit_as_edit() } else { draft.commit() }
            }
            (Some(kind), Some(device)) => {
                let device: u64 = device.as_int().unwrap_or_default();
                let numbers = [rustix::fs::major(device as _), rustix::fs::minor(device as _)];
                self.make_node(path, kind, numbers, ownership(wanted))
            }
            _ => Ok(()),
        }
    }

    /// Removes the drafts that a kill has left beside a path.
    pub fn remove_drafts_beside(&self, path: &Path) -> Result<()> {
        let Some(folder) = path.parent().filter(|folder| self.resolved(folder) == *folder) else { return Ok(()) };
        let is_draft = |name: &String| {
            let random = name.strip_prefix(".natron-");
            random.is_some_and(|it| [6, 16].contains(&it.len()) && it.chars().all(|c| c.is_ascii_alphanumeric()))
        };
        let drafts = self.list(&folder.to_string_lossy()).into_iter().filter(is_draft).map(|name| folder.join(name));
        drafts.filter(|draft| draft.is_symlink() || !draft.is_dir()).try_for_each(|draft| self.remove(&draft).map(drop))
    }
}
