//! Appends to a log that other runs may share. Nothing in it is ever rewritten or cut.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::line::{self, Line, Link, MAX_BYTES, TORN};
use crate::base::{Context, Error, ErrorKind, Map, Result, map};

/// The lock is held for one write, so whoever keeps it this long is stuck.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const START_ANEW: &str = "`natron audit verify` tells more; to start a new log, move this one aside";

pub struct LogFile {
    file: File,
    path: PathBuf,
    time_limit: Duration,
}

impl LogFile {
    pub fn open(path: &Path) -> Result<Self> {
        let refuse = |why: &str| Error::new(ErrorKind::Io, why).at(failure(path));
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(path).context(|| failure(path)).map_err(|error| match path.is_symlink() {
            true => refuse("it is a symbolic link").hint("name the file itself"),
            false => error,
        })?;
        let info = file.metadata().context(|| failure(path))?;
        if !info.is_file() {
            return Err(refuse("it is not a regular file").hint("each line needs the one before it to be read back"));
        }
        if info.mode() & 0o002 != 0 {
            log::warn!("any user can write the audit log {}", path.display());
        }
        if info.len() == 0 {
            // A new file's name must outlast a crash too. Not every folder can be read, or synced.
            let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(Self { file, path: path.into(), time_limit: LOCK_TIMEOUT })
    }

    pub fn identity(&self) -> Option<(u64, u64)> {
        self.file.metadata().ok().map(|info| (info.dev(), info.ino()))
    }

    /// A `durable` line, and all before it, are on the disk when this returns.
    pub fn append(&mut self, fields: Map, durable: bool) -> Result<()> {
        let locked = lock(&self.file, FlockOperation::NonBlockingLockExclusive, self.time_limit);
        // The lines that follow must not each wait as long.
        self.time_limit = if locked.is_ok() { LOCK_TIMEOUT } else { Duration::ZERO };
        locked.context(|| failure(&self.path))?;
        let written = self.write(fields);
        unlock(&self.file);
        written?;
        if durable { self.file.sync_data().context(|| failure(&self.path)) } else { Ok(()) }
    }

    fn write(&mut self, fields: Map) -> Result<()> {
        let refuse = |why: &str| Error::new(ErrorKind::Io, why).at(failure(&self.path));
        let info = self.file.metadata().context(|| failure(&self.path))?;
        if info.nlink() == 0 {
            return Err(refuse("it was removed or replaced during the run"));
        }
        let end = self.end(info.len()).context(|| failure(&self.path))?;
        let End { mut link, torn, is_open } = end.map_err(|why| refuse(&why).hint(START_ANEW))?;
        let mut text = String::from(if is_open { "\n" } else { "" });
        if !torn.is_empty() {
            text += &link.extend(map! { "event" => TORN, "bytes" => torn.len(), "sha256" => line::digest(&torn) });
        }
        text += &link.extend(fields);
        if text.len() as u64 > MAX_BYTES {
            return Err(refuse(&format!("the record is larger than the limit of {} MiB", MAX_BYTES >> 20)));
        }
        self.file.write_all(text.as_bytes()).context(|| failure(&self.path))
    }

    /// Reads backwards to the last record. The inner error says why nothing can follow.
    fn end(&self, length: u64) -> io::Result<Result<End, String>> {
        let mut window = 2 << 10;
        while window <= 4 * MAX_BYTES {
            let start = length.saturating_sub(window);
            let mut bytes = vec![0; (length - start) as usize];
            self.file.read_exact_at(&mut bytes, start)?;
            let mut end =
                End { link: Link::origin(), torn: Vec::new(), is_open: !bytes.is_empty() && !bytes.ends_with(b"\n") };
            let whole_lines: Vec<_> = bytes.split(|byte| *byte == b'\n').skip(usize::from(start > 0)).collect();
            for text in whole_lines.into_iter().rev() {
                match line::read(text) {
                    Line::Blank => {}
                    Line::Torn => end.torn = [line::trimmed(text), &end.torn].concat(),
                    Line::Record { link, .. } => return Ok(Ok(End { link, ..end })),
                    Line::Edited => return Ok(Err("its last line has been edited".into())),
                    Line::Newer(version) => return Ok(Err(format!("it is of version {version}, from a newer natron"))),
                    Line::Foreign => return Ok(Err("its last line is not an audit record".into())),
                }
            }
            if start == 0 {
                return Ok(Ok(end));
            }
            window *= 8;
        }
        Ok(Err("its last line is too long to be an audit record".into()))
    }
}

struct End {
    link: Link,
    /// The unfinished lines after the last record, joined.
    torn: Vec<u8>,
    /// The last line has no newline.
    is_open: bool,
}

fn failure(path: &Path) -> String {
    format!("cannot write the audit log {}", path.display())
}

pub fn lock(file: &File, how: FlockOperation, time_limit: Duration) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match flock(file, how) {
            Err(Errno::WOULDBLOCK) if start.elapsed() < time_limit => std::thread::sleep(Duration::from_millis(1)),
            Err(Errno::WOULDBLOCK) => return Err(io::Error::other("another process keeps it locked")),
            outcome => return Ok(outcome?),
        }
    }
}

pub fn unlock(file: &File) {
    // It fails only for a descriptor that is not open.
    let _ = flock(file, FlockOperation::Unlock);
}
