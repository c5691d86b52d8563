//! OpenSSH's files of keys. They mostly lie in a user's home, where any link or pipe may be waiting for root.

pub mod authorized_keys;
pub mod known_hosts;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::base::text::MAX_FILE_BYTES;
use crate::base::{Context, Result};
use crate::host::accounts::User;
use crate::host::place::Place;
use crate::host::{Follow, Host, Observer, Ownership, Tool};

pub struct KeyFile {
    pub path: PathBuf,
    /// Whose a new file is; the running user's unless given.
    pub owner: Option<User>,
}

/// Each with its line break.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'\n', bytes).map(|at| at + 1).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end)..end])).filter(|line| !line.is_empty())
}

fn append(bytes: &mut Vec<u8>, line: &str) {
    if bytes.last().is_some_and(|last| *last != b'\n') {
        bytes.push(b'\n');
    }
    bytes.extend_from_slice(line.as_bytes());
}

impl Observer {
    /// `None` if there is no such file. Another user's link is followed only to what is theirs.
    pub fn read_guarded(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let read = || {
            let (file, mut bytes) = (File::from(Place::find(path, Follow::Trusted)?.open(OFlags::RDONLY)?), Vec::new());
            if !file.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
                return Err(ErrorKind::FileTooLarge.into());
            }
            Ok(bytes)
        };
        match read() {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            read => read.map(Some).context(|| format!("cannot read {}", path.display())),
        }
    }
}

impl KeyFile {
    /// Empty if there is no file.
    pub fn read(&self, host: &Observer) -> Result<Vec<u8>> {
        host.read_guarded(&self.path).map(Option::unwrap_or_default)
    }

    /// Whether the file would lie in a home that does not exist.
    pub fn lacks_home(&self, host: &Observer) -> bool {
        self.owner.as_ref().is_some_and(|user| self.path.starts_with(&user.home) && !host.is_dir(&user.home))
    }

    /// An old file keeps its owner and mode.
    pub fn write(&self, host: &Host, content: &[u8]) -> Result<()> {
        if host.is_file(&self.path) {
            return host.write_file(&self.path, Follow::Trusted, Ownership::default(), content);
        }
        let owner = self.owner.as_ref().filter(|_| host.own_ids().0 == 0);
        let private = |mode| Ownership { uid: owner.map(|it| it.uid), gid: owner.map(|it| it.gid), mode: Some(mode) };
        let open = Ownership { mode: Some(0o755), ..Ownership::default() };
        let missing: Vec<_> = self.path.ancestors().skip(1).take_while(|folder| !host.is_dir(folder)).collect();
        for folder in missing.iter().rev() {
            // A folder such as /etc/ssh/keys serves other users too.
            let is_theirs =
                |user: &User| folder.starts_with(&user.home) || folder.iter().any(|step| *step == *user.name);
            let wanted = if self.owner.as_ref().is_some_and(is_theirs) { private(0o700) } else { open };
            host.make_folders(folder, Follow::Folders, wanted)?;
        }
        // Every user's ssh must be able to read the system's known hosts.
        host.write_file(
            &self.path,
            Follow::Trusted,
            if self.owner.is_some() { private(0o600) } else { private(0o644) },
            content,
        )?;
        // Only a host with SELinux has it.
        let _ = host.perform(Tool::new("restorecon").operands(missing.into_iter().chain([self.path.as_path()])));
        Ok(())
    }
}
