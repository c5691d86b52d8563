//! The files beside the journal of a run that awaits its confirmation.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FlockOperation, flock};

use crate::base::{Context, Result};
use crate::host::{Host, Observer};

/// It stands until the run is confirmed or reverted. The watchdog holds a lock on it.
const MARK: &str = "unconfirmed";
/// A copy of natron, for a watchdog after a reboot.
const PROGRAM: &str = "program";
const UNITS: &str = "/etc/systemd/system";

pub fn is_awaited(journal: &Path) -> bool {
    journal.with_added_extension(MARK).exists()
}

pub fn is_watched(journal: &Path) -> bool {
    let mark = File::open(journal.with_added_extension(MARK));
    mark.is_ok_and(|mark| flock(mark, FlockOperation::NonBlockingLockShared).is_err())
}

/// The jids.
pub(super) fn watched_in(folder: &Path) -> Vec<String> {
    let names = Observer.list(&folder.to_string_lossy());
    let journals = names.iter().filter_map(|name| name.strip_suffix(MARK)?.strip_suffix('.'));
    journals
        .filter(|name| is_watched(&folder.join(name)))
        .filter_map(|name| Some(name.split_once('.')?.0.into()))
        .collect()
}

/// The unit's file, and the link that starts it at boot.
fn unit(journal: &Path) -> [PathBuf; 2] {
    let name = format!("natron-undo-{}.service", journal.file_name().unwrap_or_default().display());
    [Path::new(UNITS).join(&name), Path::new(UNITS).join("multi-user.target.wants").join(name)]
}

fn quoted(word: &OsString) -> String {
    let escaped = word.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace('%', "%%").replace('$', "$$"))
}

impl Host {
    /// The run counts as watched while the result is kept.
    pub fn await_confirmation(&self, journal: &Path) -> Result<File> {
        self.refuse_if_read_only()?;
        let path = journal.with_added_extension(MARK);
        let open = || {
            let mark = File::options().create(true).append(true).mode(0o600).open(&path)?;
            io::Result::Ok(flock(&mark, FlockOperation::LockExclusive).map(|()| mark)?)
        };
        open().context(|| format!("cannot write {}", path.display()))
    }

    /// Has systemd start this program with these arguments after a reboot.
    pub fn await_confirmation_at_boot(&self, journal: &Path, arguments: &[OsString]) -> Result<()> {
        self.refuse_if_read_only()?;
        let (program, [file, link]) = (journal.with_added_extension(PROGRAM), unit(journal));
        let line = Vec::from_iter([&program.clone().into()].into_iter().chain(arguments).map(quoted)).join(" ");
        let text = format!(
            "[Unit]\nDescription=Revert a run of natron unless it is confirmed\n[Service]\nKillMode=process\nExecStart={line}\n"
        );
        let write = || {
            if rustix::fs::linkat(CWD, "/proc/self/exe", CWD, &program, AtFlags::SYMLINK_FOLLOW).is_err()
                && !program.exists()
            {
                fs::copy("/proc/self/exe", &program)?;
            }
            fs::write(&file, text)?;
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            symlink(&file, &link).or_else(|cause| if link.is_symlink() { Ok(()) } else { Err(cause) })
        };
        write().context(|| format!("cannot write {}", file.display()))
    }

    pub fn stop_awaiting_confirmation(&self, journal: &Path) -> Result<()> {
        self.refuse_if_read_only()?;
        let [file, link] = unit(journal);
        // The mark goes last, since a watchdog that starts makes it anew.
        let paths = [link, file, journal.with_added_extension(PROGRAM), journal.with_added_extension(MARK)];
        let mut present = paths.iter().filter(|path| path.symlink_metadata().is_ok());
        present.try_for_each(|path| fs::remove_file(path).context(|| format!("cannot remove {}", path.display())))
    }
}
