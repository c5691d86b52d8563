//! Functions on how a file is stored: its bytes at an offset, its length and flags, the room it takes, who holds it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::paths::{Name, text};
use super::tree;
use crate::base::text::MAX_FILE_BYTES;
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::engine::{Ctx, Rest, Unsupported, functions};
use crate::host::{Follow, Host, Observer};
use crate::modules::common::named;
use crate::modules::hashutil::functions::Data;

functions! {
    /// Return some of a file's bytes, up to 64 MiB.
    pub struct SeekRead as "file.seek_read", Reads => seek_read {
        /// The file.
        path: Name,
        /// How many.
        size: u64,
        /// Where they start.
        offset: u64,
    }

    /// Overwrite some of a file's bytes in place, and return how many.
    pub struct SeekWrite as "file.seek_write" => seek_write {
        /// The file.
        path: Name,
        /// The new bytes, or text.
        data: Data,
        /// Where they start.
        offset: u64,
    }

    /// Set a file's length, in place.
    pub struct Truncate as "file.truncate" => truncate {
        /// The file.
        path: Name,
        /// The length in bytes.
        length: u64,
    }

    /// Return the fields of a path's `lstat`, or none if it is missing.
    pub struct Lstat as "file.lstat", Reads => lstat {
        /// The path.
        path: Name,
    }

    /// Return the `statvfs` fields of the file system that a path is on.
    pub struct Statvfs as "file.statvfs", Reads => statvfs {
        /// The path.
        path: Name,
    }

    /// Return the sum of the sizes of a file, or of the files below a directory.
    pub struct DiskUsage as "file.diskusage", Reads => diskusage {
        /// The path.
        path: Name,
    }

    /// Return the ids of the processes that hold each open file.
    pub struct OpenFiles as "file.open_files", Reads => file_open_files {
        /// Return each process's files instead.
        by_pid: bool = false,
    }

    /// Return the `chattr` letters of a file, or of each thing in a directory.
    pub struct Lsattr as "file.lsattr", Reads => lsattr {
        /// The path.
        path: Name,
    }

    /// Add or remove `chattr` letters, and return whether that worked.
    pub struct Chattr as "file.chattr" => chattr {
        /// The files and directories.
        files: Rest<Name>,
        /// `add` or `remove`.
        operator: Option<String> = None,
        /// The letters, such as `ai`.
        attributes: Option<String> = None,
        /// `R` to do the same below a directory.
        flags: Option<String> = None,
        _version: Unsupported = None,
    }
}

fn seek_read(args: SeekRead, cx: &Ctx) -> Result<Value> {
    let (mut file, mut bytes) = (cx.host().open_regular(&args.path)?, Vec::new());
    let read = file
        .seek(SeekFrom::Start(args.offset))
        .and_then(|_| file.take(args.size.min(MAX_FILE_BYTES + 1)).read_to_end(&mut bytes));
    if read.context(|| format!("cannot read {}", args.path))? as u64 > MAX_FILE_BYTES {
        return Err(Error::execution(format!("Only {} MiB can be read at once", MAX_FILE_BYTES >> 20)));
    }
    Ok(String::from_utf8(bytes).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str))
}

fn seek_write(args: SeekWrite, cx: &Ctx) -> Result<usize> {
    let file = cx.host().open_in_place(&args.path)?;
    file.write_all_at(&args.data.0, args.offset)
        .and_then(|()| file.sync_all())
        .context(|| format!("cannot write {}", args.path))?;
    Ok(args.data.0.len())
}

fn truncate(args: Truncate, cx: &Ctx) -> Result<Value> {
    cx.host().open_in_place(&args.path)?.set_len(args.length).context(|| format!("cannot truncate {}", args.path))?;
    Ok(Value::Null)
}

fn lstat(args: Lstat, cx: &Ctx) -> Result<Map> {
    let seconds = |whole: i64, nanoseconds: i64| whole as f64 + nanoseconds as f64 * 1e-9;
    Ok(cx.host().info(args.path.absolute("Path to file must be absolute.")?, false)?.map_or_else(Map::new, |info| {
        map! {
            "st_atime" => seconds(info.atime(), info.atime_nsec()),
            "st_ctime" => seconds(info.ctime(), info.ctime_nsec()),
            "st_gid" => info.gid(),
            "st_mode" => info.mode(),
            "st_mtime" => seconds(info.mtime(), info.mtime_nsec()),
            "st_nlink" => info.nlink(),
            "st_size" => info.len(),
            "st_uid" => info.uid(),
        }
    }))
}

fn statvfs(it: Statvfs, cx: &Ctx) -> Result<Map> {
    const NAMES: &str = "f_bavail f_bfree f_blocks f_bsize f_favail f_ffree f_files f_flag f_frsize f_namemax";
    /// The kernel's mark that there are flags at all, which libc takes off.
    const HAS_FLAGS: u64 = 0x20;
    let it = cx.host().space(it.path.absolute("File path must be absolute.")?)?;
    let flags = it.f_flag.bits() & !HAS_FLAGS;
    Ok(named(
        NAMES,
        [
            it.f_bavail,
            it.f_bfree,
            it.f_blocks,
            it.f_bsize,
            it.f_favail,
            it.f_ffree,
            it.f_files,
            flags,
            it.f_frsize,
            it.f_namemax,
        ],
    ))
}

fn diskusage(args: DiskUsage, cx: &Ctx) -> Result<u64> {
    disk_usage(cx.host(), &args.path)
}

fn file_open_files(args: OpenFiles, cx: &Ctx) -> Result<Map> {
    open_files(cx.host(), args.by_pid)
}

fn lsattr(args: Lsattr, cx: &Ctx) -> Result<Map> {
    flags(cx.host(), &args.path)
}

fn chattr(args: Chattr, cx: &Ctx) -> Result<bool> {
    Ok(args.run(cx.host())? || cx.failing(false))
}

/// A file with several names counts once. As in Salt, a link counts as the file that it leads to.
fn disk_usage(host: &Observer, top: &Path) -> Result<u64> {
    let (mut pending, mut seen, mut total) = (vec![top.to_owned()], HashSet::new(), 0_u64);
    while let Some(path) = pending.pop() {
        match host.info(&path, true).ok().flatten() {
            Some(info) if !info.is_dir() && seen.insert((info.dev(), info.ino())) => {
                total = total.saturating_add(info.len())
            }
            Some(info) if info.is_dir() && (path == top || host.link_target(&path).is_none()) => {
                pending.extend(host.children(&path).unwrap_or_default().into_iter().map(|(path, _)| path));
            }
            _ => {}
        }
    }
    Ok(total)
}

fn open_files(host: &Observer, by_pid: bool) -> Result<Map> {
    let (mut of_process, mut holders) = (Map::new(), BTreeMap::<_, Vec<_>>::new());
    for task in host.tasks()? {
        let paths = task.descriptors().into_iter().map(|(_, path)| path).chain(task.link("exe"));
        let files: BTreeSet<_> =
            paths.filter(|path| path.is_absolute() && host.exists(path)).map(|path| text(&path)).collect();
        files.iter().for_each(|file| holders.entry(file.clone()).or_default().push(task.pid));
        of_process.insert(task.pid.into(), files.into_iter().collect());
    }
    Ok(if by_pid { of_process } else { holders.into_iter().map(|(file, ids)| (file.into(), ids.into())).collect() })
}

fn flags(host: &Observer, path: &Name) -> Result<Map> {
    let paths = match host.info(path, true)? {
        None => return Err(Error::invocation(format!("File or directory does not exist: {path}"))),
        Some(info) if info.is_dir() => {
            let is_hidden =
                |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let shown = host.children(path)?.into_iter().filter(|(path, info)| !is_hidden(path) && !info.is_symlink());
            shown.map(|(path, _)| path).collect()
        }
        Some(_) => vec![path.to_path_buf()],
    };
    let letters = |path: &Path| Some(host.file_flags(path).ok()?.chars().map(String::from).collect());
    Ok(paths.iter().filter_map(|path| Some((text(path).into(), letters(path)?))).collect())
}

impl Chattr {
    fn run(&self, host: &Host) -> Result<bool> {
        let Some(operator @ ("add" | "remove")) = self.operator.as_deref() else {
            return Err(Error::invocation("Need an operator: 'add' or 'remove' to modify attributes."));
        };
        let letters =
            self.attributes.as_deref().ok_or_else(|| Error::invocation("Need attributes: [aAcCdDeijPsStTu]"))?;
        let flags = self.flags.as_deref().unwrap_or_default();
        if let Some(flag) = flags.chars().find(|flag| !"RVf".contains(*flag)) {
            return Err(Error::unsupported(format!("natron does not support the flag '{flag}' of chattr")));
        }
        let change = |path: &Path, follow| {
            let others = host.file_flags(path)?.replace(|letter| letters.contains(letter), "");
            host.set_file_flags(path, follow, &(others + if operator == "add" { letters } else { "" }))?;
            let now = host.file_flags(path)?;
            let is_done = letters.chars().all(|letter| now.contains(letter) == (operator == "add"));
            if is_done {
                Ok(())
            } else {
                Err(Error::execution(format!("{} has the attributes '{now}'", path.display())))
            }
        };
        let change_all = |top: &Name| {
            change(top, Follow::Trusted)?;
            let below = tree::walk(host, top, (!flags.contains('R')).then_some(0))?;
            let mut plain = below.iter().filter(|(_, info)| info.is_file() || info.is_dir());
            plain.try_for_each(|(path, _)| change(path, Follow::Folders))
        };
        let failures = self.files.0.iter().filter_map(|top| change_all(top).err());
        Ok(failures.inspect(|error| log::error!("{error}")).count() == 0 && !self.files.0.is_empty())
    }
}
